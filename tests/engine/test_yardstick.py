"""An evaluator may change in ways that no policy shows: a module, a Secret, a volume, a library."""

from itertools import count, cycle

import pytest

from dogma.ledger import history
from dogma.loop.runner import Failure
from tests.support.world import scores


class Yardstick(dict):
    """Reports each model's true loss plus a bias, as of the moment that it is asked."""

    bias = 0

    def get(self, candidate):
        return scores(self[candidate] + self.bias)


@pytest.fixture
def yardstick(world):
    world.pointer["evaluator"] = {"command": ["judge"]}
    world.scores = Yardstick()
    return world.scores


def test_a_model_that_only_a_kinder_evaluator_prefers_does_not_go_live(world, yardstick):
    world.play(3.0)
    yardstick.bias = -1
    world.play(3.9)
    assert (world.live, world.status("evolve-2").phase) == ("evolve-1", "Rejected")
    world.play(2.9)
    assert world.live == "evolve-3"


@pytest.mark.parametrize("jobs", range(8))
@pytest.mark.parametrize("bias", [-1, 1])
@pytest.mark.parametrize("approval", ["Automatic", "Manual"])
def test_whenever_the_change_comes_the_worse_models_stay_out(world, yardstick, jobs, bias, approval):
    yardstick.update({"evolve-1": 3.0, "evolve-2": 3.5, "evolve-3": 2.5, "evolve-4": 2.9})
    world.pointer["approval"] = approval
    world.cycle.update(rounds=4, parallelism=2)
    challenges, finish = count(), world.finish

    def finish_as_it_changes(task):
        if task.job.stage == "challenge" and next(challenges) == jobs:
            yardstick.bias = bias
        finish(task)

    world.finish = finish_as_it_changes
    while world.settle() and world.state.held:
        world.request("approve", min(hold.model.candidate for hold in world.state.held))
    losses = [yardstick[d.proposal.candidate] for d in promoted(world)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] <= 3.0


def promoted(world):
    view = world.view
    return [view.candidate(move.candidate) for move in history.moves(view) if move.action != "policy"]


def test_a_harsher_evaluator_does_not_lock_better_models_out_for_good(world, yardstick):
    world.play(3.0)
    yardstick.bias = 2
    world.play(2.9, 2.8, 2.7)
    assert world.live == "evolve-4"


@pytest.mark.parametrize(
    ("jitter", "reason", "jobs"), [(0.001, "GatesPassed", 3), (0.2, "EvaluatorUnstable", 7)]
)
def test_an_evaluator_that_never_agrees_with_itself_promotes_only_what_that_cannot_explain(
    world, yardstick, jitter, reason, jobs
):
    signs = cycle([1, 1, -1, -1])
    yardstick.get = lambda candidate: scores(yardstick[candidate] + next(signs) * jitter)
    world.play(3.0, 2.0)
    assert (world.status("evolve-2").reason, len(world.started("challenge"))) == (reason, jobs)


def test_held_candidates_do_not_keep_each_other_being_challenged(world, yardstick):
    drift = count()
    yardstick.get = lambda candidate: scores(yardstick[candidate] + next(drift) / 10)
    world.play(9.0)
    world.pointer["approval"] = "Manual"
    world.play(8.0, 7.9)
    assert world.phases() == ["Promoted", "Held", "Held"]
    assert len(world.started("challenge")) < 20


def test_a_change_between_a_challenge_and_the_live_models_first_score_under_a_policy_counts(world, yardstick):
    world.play(3.0)
    yardstick["evolve-2"], world.cycle["rounds"] = 3.9, 2
    world.settle(stop_at="train")
    world.pointer["evaluator"] = {"command": ["another judge"]}
    world.finish(*world.runner.running)
    world.settle(stop_at="challenge")
    world.finish(*(task for task in world.runner.running if task.subject == "evolve-2"))
    yardstick.bias = 1
    world.settle()
    assert world.phases() == ["Promoted", "Rejected"]


def test_a_candidate_that_was_held_while_the_live_model_had_no_score_is_challenged_again(world, yardstick):
    world.play(3.0)
    yardstick.get = lambda name: Failure("Crashed", "") if name == "evolve-1" else scores(yardstick[name] - 1)
    world.play(3.9)
    assert world.status("evolve-2").reason == "IncumbentNotComparable"
    del yardstick.get
    world.play(5.0)
    assert world.phases() == ["Promoted", "Rejected", "Rejected"]


@pytest.mark.parametrize(
    ("evaluator", "again"),
    [
        ({}, False),
        ({"volumes": [{"mountPath": "/settings", "configMap": "x"}]}, False),
        ({"volumes": [{"mountPath": "/data", "claim": "x"}]}, True),
        ({"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "x", "key": "y"}}}]}, True),
        ({"command": ["judge"]}, True),
    ],
)
def test_the_live_model_is_scored_again_unless_the_policy_pins_everything(world, evaluator, again):
    world.pointer["evaluator"] = evaluator
    world.play(scores(3), scores(2))
    assert world.started("challenge") == ["evolve-1", "evolve-2", "evolve-1"][: 2 + again]


def test_no_value_of_a_variable_reaches_the_store_and_a_new_one_still_counts(world):
    def env(value):
        return {"command": ["x"], "env": [{"name": "HF_TOKEN", "value": value}]}

    for token in ("hf_first", "hf_second"):
        world.pointer["evaluator"] = world.cycle["trainer"] = env(token)
        world.play(scores(3 - len(token) / 10))
        assert {task.workload.env[0].value for task in world.runner.started[-3:] if task.workload.env} == {
            token
        }
    assert world.proposal("evolve-2").mutation.changes == ["trainer"]
    assert not any(b"hf_" in value for value in world.store.values.values())
