"""Imports, observations and retention."""

import pytest

from dogma.api.pointer import Retention
from dogma.ledger import history, usage
from dogma.ledger.events import Usage
from dogma.loop.runner import Failure
from dogma.tools.importing import import_model
from dogma.tools.prune import Pruner
from dogma_protocol import jobs, trees
from dogma_protocol.errors import BadInputError
from tests.support.memory_store import Crash
from tests.support.world import scores, tree

NOTHING_SPARE = Retention(keep=0, keep_ever_live=False)


@pytest.fixture
def bring(world, tmp_path):
    def bring(name, result, content="weights"):
        (tmp_path / "model.bin").write_text(content)
        world.scores[name] = result
        return import_model(world.ledger(), tmp_path, name, None)

    return bring


def with_files(world):
    view = world.view
    homes = {
        d.proposal.candidate: jobs.home_of(view.training_job(d.proposal).id) for d in history.candidates(view)
    }
    return [name for name, home in homes.items() if trees.within(world.store, home)]


def test_an_import_is_challenged_becomes_the_incumbent_and_is_marked_unaudited(world, bring):
    bring("production", scores(3, failing=["self-critique"]))
    assert world.live is None
    world.play(scores(9), scores(2.9))
    assert world.phases() == ["Promoted", "Rejected", "Promoted"]
    assert [move.action for move in history.moves(world.view)] == ["import", "promote"]
    assert world.started("train") == ["evolve-1", "evolve-2"]
    assert world.proposal("evolve-1").parent.candidate == "production"
    assert "unaudited" in world.gates("evolve-2")["overlap"].message


def test_an_import_that_cannot_be_scored_does_not_go_live(world, bring):
    bring("broken", scores(None))
    world.settle()
    assert (world.live, world.phases()) == (None, ["Rejected"])


def test_an_import_is_no_way_around_a_live_model(world, bring):
    world.play(scores(3))
    bring("worse", scores(4))
    bring("better", scores(2), content="other")
    world.settle()
    assert (world.live, world.phases()) == ("evolve-1", ["Promoted", "Rejected", "Held"])


def test_importing_twice_changes_nothing_and_a_name_is_not_reused(world, bring):
    assert bring("production", scores(3)) == bring("production", scores(3))
    assert world.view.head.number == 1
    with pytest.raises(BadInputError, match="another --name"):
        bring("production", scores(3), content="other")


def test_keeping_nothing_spare_still_keeps_whatever_is_in_use(world):
    world.play(
        scores(6), scores(5), scores(4), scores(7), scores(3, failing=["self-critique"]), scores(8), scores(8)
    )
    world.pointer["approval"] = "Manual"
    world.play(scores(3.9), scores(3.8))
    world.candidates["mine"] = {"livePointer": "dna", "data": "data:1", "parent": "evolve-4"}
    world.settle(stop_at="challenge")
    pruner, everyone = Pruner(world.ledger()), with_files(world)

    assert {removal.candidate for removal in pruner.prune(NOTHING_SPARE, dry_run=True)} == {
        "evolve-1",
        "evolve-6",
        "evolve-7",
    }
    assert with_files(world) == everyone
    assert {removal.candidate for removal in pruner.prune(Retention(keep=1))} == {"evolve-6"}
    world.cycles["later"] = world.cycle | {"from": "evolve-7", "suspend": True}
    world.reconcile()
    pruner.prune(NOTHING_SPARE)
    assert set(everyone) - set(with_files(world)) == {"evolve-1", "evolve-6"}
    assert world.status("evolve-6").retired
    assert [move.candidate for move in history.moves(world.view)] == ["evolve-1", "evolve-2", "evolve-3"]


def test_a_retired_model_is_neither_a_parent_nor_previous_again(world):
    world.play(scores(6), scores(5), scores(4))
    Pruner(world.ledger()).prune(NOTHING_SPARE)
    world.request("rollback")
    assert (world.live, world.state.previous) == ("evolve-2", None)
    world.candidates["mine"] = {"livePointer": "dna", "data": "data:1", "parent": "evolve-1"}
    assert "retired" in world.settle().candidates["mine"].message


def test_a_checkpoint_that_comes_into_use_while_it_is_being_retired_stays(world):
    def apply_a_child(key):
        world.store.before_write = lambda key: None
        world.candidates["mine"] = {"livePointer": "dna", "data": "data:1", "parent": "evolve-2"}
        world.reconcile()

    world.play(scores(3), scores(4))
    world.store.before_write = apply_a_child
    assert Pruner(world.ledger()).prune(NOTHING_SPARE) == []
    assert "evolve-2" in with_files(world)


def test_a_prune_that_crashed_is_finished_by_the_next_and_abandoned_attempts_go(world, monkeypatch):
    def crash(key):
        raise Crash

    world.play(scores(3), scores(4))
    tree(world.store, "half an upload", jobs.home_of(world.state.live.model.job))
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(world.store, "delete", crash)
        Pruner(world.ledger()).prune(NOTHING_SPARE)
    removed = sorted(removal.what for removal in Pruner(world.ledger()).prune(NOTHING_SPARE))
    assert removed == ["abandoned attempt", "checkpoint", "optimizer state"]
    assert with_files(world) == ["evolve-1"]


@pytest.mark.parametrize("result", [scores(2), scores(4)], ids=["held", "rejected"])
def test_an_import_that_was_not_promoted_is_never_a_parent(world, bring, result):
    world.play(scores(3))
    bring("stranger", result)
    world.candidates["mine"] = {"livePointer": "dna", "data": "data:1", "parent": "stranger"}
    world.play(scores(5), scores(5))
    assert world.proposal("evolve-3").parent.candidate == "evolve-1"
    assert world.decision.candidates["mine"].reason == "InvalidParent"


@pytest.mark.parametrize("result", [scores(None), Failure("OutOfMemory", "Too big.")])
def test_while_an_imported_incumbent_has_no_score_nothing_replaces_it_unasked(world, bring, result):
    bring("production", result)
    world.play(scores(50))
    assert (world.live, world.status("evolve-1").reason) == (None, "IncumbentNotComparable")
    bring("again", scores(3))
    world.settle()
    assert (world.live, world.status("evolve-1").phase) == ("again", "Rejected")


@pytest.mark.parametrize("name", ["999/999/998", "0 notes"])
def test_a_damaged_tally_of_traces_stops_no_round_and_verify_names_it(world, name):
    world.play(scores(3))
    key = f"observations/default/dna/{world.state.live.model.checkpoint.removeprefix('sha256:')}/{name}"
    world.store.create(key, [b"{"])
    world.play(scores(4))
    assert world.phases() == ["Promoted", "Rejected"]
    assert [key in problem for problem in world.problems()] == [True]
    world.store.delete(key)


def test_the_parent_that_a_cycle_names_is_spared_until_that_cycle_has_run_and_gone(world):
    world.play(scores(3), scores(4))
    later = world.cycles["later"] = world.cycle | {"from": "evolve-2", "suspend": True, "rounds": 1}
    world.settle()
    del world.cycles["later"]  # As when `dogma run` is given other files.
    world.settle()
    assert Pruner(world.ledger()).prune(NOTHING_SPARE) == []
    world.cycles["later"] = later | {"suspend": False}
    world.settle()
    assert world.proposal("later-1").parent.candidate == "evolve-2"
    del world.cycles["later"]
    world.settle()
    assert {removal.candidate for removal in Pruner(world.ledger()).prune(NOTHING_SPARE)} == {"evolve-2"}


def test_receipts_go_once_they_are_billed_and_the_totals_stay(world):
    receipt = usage.Receipt(usage={"train/succeeded": Usage(attempts=1, seconds=7)}).to_bytes()
    for name in ("evolve-1", "evolve-2"):
        world.store.create(usage.receipts_of(world.ledger(), name) + "attempt", [receipt])
    world.play(scores(3), scores(4))
    Pruner(world.ledger()).prune(Retention())
    assert list(world.store.list("usage/")) == ["usage/default/dna/evolve-1/attempt"]
    assert world.state.totals.usage["train/succeeded"].seconds == 14


@pytest.mark.parametrize("failing", [[], ["self-critique"]])
def test_under_manual_approval_a_first_import_waits_for_it_and_so_does_the_cycle(world, bring, failing):
    world.pointer["approval"] = "Manual"
    bring("production", scores(3, failing=failing))
    world.play(scores(4))
    assert (world.live, world.phases(), world.report.reason) == (None, ["Held"], "ImportPending")
    world.request("approve", "production")
    world.settle()
    assert world.live == world.proposal("evolve-1").parent.candidate == "production"
