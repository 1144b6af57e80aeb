"""Which model a round goes on from."""

import random

import pytest

from dogma.loop.runner import Failure
from dogma.search import propose
from tests.support.landscape import Landscape
from tests.support.world import World, register, scores

STRICT = {"name": "strict", "extends": "dogma-recursive-v2", "minImprovement": 0.3}


@pytest.fixture
def world():
    return World()


def parents(world):
    rounds = range(1, world.state.counts("evolve").round + 1)
    found = (world.proposal(f"evolve-{n}").parent for n in rounds)
    return [parent and int(parent.candidate.removeprefix("evolve-")) for parent in found]


def test_gains_too_small_to_promote_add_up_until_they_are_not(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5), scores(4.9), scores(4.95), scores(4.8), scores(4.7))
    assert parents(world) == [None, 1, 2, 2, 4]
    assert world.phases() == ["Promoted", "Rejected", "Rejected", "Rejected", "Promoted"]


def test_parent_live_retrains_the_live_model_alone(world):
    world.pointer["contract"] = STRICT
    world.cycle["parent"] = "live"
    world.play(scores(5), scores(4.9), scores(4), scores(9))
    assert parents(world) == [None, 1, 1, 3]


def test_parent_none_fits_from_scratch_with_the_best_settings_so_far(world):
    world.cycle.update(parent="none", mutations={"learningRate": {"min": 1e-4, "max": 1, "factors": [2]}})
    world.play(scores(5), scores(4), scores(9), scores(3))
    assert parents(world) == [None] * 4
    rates = [world.proposal(f"evolve-{n}").hyperparameters["learningRate"] for n in range(1, 5)]
    assert rates == [0.008, 0.016, 0.032, 0.032]
    assert world.status("evolve-4").mutation == "root; learningRate 0.016 -> 0.032"
    assert (world.live, world.problems()) == ("evolve-4", [])


def case(passed):
    return {"regressions": [{"name": "vital", "critical": True, "passed": passed}]}


def test_a_child_that_regresses_a_critical_case_neither_leads_nor_ousts_the_leader(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5, **case(True)), scores(4.9, **case(True)), scores(3, **case(False)), scores(9))
    assert parents(world) == [None, 1, 2, 2]


def test_a_leader_that_fails_a_case_of_a_new_policy_leads_no_more(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5), scores(4.9))
    world.scores |= {"evolve-1": scores(5, **case(True)), "evolve-2": scores(4.9, **case(False))}
    world.pointer["contract"] = STRICT | {"minImprovement": 0.4}
    world.play(scores(9))
    assert parents(world) == [None, 1, 1]


def test_a_descendant_of_a_withdrawn_model_does_not_lead(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5), scores(4), scores(3.9), scores(3.8))
    world.request("rollback")
    world.play(scores(9))
    assert parents(world) == [None, 1, 2, 3, 1]


def test_no_round_goes_back_to_an_elite_that_is_far_behind(world):
    world.play(scores(6, failing=["self-critique"]), scores(5), *[scores(9)] * 6)
    assert parents(world) == [None, 1, *[2] * 6]


def test_no_round_goes_back_to_a_model_that_lacks_data_that_the_live_one_has(world):
    world.pointer["contract"] = {"name": "fresh", "extends": "dogma-recursive-v2", "margin": 0.1}
    world.play(scores(5))
    world.cycle["data"] = "data:2"
    register(world.store, "data:2")
    world.play(scores(5.01), scores(9), scores(9))
    assert (world.live, parents(world)) == ("evolve-2", [None, 1, 2, 2])


class Trap(Landscape):
    """Every way down from a loss of 5 leads through models that fail a probe, until the loss is below 4.5."""

    def __init__(self, seed):
        super().__init__()
        chance = random.Random(seed)
        self.learn = lambda request, before: min(before - chance.uniform(0.1, 0.3), 5.1)
        self.cycle["trialBudget"] = {}

    def _challenge(self, task):
        loss = self.loss[task.job.inputs["checkpoint"]]
        return scores(loss, failing=["self-critique"] * (4.5 < loss < 5)), {}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_going_on_from_an_elite_that_could_win_escapes_a_trap(seed, monkeypatch):
    free, greedy = Trap(seed), Trap(seed)
    free.run(14)
    monkeypatch.setattr(propose, "detour", lambda *_: None)
    greedy.run(14)
    assert free.loss[free.state.live_model.checkpoint] < 4
    assert greedy.loss[greedy.state.live_model.checkpoint] >= 5


def test_a_live_model_that_could_not_be_scored_again_stays_the_parent(world):
    world.play(scores(6, failing=["self-critique"]), scores(5))
    world.scores["evolve-2"] = Failure("Crashed", "It broke.")
    world.pointer["contract"] = STRICT
    world.play(scores(9))
    assert parents(world) == [None, 1, 2]


def test_luck_on_the_test_split_does_not_choose_the_parent(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5), scores(5, validation=4.98), scores(4.9, validation=5), scores(9), scores(9))
    assert parents(world) == [None, 1, 2, 2, 2]
    assert world.elites == ["evolve-2", "evolve-3"]


def test_a_promoted_model_leads_even_if_an_older_one_was_luckier_on_validation(world):
    world.pointer["contract"] = STRICT
    world.play(scores(5), scores(4, validation=5.05), scores(4, validation=5.02), scores(9))
    assert (parents(world), world.problems()) == ([None, 1, 2, 3], [])


def test_a_regression_does_not_lead_by_its_validation_score_either(world):
    world.play(scores(5, **case(True)), scores(5.05, validation=4.9, **case(False)), scores(9))
    assert parents(world) == [None, 1, 1]


@pytest.mark.parametrize(
    ("name", "more", "expected"),
    [("loss", {}, 1), ("valueError", {}, 1), ("val_loss", {}, 2), ("loss", {"confidence": 0}, 2)],
)
def test_without_a_validation_metric_the_test_split_chooses_no_parent(world, name, more, expected):
    world.pointer["contract"] = STRICT | {"metrics": [{"name": name, "weight": 1}]} | more
    world.play(*(scores(5) | {"metrics": {name: value}} for value in (5, 4.9, 9)))
    assert parents(world) == [None, 1, expected]
