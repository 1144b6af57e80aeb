"""Deliveries follow the ledger."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from dogma.api.pointer import PointerSpec, Retention
from dogma.followers.delivery import Arrived
from dogma.loop.runner import Failure
from dogma.tools.prune import Pruner
from dogma_protocol import documents
from dogma_protocol.errors import DogmaError
from tests.production.support import OWN, PODS, Production
from tests.support.world import condition


def test_a_promotion_and_a_rollback_reach_a_target_with_the_checkpoint_and_its_evidence():
    world = Production(deliver=[OWN])
    assert condition(world.shown, "Delivered").reason == "NoLiveModel"
    world.improve()
    assert condition(world.shown, "Delivered").reason == "Delivering"
    world.deliver()
    world.improve()
    world.deliver()
    world.request("rollback")
    world.deliver()

    assert world.delivered == [("own", 1, "evolve-1"), ("own", 2, "evolve-2"), ("own", 3, "evolve-1")]
    job = world.couriers.started[-1].job
    assert job.inputs == {"checkpoint": world.state.live.model.checkpoint}
    assert job.request["settings"] == {"to": "there"}
    assert job.request["statement"]["_type"].startswith("https://in-toto.io/Statement")
    [target] = world.shown.deliveries
    assert (target.revision, target.reference, target.reason) == (3, "there/evolve-1", "Delivered")
    assert condition(world.shown, "Delivered").status == "True"
    assert world.problems() == []


def test_a_release_a_restart_and_an_unrelated_edit_deliver_nothing_again():
    world = Production(deliver=[OWN])
    world.improve(2)
    world.request("rollback")
    world.deliver()
    world.request("release")
    world.restart()
    world.pointer["deliver"] = [OWN | {"name": "later"}, OWN]
    world.deliver()
    assert world.delivered == [("own", 3, "evolve-1"), ("later", 3, "evolve-1")]
    assert [target.revision for target in world.shown.deliveries] == [4, 4]


def test_a_target_that_is_changed_and_changed_back_gets_the_model_each_time():
    world = Production(deliver=[OWN])
    world.improve()
    for place in ("a", "b", "a"):
        world.pointer["deliver"] = [OWN | {"settings": {"to": place}}]
        world.deliver()
    assert len(world.delivered) == 3


def test_a_failing_target_shows_once_holds_up_nothing_and_ends_on_the_newest_revision():
    world = Production(deliver=[OWN, PODS])
    world.improve()
    world.outcome, world.rollout = Failure("Crashed", "It exited with code 1.", "token=hunter2"), Arrived("x")
    world.deliver()
    entries = world.view.head.number
    for _ in range(3):
        world.couriers.cancel_others(())
        world.deliver()
    assert world.view.head.number == entries
    assert [target.reason for target in world.shown.deliveries] == ["Crashed", "Delivered"]
    assert condition(world.shown, "Delivered").message == "own: It exited with code 1."

    world.improve(2)
    world.outcome = None
    world.deliver()
    assert world.delivered == [("own", 3, "evolve-3")]


def test_a_rollback_cancels_the_delivery_of_what_it_withdraws_before_its_own_starts():
    world = Production(deliver=[OWN])
    world.improve(2)
    world.deliver(finish=False)
    world.request("rollback")
    world.deliveries.deliver(world.view, world.spec.deliver)
    assert world.couriers.running == []
    world.deliver(finish=False)
    assert [task.job.request["candidate"] for task in world.couriers.running] == ["evolve-1"]


@pytest.mark.parametrize("minutes", [1, 30])
def test_a_target_that_keeps_being_reverted_stops_adding_entries_and_counts_again_once_it_holds(minutes):
    def flap(times):
        for _ in range(times):
            for outcome, lasts in ((Arrived("x"), minutes), (Arrived("x"), 0), (Failure("Reverted", ""), 0)):
                world.rollout = outcome
                world.deliveries.deliver(world.view, world.spec.deliver)
                world.wait(60 * lasts)
        return world.view.head.number

    world = Production(deliver=[PODS])
    world.improve()
    assert flap(6) == flap(20)
    assert world.shown.deliveries[0].reason == "Reverted"
    world.rollout = Arrived("x")
    world.deliver()
    world.wait(3600)
    world.deliver()
    assert world.shown.deliveries[0].reason == "Delivered"
    flap(1)
    world.improve()
    world.rollout = Arrived("x")
    world.deliver()
    assert world.shown.deliveries[0].reason == "Delivered", "a new model starts afresh"
    assert world.problems() == []


def test_an_operator_that_is_behind_starts_and_records_nothing():
    world = Production(deliver=[PODS, OWN])
    world.improve()
    stale = world.view
    world.improve()
    world.rollout = Arrived("x")
    assert not world.deliveries.deliver(stale, world.spec.deliver)
    assert (world.shown.deliveries[1].reason, world.couriers.started) == ("Delivering", [])


def test_what_a_target_may_still_serve_is_not_pruned():
    def pruned():
        removals = Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
        return sorted({each.candidate for each in removals})

    world = Production(deliver=[PODS])
    world.improve(2)
    world.rollout = Arrived("x")
    world.deliver()
    world.rollout = None
    world.improve(4)
    assert pruned() == ["evolve-1"]
    world.rollout = Arrived("x")
    world.deliver()
    assert pruned() == ["evolve-2", "evolve-3", "evolve-4"]
    assert world.problems() == []


def test_a_pointer_that_asks_for_none_of_it_records_and_shows_none_of_it():
    world = Production()
    world.improve(2)
    assert world.state.production is None
    assert {"Delivered", "Watching"}.isdisjoint(each.type for each in world.shown.conditions)


@settings(max_examples=15)
@given(
    st.lists(
        st.sampled_from(["improve", "rollback", "release", "begin", "finish", "fail", "restart"]), max_size=12
    )
)
def test_whatever_happens_revisions_only_rise_and_the_last_is_the_live_model(actions):
    world = Production(deliver=[OWN])
    world.improve()
    for action in [*actions, "restart", "finish"]:
        world.outcome = Failure("Crashed", "It failed.") if action == "fail" else None
        if action == "improve":
            world.improve()
        elif action == "restart":
            world.restart()
            world.couriers.cancel_others(())
        elif action in ("rollback", "release"):
            try:
                world.request(action)
            except DogmaError:
                continue
        else:
            world.deliver(finish=action != "begin")
    revisions = [revision for _, revision, _ in world.delivered]
    assert revisions == sorted(set(revisions))
    assert world.delivered[-1][2] == world.live
    assert world.problems() == []


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ([{"name": "a"}], "exactly one of"),
        ([PODS | OWN], "exactly one of"),
        ([PODS | {"oci": {"repository": "example.com/a"}}], "exactly one of"),
        ([PODS | {"settings": {"a": 1}}], "under `rollout`"),
        ([PODS, PODS], "given twice"),
    ],
)
def test_an_unclear_target_is_refused(targets, words):
    with pytest.raises(ValidationError, match=words):
        documents.validate(PointerSpec, {"heldOut": "a:1", "deliver": targets})
