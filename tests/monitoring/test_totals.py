"""The ledger's running totals, and the samples made of them."""

from dogma.followers.metrics import samples_of
from dogma.ledger.entries import Entries
from dogma.ledger.events import Closed
from dogma.loop.runner import Failure
from tests.support.world import scores


def value(world, family):
    return next((sample.value for sample in samples_of(world.reconcile()) if sample.family == family), None)


def test_each_failed_gate_counts_and_unknown_reasons_are_one_label(world):
    world.play(scores(9), scores(10, failing=["self-critique"]), scores(9), Failure("TimedOut", ""))
    totals = world.state.totals
    assert totals.verdicts == {"Promoted": 1, "Rejected": 2, "Failed": 1}
    assert totals.failed_gates == {"probes": 1, "metrics": 1, "objective": 2}
    assert totals.failures == {"TimedOut": 1}
    odd = Closed(candidate="evolve-5", phase="Failed", reason="AnotherWord", message="")
    assert totals.after(odd, 99, held=[]).failures == {"TimedOut": 1, "Other": 1}
    assert value(world, "dogma_archive_coverage_ratio") == 2 / 8


def test_a_held_candidate_counts_once_as_held_and_once_as_it_ends(world):
    world.pointer["approval"] = "Manual"
    world.play(scores(9), scores(8), scores(7))
    world.request("approve", "evolve-2")
    assert world.state.totals.verdicts == {"Held": 3, "Promoted": 1, "Rejected": 1}


def test_the_real_share_is_the_lineages_lowest_and_follows_a_rollback(world):
    world.trained = {"evolve-1": {"drawn": {"real": 9, "made": 1}}, "evolve-3": {"drawn": {"real": 1}}}
    world.play(scores(9), scores(8))
    assert value(world, "dogma_live_real_share_ratio") == 0.7
    world.request("rollback")
    assert value(world, "dogma_live_real_share_ratio") == 0.9
    world.request("release")
    world.play(scores(7))
    assert (world.live, value(world, "dogma_live_real_share_ratio")) == ("evolve-3", 0.9)


def test_j_is_absent_until_the_live_model_is_scored_under_a_new_policy(world):
    world.play(scores(8))
    assert value(world, "dogma_live_objective") == 10
    world.pointer["contract"] = {
        "name": "mine",
        "extends": "dogma-recursive-v2",
        "seeds": [11, 29],
        "minImprovement": 1,
    }
    assert value(world, "dogma_live_objective") is value(world, "dogma_live_metric") is None
    world.settle()
    assert (value(world, "dogma_live_objective"), value(world, "dogma_live_metric")) == (10, 8)


def test_after_a_restart_samples_read_no_history(world, monkeypatch):
    world.play(*(scores(9 - round / 10) for round in range(12)))
    before, read, body = samples_of(world.reconcile()), set(), Entries.read
    world.restart()
    decision = world.reconcile()
    monkeypatch.setattr(Entries, "read", lambda ledger, number: read.add(number) or body(ledger, number))
    assert samples_of(decision) == before
    assert len(read) <= 3
