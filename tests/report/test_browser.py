"""The page in Chromium."""

import json

import pytest

from dogma.report.figures import gather
from dogma.report.page import render
from tests.report.support import blocks, long_run
from tests.support.world import probes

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
    assert len(find(outputs, ".gates tr")) == 8
    assert "against evolve-1, 99.75% interval" in outputs.text
    assert SHORT_MARKUP in find(browser, "#archive")[0].text
    assert find(browser, "script, .planted") == []
    assert browser.title == "default/dna · DOGMA report"

    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"}
    assert asked - {"data:,"} == {page.as_uri()}
    assert browser.get_log("browser") == [], "the page's own policy had to block something"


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


def test_on_a_phone_only_pictures_and_tables_scroll_sideways(browser, show, world):
    world.play(blocks(9, 1), blocks(8, 2))
    show(gather(world.view, 10))
    size = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
