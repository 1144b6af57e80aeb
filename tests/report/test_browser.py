"""The page in Chromium."""

import json
import shutil

import pytest
from selenium.webdriver.support.select import Select

from dogma.api.pointer import Request
from dogma.followers.delivery import Arrived
from dogma.loop.reconcile import carry_out
from dogma.report.figures import gather
from dogma.report.page import render
from dogma.status.stalls import StallNote
from tests.laptop.conftest import Laptop
from tests.production.support import PODS
from tests.production.test_watch import BAD, Watched
from tests.report.support import blocks, long_run
from tests.report.test_command import JUDGE, POINTER, build_with_sealed_split
from tests.support.resources import TOY, cycle
from tests.support.world import probes, scores

MARKUP = (
    "</pre></details></svg><script>document.title='ran'</script><b class=planted>bold</b>"
    "<img class=planted src=missing.png onerror=\"document.title='ran'\"> &amp; {{ 7 * 7 }} <!--"
)
SHORT_MARKUP = '"><b class=planted>x</b>'


@pytest.fixture
def show(browser, tmp_path):
    def opened(figures):
        page = tmp_path / "report.html"
        page.write_text(render(figures), encoding="utf-8")
        browser.get("about:blank")
        for log in ("performance", "browser"):
            browser.get_log(log)
        browser.get(page.as_uri())
        return page

    return opened


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def text(browser, selector):
    return " ".join(" ".join(each.text for each in find(browser, selector)).split())


def rows(browser):
    return [each.text.split()[0] for each in find(browser, "summary.row") if each.is_displayed()]


def test_markup_from_a_model_or_an_evaluator_stays_text_and_nothing_is_requested(browser, show, world):
    said = [probe | {"output": MARKUP + "\u202e\x1b é", "reason": MARKUP} for probe in probes()]
    world.cycle.update(trainer={"command": ["x"]}, hyperparameters={SHORT_MARKUP: 1})
    world.cycle["mutations"] = {SHORT_MARKUP: {"min": 0.1, "max": 9}}
    audit = {"attention": False, "features": [SHORT_MARKUP]}
    world.play(*(blocks(score, score) | {"probes": said, "architecture": audit} for score in (9, 8)))
    page = show(gather(world.view, 10))

    [outputs] = find(browser, "#c-evolve-2")
    assert not outputs.is_displayed()
    find(browser, ".node.is-live")[0].click()
    assert [each.text for each in find(outputs, "pre")] == [MARKUP + r"\u202e\x1b é"] * 6
    assert len(find(outputs, ".gates > div")) == 8
    assert "against evolve-1, 99.75% interval" in outputs.text
    assert all(SHORT_MARKUP in text(browser, part) for part in ("#archive", "#scalars", "#causes"))
    assert (len(find(browser, "script")), find(browser, ".planted")) == (1, [])
    assert browser.title == "default/dna · DOGMA report"

    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert asked - {"data:,"} == {page.as_uri()}
    assert browser.get_log("browser") == [], "the page's own policy had to block something"


@pytest.mark.slow
def test_ten_thousand_rounds_draw_a_bounded_page_in_which_any_candidate_can_be_reached(browser, show):
    page = show(long_run(10_000))
    assert page.stat().st_size < 10 << 20
    count = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).length"
    assert browser.execute_script(count, "summary.row") == 200
    assert browser.execute_script(count, ".node") == 201
    assert 200 < browser.execute_script(count, ".mark") < 5000
    in_view = "const box = document.querySelector(arguments[0]).getBoundingClientRect(); return box.right < innerWidth"
    assert browser.execute_script(in_view, ".node.is-live")

    browser.get(f"{page.as_uri()}#c-evolve-17")
    [old] = find(browser, "#c-evolve-17")
    assert old.is_displayed() and "objective: J" in old.text


def test_on_a_phone_only_the_lineage_and_the_archive_scroll_sideways(browser, show, world):
    reading = {"name": "taskAccuracy/a-task-with-a-long-name", "value": 0.81234, "low": 0.7, "high": 0.9}
    suite = [reading | {"passed": True, "baselines": {"GC content": 0.7, "k-mers": 0.8}}]
    world.play(blocks(9, 1), blocks(8, 2) | {"suite": suite})
    show(gather(world.view, 10))
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    too_wide = """return [...document.querySelectorAll("body *:not(.scroll *)")]
        .filter(e => e.checkVisibility() && e.getBoundingClientRect().right > 390).map(e => e.outerHTML)"""
    try:
        find(browser, "#shortcuts a")[0].click()
        assert browser.execute_script(too_wide) == []
        assert [
            each.get_attribute("class") for each in find(browser, ".chart svg") if each.is_displayed()
        ] == ["narrow"]
        assert "0.8123 0.7 to 0.9 GC content 0.7, k-mers 0.8" in text(browser, "#suite")
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_after_a_rollback_it_says_what_is_live_since_when_and_what_waits(browser, show, world):
    world.play(blocks(9, 1), blocks(8, 2), blocks(7, 3))
    asked = Request(action="rollback", candidate="evolve-2", by=SHORT_MARKUP, reason="too slow")
    carry_out(world.ledger(), asked, lambda: world.now.replace(hour=15))
    world.cycle.update(data="missing:1", rounds=4)
    StallNote(world.ledger()).keep(world.reconcile())
    show(gather(world.view, 10))

    assert (
        text(browser, "#live")
        == f"Live evolve-2 since 2030-01-01 15:00:00 UTC, by a rollback ({SHORT_MARKUP})"
    )
    assert "would restore evolve-1" in text(browser, "#previous")
    assert "Pinned by a rollback" in text(browser, "#banners")
    assert "Cycle/evolve is stalled (UnknownCorpus)" in text(browser, "#banners")
    assert "(unverified) evolve-3 was withdrawn on request. Reason given: too slow" in text(
        browser, "#history"
    )
    assert len(find(browser, ".wide .mark.Withdrawn")) == len(find(browser, ".node.Withdrawn")) == 1
    assert "evolve-2 is 11.1% better than evolve-1, the first live model" in text(browser, ".lead")
    assert text(browser, "#certainty").startswith("That is beyond the noise.")
    assert "testPerplexity + 0.25 × validationPerplexity + 1.5 for each probe" in text(browser, "#meaning")

    world.request("release")
    world.cycle["data"], world.pointer["approval"], world.scores["evolve-4"] = (
        "data:1",
        "Manual",
        blocks(6, 4),
    )
    StallNote(world.ledger()).keep(world.settle())
    show(gather(world.view, 10))
    [banner] = find(browser, ".banner")
    assert banner.text.startswith("evolve-4 awaits approval.")
    assert "since 2030-01-01 15:00:00" in text(browser, "#live")


@pytest.mark.parametrize(
    ("results", "words"),
    [([scores(9), scores(8)], "That may be luck."), ([blocks(9, 1), blocks(8.999, 2)], "No gain is proven.")],
)
def test_a_promotion_without_proof_is_called_so(browser, show, world, results, words):
    world.pointer["contract"] = {"name": "plain", "extends": "dogma-recursive-v2", "confidence": 0}
    world.play(*results)
    show(gather(world.view, 10))
    assert text(browser, "#certainty").startswith(words)
    assert "not proven" in text(browser, "[data-outcome=Promoted] summary")
    assert world.status("evolve-2").proof.startswith("No gain over evolve-1 is proven")


def test_the_live_model_shows_its_gates_under_todays_policy(browser, show, world):
    world.play(blocks(9, 1), blocks(8, 2))
    ceiling = [{"name": "testPerplexity", "atMost": 5}]
    world.pointer["contract"] = {"name": "strict", "extends": "dogma-recursive-v2", "metrics": ceiling}
    world.settle()
    show(gather(world.view, 10))
    assert world.failed_gates("evolve-2") == ["metrics"]
    assert "Under today's policy evolve-2 fails metrics" in text(browser, "#banners")
    find(browser, "#live a")[0].click()
    today, then = (each.text for each in find(browser, "#c-evolve-2 .gates"))
    assert (today.count("✗"), then.count("✗"), then.count("✓")) == (1, 0, 8)


def test_candidates_are_filtered_and_searched_and_a_failed_probe_comes_first_with_its_prompt(
    browser, show, world
):
    failed = scores(7, failing=["self-critique"])
    failed["probes"][-1]["output"] = "zebra crossing"
    world.play(scores(9), scores(9.1), failed, scores(8))
    show(gather(world.view, 10))
    assert rows(browser) == ["evolve-4", "evolve-3", "evolve-2", "evolve-1"]
    Select(find(browser, "[name=outcome]")[0]).select_by_value("Rejected")
    assert (rows(browser), text(browser, "output")) == (["evolve-3", "evolve-2"], "2 of 4")
    Select(find(browser, "[name=gate]")[0]).select_by_value("probes")
    assert rows(browser) == ["evolve-3"]
    find(browser, "#shortcuts a")[0].click()
    assert find(browser, "#c-evolve-4")[0].is_displayed()

    find(browser, "[name=search]")[0].send_keys("Crossing ZEBRA")
    assert rows(browser) == ["evolve-3"]
    find(browser, ".candidate:not([hidden]) summary")[0].click()
    assert text(browser, "#c-evolve-3").startswith("✗ self-critique, seed 11 Q: State one limitation")
    assert browser.get_log("browser") == []


def test_a_model_whose_ancestors_are_not_drawn_is_not_drawn_as_a_root(browser, show, world):
    world.play(*(scores(score) for score in (9, 8, 7, 6)))
    show(gather(world.view, 1))
    assert len(find(browser, ".node")) == len(find(browser, ".edge")) == 2
    assert find(browser, ".edge.skips title")[0].get_attribute("textContent").startswith("2 generations")


def test_the_training_curve_runs_on_through_the_live_models_ancestors(browser, show, world):
    for number, losses in enumerate([(4, 3), (2.5, 2)], 1):
        world.trained[f"evolve-{number}"] = {
            "curve": [{"done": 10 * n, "loss": v} for n, v in enumerate(losses, 1)]
        }
    world.play(scores(9), scores(8))
    figures = gather(world.view, 10)
    show(figures)
    assert figures.story.curve == [(10, 4), (20, 3), (30, 2.5), (40, 2)]
    [line] = find(browser, "#curve .wide .reign")
    heights = [float(point.split()[1]) for point in line.get_attribute("d").split("L")]
    assert (len(heights), heights) == (4, sorted(heights))


def test_deliveries_and_the_watch_are_shown_with_its_readings(browser, show):
    world = Watched([PODS])
    world.rollout = Arrived("Deployment/server")
    world.deliver()
    world.see(BAD, BAD)
    show(gather(world.view, 10))
    assert "pods Delivering: has evolve-2, revision 3 Deployment/server" in text(browser, "#production")
    assert "12:00:20 UTC, errors: 0.5 (Failed)" in text(browser, "#production")


@pytest.mark.slow
def test_a_sealed_score_from_an_s3_store_reaches_the_page(browser, s3_server, tmp_path):
    laptop, store = Laptop(tmp_path), s3_server.store()
    laptop.env |= s3_server.environ() | {"DOGMA_STORE": store.uri}
    shutil.copy(TOY, tmp_path)
    (tmp_path / "judge.py").write_text(JUDGE)
    build_with_sealed_split(tmp_path)
    laptop.dogma("data", "build", "corpus.yaml")
    laptop.run(POINTER, cycle(rounds=2))
    laptop.dogma("report", "dna", "--sealed", "-f", "loop.yaml")
    browser.get((tmp_path / "dna-report.html").as_uri())
    assert "testPerplexity 1399.88 1599.88" in text(browser, "#sealed")
    assert "1 look at the sealed split" in text(browser, "#exposure")
    assert "Promoted 2" in text(browser, "#cost")
