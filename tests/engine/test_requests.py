"""Approval, rollback and release."""

import pytest

from dogma.api.pointer import Retention
from dogma.client import Pointer
from dogma.ledger import history
from dogma.loop.promote import MAX_HELD
from dogma.status.pointer import pointer_status
from dogma.tools.prune import Pruner
from dogma_protocol import jobs
from dogma_protocol.errors import DogmaError
from tests.support.world import condition, scores

OTHER = {"name": "other", "extends": "dogma-recursive-v2", "minImprovement": 0.001}


def test_manual_approval_holds_a_green_candidate_and_never_a_red_one(world):
    world.pointer["approval"] = "Manual"
    world.play(scores(3), scores(2, failing=["self-critique"]))
    assert (world.live, world.phases()) == (None, ["Held", "Rejected"])
    with pytest.raises(DogmaError, match="Held candidates: evolve-1"):
        world.request("approve", "evolve-2")
    world.request("approve", "evolve-1")
    assert world.live == "evolve-1"


def test_held_candidates_face_the_one_that_was_approved(world):
    world.pointer["approval"] = "Manual"
    world.play(scores(3), scores(2.5), scores(2))
    world.request("approve", "evolve-2")
    assert world.phases() == ["Rejected", "Promoted", "Held"]


def test_only_the_best_candidates_stay_held(world):
    world.pointer["approval"] = "Manual"
    world.play(*(scores(20 - n) for n in range(MAX_HELD + 1)))
    assert world.phases() == ["Rejected"] + ["Held"] * MAX_HELD
    assert world.status("evolve-1").reason == "Superseded"


@pytest.mark.parametrize("together", [True, False])
def test_an_approval_written_before_a_policy_change_promotes_nothing(world, together):
    world.pointer["approval"] = "Manual"
    world.play(scores(3))
    approval = {"action": "approve", "candidate": "evolve-1", "revision": world.state.revision}
    world.pointer["contract"] = OTHER
    if not together:
        world.settle()
    world.pointer["request"] = approval
    world.settle()
    assert (world.live, world.phases()) == (None, ["Held"])
    world.pointer["request"] = approval | {"revision": world.state.revision}
    world.settle()
    assert world.live == "evolve-1"


def test_no_approval_acts_until_both_models_have_been_challenged_again(world):
    world.play(scores(3))
    world.pointer["approval"] = "Manual"
    world.play(scores(2))
    world.pointer["contract"] = OTHER
    world.reconcile()
    with pytest.raises(DogmaError, match="challenged again"):
        world.request("approve", "evolve-2")


def test_a_request_in_the_spec_acts_once_however_often_it_is_applied(world):
    world.play(scores(4), scores(3), scores(2))
    world.pointer["request"] = {"action": "rollback", "revision": 3}
    for _ in range(3):
        world.restart()
        world.settle()
    assert (world.live, world.state.revision) == ("evolve-2", 4)


def test_rollbacks_walk_back_through_what_was_live(world):
    world.play(scores(4), scores(3), scores(2))
    world.request("rollback")
    world.request("rollback")
    assert (world.live, world.state.previous) == ("evolve-1", None)
    with pytest.raises(DogmaError, match="no previous model"):
        world.request("rollback")
    moves = [(move.revision, move.action, move.candidate) for move in history.moves(world.view)]
    assert moves[2:] == [(3, "promote", "evolve-3"), (4, "rollback", "evolve-2"), (5, "rollback", "evolve-1")]


def test_a_rollback_works_while_the_rest_of_the_spec_is_broken(world):
    world.play(scores(4), scores(3))
    world.pointer.update(heldOut="typo:1", request={"action": "rollback", "revision": 2})
    world.settle()
    assert world.live == "evolve-1"


def test_a_rollback_holds_until_released_and_the_withdrawn_model_does_not_return(world):
    world.play(scores(4), scores(3))
    world.cycle["rounds"] = 3
    world.scores["evolve-3"] = scores(2)
    world.settle(stop_at="challenge")
    world.request("rollback")
    world.restart()
    world.play(scores(3.5))
    assert world.live == "evolve-1"
    assert [world.status(name).reason for name in ("evolve-3", "evolve-4")] == ["Pinned", "Pinned"]
    assert world.proposal("evolve-4").parent.candidate == "evolve-1"
    with pytest.raises(DogmaError, match="Release it"):
        world.request("approve", "evolve-3")

    world.request("release")
    assert (world.live, world.state.previous.model.candidate) == ("evolve-4", "evolve-1")
    assert world.status("evolve-3").reason == "AncestorWithdrawn"
    assert world.elites == ["evolve-4"]


def test_the_withdrawn_checkpoint_cannot_come_back_under_another_name(world):
    world.play(scores(4), scores(3))
    world.request("rollback")
    world.request("release")
    world.checkpoints["evolve-3"] = "evolve-2"
    world.play(scores(3))
    assert "withdrawn" in world.gates("evolve-3")["lineage"].message
    assert world.live == "evolve-1"


def test_a_withdrawn_model_and_its_descendants_leave_the_archive_and_set_no_bar(world):
    world.play(scores(4), scores(2), scores(2, failing=["self-critique"]))
    world.request("rollback")
    assert world.elites == ["evolve-1"]
    world.request("release")
    world.play(scores(3.9))
    assert world.live == "evolve-4"


def test_a_release_needs_a_pin(world):
    world.play(scores(4))
    with pytest.raises(DogmaError, match="nothing to release"):
        world.request("release")


def test_a_request_for_a_revision_that_has_not_come_does_not_lie_in_wait(world):
    world.pointer["request"] = request = {"action": "rollback", "revision": 2}
    world.play(scores(4), scores(3))
    assert (world.live, world.state.answer.reason) == ("evolve-2", "WrongRevision")
    for stated in (None, request):
        world.pointer["request"] = stated
        world.settle()
    assert world.live == "evolve-1"


def test_withdrawn_bytes_do_not_return_as_an_older_model(world):
    world.checkpoints["evolve-3"] = "evolve-1"
    world.play(scores(4), scores(3), scores(2))
    world.request("rollback")
    assert (world.live, world.state.previous) == ("evolve-2", None)


def refusal(world):
    found = condition(pointer_status(world.settle()), "RequestRefused")
    return found.reason if found.status == "True" else None


@pytest.mark.parametrize("action", ["rollback", "release", "approve"])
def test_a_request_that_was_overtaken_is_refused_in_so_many_words_until_it_is_removed(world, action):
    world.play(scores(4), scores(3), scores(2))
    world.pointer["request"] = {
        "action": action,
        "revision": 2,
        "candidate": "evolve-9" if action == "approve" else None,
    }
    assert (refusal(world), world.live) == ("Overtaken", "evolve-3")
    del world.pointer["request"]
    assert refusal(world) is None


def test_a_request_that_someone_else_carried_out_is_no_refusal(world):
    world.play(scores(4), scores(3))
    world.request("rollback")
    world.pointer["request"] = {"action": "rollback", "revision": 2}
    assert (refusal(world), world.state.answer.reason, world.state.revision) == (None, "CarriedOut", 3)


@pytest.mark.parametrize("field", ["candidate", "checkpoint"])
def test_a_rollback_that_names_its_model_survives_a_promotion_and_acts_once_whatever_git_does(world, field):
    world.play(scores(5), scores(4), scores(3))
    request = {"action": "rollback", field: getattr(world.state.previous.model, field)}
    world.play(scores(2))
    world.pointer["request"] = request
    assert (refusal(world), world.live, world.state.previous.model.candidate) == (
        None,
        "evolve-2",
        "evolve-1",
    )
    assert world.phases() == ["Promoted", "Promoted", "Withdrawn", "Withdrawn"]
    assert [each.phase for each in pointer_status(world.decision).recent] == world.phases()
    assert world.elites == ["evolve-2"]

    world.pointer["request"] = {"action": "release", "candidate": "evolve-2"}
    world.play(scores(3.5))
    world.pointer["request"] = request
    world.restart()
    assert (refusal(world), world.live) == (None, "evolve-5")
    world.pointer["request"] = request | {"id": "once more"}
    assert (refusal(world), world.live) == (None, "evolve-2")


def test_an_approval_that_names_its_model_survives_another_and_never_lies_in_wait(world):
    world.pointer.update(approval="Manual", request={"action": "approve", "candidate": "evolve-2"})
    world.play(scores(4), scores(3))
    assert (refusal(world), world.live) == ("NotHeld", None)
    assert pointer_status(world.decision).held_names == "evolve-2,evolve-1"
    world.request("approve", "evolve-1")
    world.pointer["request"] |= {"id": "2"}
    assert (refusal(world), world.live) == (None, "evolve-2")


@pytest.mark.parametrize(
    ("target", "said"), [("evolve-5", "is live"), ("evolve-2", "was not live"), ("evolve-1", "pruned")]
)
def test_a_rollback_goes_only_to_an_earlier_model_that_is_kept(world, target, said):
    world.play(scores(5), scores(6), scores(4), scores(3), scores(2))
    Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
    with pytest.raises(DogmaError, match=said):
        world.request("rollback", target)
    assert world.live == "evolve-5"


@pytest.mark.parametrize("damage", [None, b"other bytes"])
@pytest.mark.parametrize("action", ["rollback", "approve"])
def test_no_request_makes_a_damaged_model_live(world, action, damage):
    world.play(scores(5), scores(4), scores(3))
    world.pointer["approval"] = "Manual"
    world.play(scores(2))
    target = world.state.previous.model if action == "rollback" else world.state.held[0].model
    sound = dict(world.store.values)
    for key in world.store.list(jobs.home_of(target.job) + target.checkpoint.removeprefix("sha256:")):
        world.store.values.update({key: damage}) if damage else world.store.delete(key)
    with pytest.raises(DogmaError, match=f"{target.candidate} cannot go live"):
        world.request(action, target.candidate)
    assert world.live == "evolve-3"
    world.request("rollback", "evolve-1")
    assert Pointer("dna", world.store).live().candidate == "evolve-1"
    world.store.values |= sound
