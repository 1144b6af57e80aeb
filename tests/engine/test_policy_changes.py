"""J is never compared across policies, and stale evidence promotes nothing."""

import pytest

from dogma.loop.runner import Failure
from dogma.status.pointer import pointer_status
from dogma_protocol.errors import DogmaError
from tests.support.world import condition, register, scores

STRICTER = {"name": "stricter", "extends": "dogma-recursive-v2", "minImprovement": 1}


def change_held_out(world):
    corpus = register(world.store, "fresh:1", held_out="other")
    world.pointer["heldOut"] = "fresh:1"
    return corpus


def test_a_new_held_out_set_has_the_live_model_scored_again_and_the_loop_goes_on(world):
    world.play(scores(3))
    change_held_out(world)
    world.scores["evolve-1"] = scores(5)
    world.play(scores(4))
    assert world.started("challenge") == ["evolve-1", "evolve-1", "evolve-2"]
    assert world.started("train") == ["evolve-1", "evolve-2"]
    assert world.live == "evolve-2"
    assert "below 6.25" in world.gates("evolve-2")["objective"].message


def test_the_old_j_is_not_shown_under_a_new_policy(world):
    world.play(scores(3))
    change_held_out(world)
    status = pointer_status(world.reconcile())
    assert (status.live.candidate, status.live.objective) == ("evolve-1", None)
    assert condition(status, "Unproven").reason == "Rescoring"


def test_placement_and_new_training_data_beside_the_same_held_out_set_are_no_new_policy(world):
    world.play(scores(3))
    register(world.store, "data:2")
    world.pointer.update(heldOut="data:2", evaluator={"gpus": 1, "timeout": "1h"}, approval="Manual")
    world.settle()
    assert world.started("challenge") == ["evolve-1"]


def test_evidence_from_before_a_contract_change_is_not_used(world):
    world.play(scores(3))
    world.cycle["rounds"] = 2
    world.scores["evolve-2"] = scores(2.9)
    world.settle(stop_at="challenge")
    world.finish(*world.runner.running)
    world.pointer["contract"] = STRICTER
    world.settle()
    assert world.started("challenge").count("evolve-2") == 2
    assert world.failed_gates("evolve-2") == ["objective"]


def test_a_candidate_faces_the_model_that_is_live_at_its_verdict(world):
    world.play(scores(3))
    world.cycle.update(rounds=3, parallelism=2)
    world.scores.update({"evolve-2": scores(2), "evolve-3": scores(2.5)})
    world.settle()
    assert world.phases() == ["Promoted", "Promoted", "Rejected"]
    assert "(evolve-2)" in world.gates("evolve-3")["objective"].message


def test_an_elite_is_challenged_again_before_it_is_ranked(world):
    world.play(scores(2, failing=["self-critique"]))
    change_held_out(world)
    world.settle()
    assert world.started("challenge") == ["evolve-1"]
    world.scores["evolve-1"] = scores(5, failing=["self-critique"])
    world.play(scores(4, failing=["self-critique"]))
    assert world.elites == ["evolve-2"]


@pytest.mark.parametrize("trouble", ["contaminated", "crash", "nan"])
def test_an_incumbent_without_a_sound_score_keeps_serving_and_its_replacement_needs_approval(world, trouble):
    world.play(scores(3))
    fresh = change_held_out(world)
    world.cycle["data"] = "fresh:1"
    if trouble == "contaminated":
        world.overlapping.add((world.corpus.train, fresh.held_out))
    else:
        world.scores["evolve-1"] = Failure("Crashed", "No.") if trouble == "crash" else scores(None)
    world.play(scores(8))
    assert world.live == "evolve-1"
    assert condition(pointer_status(world.decision), "Unproven").status == "True"
    # A crash says nothing against the model, so its lineage goes on.
    assert (world.proposal("evolve-2").parent is not None) == (trouble == "crash")
    assert (world.status("evolve-2").phase, world.status("evolve-2").reason) == (
        "Held",
        "IncumbentNotComparable",
    )
    world.request("approve", "evolve-2")
    assert world.live == "evolve-2"


def test_a_passing_failure_to_score_the_incumbent_is_tried_again_for_the_next_candidate(world):
    world.play(scores(3))
    change_held_out(world)
    world.scores["evolve-1"] = Failure("Crashed", "The judge's API is down.")
    world.settle()
    world.scores["evolve-1"] = scores(3)
    world.play(scores(4))
    assert (world.status("evolve-2").phase, world.proposal("evolve-2").parent.candidate) == (
        "Rejected",
        "evolve-1",
    )


def test_an_unknown_held_out_corpus_stops_verdicts_but_not_training(world):
    world.cycle["rounds"] = 1
    world.settle(stop_at="train")
    world.pointer["heldOut"] = "typo:1"
    assert world.settle().stall.reason == "UnknownCorpus"
    assert world.started("challenge") == []
    world.pointer["heldOut"] = "data:1"
    world.settle()
    assert (world.live, world.started("train")) == ("evolve-1", ["evolve-1"])


def test_a_tag_that_moves_is_a_new_policy(world):
    world.pointer["evaluator"] = {"image": "judge:latest"}
    world.image = "sha256:a"
    world.play(scores(3))
    assert world.started("challenge") == ["evolve-1"]
    world.image = "sha256:b"
    world.scores["evolve-1"] = scores(1.5)
    world.play(scores(2))
    assert world.state.policy.image_id == "sha256:b"
    assert world.live == "evolve-1"


def test_evidence_from_an_unknown_image_is_not_used(world):
    world.pointer["evaluator"] = {"image": "judge:latest"}
    world.cycle["rounds"] = 1
    world.settle(stop_at="challenge")
    world.finish(*world.runner.running)
    world.image = "sha256:a"
    world.settle()
    assert world.started("challenge") == ["evolve-1", "evolve-1"]
    assert world.live == "evolve-1"


def test_a_tag_that_differs_on_every_run_is_reported_rather_than_chased(world):
    def on_another_image(task):
        world.image += "x"
        return scores(3)

    world.pointer["evaluator"] = {"image": "judge:latest"}
    world.image = "sha256:a"
    world.play(scores(3))
    world.scores["evolve-1"] = on_another_image
    with pytest.raises(DogmaError, match="pin it by digest"):
        world.play(on_another_image)


def test_a_typo_in_the_evaluator_costs_no_elite_and_no_held_candidate(world):
    world.play(scores(3), scores(2, failing=["self-critique"]))
    world.pointer["approval"] = "Manual"
    world.play(scores(2.5))
    sound, elites = world.scores, world.elites
    world.pointer["evaluator"] = {"command": ["typo"]}
    world.scores = dict.fromkeys(sound, Failure("Crashed", "No such program."))
    world.play(Failure("Crashed", "No such program."))
    assert world.decision.candidates["evolve-3"].reason == "EvaluatorFails"
    world.scores, world.pointer["evaluator"] = sound, {}
    world.settle()
    assert (world.elites, world.status("evolve-3").phase) == (elites, "Held")


def test_a_held_candidate_that_a_working_evaluator_cannot_score_fails(world):
    world.play(scores(3))
    world.pointer["approval"] = "Manual"
    world.play(scores(2.5))
    world.scores["evolve-2"] = Failure("Crashed", "Unreadable.")
    change_held_out(world)
    world.settle()
    assert world.status("evolve-2").phase == "Failed"
