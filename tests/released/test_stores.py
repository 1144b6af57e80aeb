"""What each release stored opens in this one. Never record a published release again: add another."""

import tarfile
import tomllib

import pytest

from dogma.client import Pointer
from dogma.ledger import history, live
from dogma.ledger.events import PolicySet
from dogma.report.figures import gather
from dogma.report.page import render
from dogma_protocol import corpora
from tests.infrastructure.tools import ROOT
from tests.released.record import HERE, told_by, world_on

RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in HERE.glob("*[0-9].tar.xz"))


@pytest.fixture
def world(release, tmp_path):
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return world_on(tmp_path)


def of(*releases):
    return pytest.mark.parametrize("release", releases)


def test_this_release_has_a_store():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] in RELEASES


@of(*RELEASES)
def test_its_history_is_whole_and_its_evidence_still_gives_its_verdicts(world):
    assert world.problems() == []
    assert world.phases() == world.notes["phases"]
    assert [move.action for move in history.moves(world.view)] == world.notes["moves"]
    figures = gather(world.view, details=200)
    assert any(each.status.retired for each in figures.candidates)
    assert world.notes["live"] in render(figures)


@of(*RELEASES)
def test_the_loop_goes_on_under_the_same_policy_and_nothing_retrains(world):
    before, last = world.view.head.number, world.cycle["rounds"]
    world.cycle["rounds"] += 1
    world.settle()
    assert set(world.started("train")) == {f"evolve-{last + 1}"}
    assert set(world.started("challenge")) == {f"evolve-{last}", f"evolve-{last + 1}"}
    assert set(world.phases()[-2:]) <= {"Rejected", "Held"}
    events = world.ledger().events(world.view.head.number, first=before + 1)
    assert not any(dated.event.rechallenge for dated in events if isinstance(dated.event, PolicySet))
    assert world.problems() == []


@of(*RELEASES)
def test_its_checkpoint_scores_as_it_did_on_its_corpus(world):
    recorded = world.state.live.model.objective
    world.pointer["contract"] = world.pointer["contract"] | {"name": "renamed"}
    world.settle()
    assert world.notes["live"] in world.started("challenge")
    assert world.state.live.model.objective == pytest.approx(recorded, rel=1e-5)


@of("0.1.0")
def test_a_model_that_was_held_by_luck_is_rejected_under_todays_rules(world):
    assert world.status("evolve-3").retired
    before = world.view.head.number
    world.cycle["rounds"] += 1
    world.settle()
    assert (world.phases()[3:], world.failed_gates("evolve-4")) == (["Rejected"] * 3, ["objective"])
    assert world.proposal("evolve-6").mutation.kind == "scalar"
    assert (world.started("train"), world.started("challenge")) == (["evolve-6"], ["evolve-5", "evolve-6"])
    events = world.ledger().events(world.view.head.number, first=before + 1)
    assert [dated.event.rechallenge for dated in events if isinstance(dated.event, PolicySet)] == [False]


@of("0.1.0")
def test_a_consumer_finds_its_live_model_before_and_after_this_release_has_written_to_it(
    world, tmp_path_factory
):
    pointer, folder = Pointer("dna", world.store), tmp_path_factory.mktemp("model")
    before = pointer.pull(folder)
    assert (before.candidate, before.revision, list(world.store.list("live/"))) == ("evolve-1", 4, [])
    world.pointer["contract"] = world.pointer["contract"] | {"confidence": 0}
    world.settle()
    assert pointer.live().checkpoint == before.checkpoint
    assert list(live.stored(world.ledger().entries))[1] == before.record
    world.request("approve", "evolve-4")
    assert pointer.pull(folder).candidate == "evolve-4"


@of("0.2.0")
def test_its_trials_approvers_costs_traces_and_versions_read_as_they_were_written(world):
    figures = gather(world.view, details=200)
    assert any(trial.gain is not None for each in figures.candidates for trial in each.status.trials)
    assert [move.by for move in figures.history if move.action == "approve"] == ["owner", "owner"]
    assert figures.cost["total"]["cpuHours"] == pytest.approx(figures.cost["total"]["jobs"] / 30) != 0
    assert (figures.observed_traces, [each.reason for each in figures.stalls]) == (1, ["UnknownCorpus"])
    assert [each.version for each in corpora.versions(world.store, "bases", "default")] == ["3", "1"]
    assert corpora.find_deleted(world.store, "bases:2", "default")


@of("0.2.0")
def test_what_it_signed_is_trusted_and_nothing_is_delivered_watched_or_told_again(world, tmp_path):
    model = Pointer("dna", world.store).pull(tmp_path / "model", trust=tmp_path / "key.pub")
    assert model.candidate == "evolve-3"
    assert "turning-recurrence" in (tmp_path / "model/dogma-model.json").read_text()
    told = told_by(world)
    world.deliver()
    assert (told, world.delivered, world.shown.watch.phase) == ([], [], "Passed")
    assert [each.reference for each in world.shown.deliveries] == ["there/evolve-3"]
    assert "withdrawn by its watch" in next(
        m.why for m in history.moves(world.view) if m.action == "rollback"
    )


@pytest.mark.slow
@of("0.2.0")
def test_a_child_gets_the_optimizer_state_that_it_stored(world):
    world.cycle["rounds"] += 1
    world.cycle.update(parent="live", trialBudget={})
    world.settle()
    [task] = [task for task in world.runner.started if task.job.stage == "train"]
    assert world.proposal(task.subject).parent.candidate == "evolve-3"
    assert "parent/state" in task.job.inputs
    assert world.status(task.subject).phase in ("Rejected", "Held")
