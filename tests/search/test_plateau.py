"""What the search does when rounds stop gaining."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma.api.cycle import Bounds
from dogma.api.pointer import Retention
from dogma.ledger.memory import Memory
from dogma.search import plateau
from dogma.tools.prune import Pruner
from tests.search.test_moves import RATE, THREE, scalars
from tests.search.test_parents import case, parents
from tests.support.landscape import Landscape
from tests.support.world import scores

VALUES = {"alpha": 0.004, "noise": 0.002, "heat": 2}


def test_the_scalars_take_turns_to_rise_and_then_the_rate_falls():
    taken = [plateau.move(Memory(plateau_moves=turn), 1, VALUES, THREE) for turn in range(4)]
    assert [(move.parameter, move.value) for move in taken] == [
        ("noise", 0.25),
        ("heat", 4),
        ("alpha", 0.002),
        ("noise", 0.25),
    ]


def test_a_scalar_that_cannot_move_gives_up_its_turn():
    assert plateau.move(Memory(), 1, VALUES | {"noise": 0, "heat": 4}, THREE).parameter == "alpha"
    assert plateau.move(Memory(), 1, {"alpha": 1e-4}, RATE) is None
    assert plateau.move(Memory(), 1, {"alpha": 0.01}, {"alpha": Bounds(min=1e-4, max=1, factors=[3])}) is None


@pytest.mark.parametrize(("age", "patience"), [(2, 1), (11, 1), (12, 2), (60, 10)])
def test_an_older_lineage_waits_longer(age, patience):
    early, due = (plateau.move(Memory(rounds=age + n), n, VALUES, THREE) for n in (patience - 1, patience))
    assert (early, due.parameter) == (None, "noise")


@given(st.dictionaries(st.sampled_from("abc"), scalars()), st.integers(0, 9))
def test_a_move_is_real_within_its_bounds_and_by_the_users_factors(space, turn):
    values, bounds = ({name: pair[side] for name, pair in space.items()} for side in (0, 1))
    if move := plateau.move(Memory(plateau_moves=turn), 1, values, bounds):
        limits = bounds[move.parameter]
        assert limits.min <= move.value <= limits.max
        assert move.value != values[move.parameter]
        assert move.factor in (limits.factors or [move.factor])


def noisy(mean, number):
    """Scores of this mean. The difference of two such means has a standard error near 0.014."""
    spread = np.random.default_rng(number).normal(0, 0.1, 100)
    return (mean + spread - spread.mean()).tolist()


def play(*losses, **settings):
    """A world whose rounds score thus, or as a pair of that and more of a result. All its trials tie."""
    world = Landscape()
    world.learn = lambda *_: 5
    world.cycle.update(settings, hyperparameters={}, mutations={"dropout": {"min": 0, "max": 0.5}})
    for number, each in enumerate(losses):
        loss, more = each if isinstance(each, tuple) else (each, case(True))
        blocks = dict.fromkeys(("testPerplexity", "validationPerplexity"), noisy(loss, number))
        world.play(scores(loss, scores=blocks) | more)
    return world


def test_a_round_that_is_behind_by_noise_is_trained_on_and_one_that_is_plainly_worse_is_not():
    world = play(5, 5.01, 5.02, 5.09, 4, 4.01)
    assert parents(world) == [None, 1, 2, 3, 1, 5]
    assert [world.proposal(f"evolve-{n}").hyperparameters["dropout"] for n in range(2, 7)] == [
        0.1,
        0.25,
        0.5,
        0.25,
        0.25,
    ]
    assert (
        "gained nothing on validation, so this one tries dropout 0.1 -> 0.25" in world.status("evolve-3").why
    )
    assert (world.live, world.problems()) == ("evolve-5", [])


@pytest.mark.parametrize(
    "fault", [case(False), case(True) | {"probes": scores(5, failing=["self-critique"])["probes"]}]
)
def test_a_near_round_that_regresses_or_fails_a_probe_is_not_trained_on(fault):
    assert parents(play(5, 9, (5.01, fault), 9))[3] == 1


def test_a_round_that_gained_but_failed_a_probe_is_no_plateau():
    failing = case(True) | {"probes": scores(5, failing=["self-critique"])["probes"]}
    assert play(5, (4.9, failing), (4.8, failing), 9).proposal("evolve-4").mutation.kind == "continue"


@pytest.mark.parametrize("settings", [{"trialBudget": {}}, {"parent": "live"}])
def test_without_trials_or_under_parent_live_a_near_round_is_not_trained_on(settings):
    assert parents(play(5, 5.01, 9, **settings)) == [None, 1, 1]


def test_a_near_round_that_was_pruned_or_rolled_back_is_not_trained_on():
    pruned, withdrawn = play(5, 5.01), play(4.01, 3, 3.01)
    Pruner(pruned.ledger()).prune(Retention(keep=0))
    withdrawn.request("rollback")
    for world in (pruned, withdrawn):
        world.play(scores(9))
        assert parents(world)[-1] == 1


def test_without_a_validation_metric_luck_does_not_choose_the_parents_of_a_new_branch():
    world = Landscape()
    world.pointer["contract"] = {
        "name": "own",
        "extends": "dogma-recursive-v2",
        "metrics": [{"name": "loss"}],
    }
    world.cycle["trialBudget"] = {}
    for number, loss in enumerate([4, 5, 5.01, 5.02, 5.5, 5]):
        world.play(scores(5, scores={"loss": noisy(loss, number)}) | {"metrics": {"loss": loss}})
        world.cycle["architecture"] = {"width": 32}
    assert parents(world) == [None, None, 2, 3, 4, 4]
