"""Paired intervals, and what requiring one does to promotions."""

import math

import numpy as np
import pytest

from dogma.rules.objective import objective
from dogma.rules.statistics import paired_interval
from dogma.status.candidate import candidate_in_detail
from dogma.tools.reader import as_read
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.messages import ChallengeResult
from tests.support.world import scores

SURE = {"name": "sure", "extends": "dogma-recursive-v2", "confidence": 0.95}
BLOCKS = {"testPerplexity": 100, "validationPerplexity": 90}


def scored(seed, gain=0.0, blocks=BLOCKS):
    """Blocks differ far more from each other than two models do on one block, as on real DNA."""
    result, noise = scores(1), np.random.default_rng(seed)
    result["blocks"] = {}
    for name, count in blocks.items():
        nats = 512 * (
            np.random.default_rng(count).normal(1.35, 0.05, count) + noise.normal(-gain, 0.004, count)
        )
        result["blocks"][name] = {"totals": nats.tolist(), "sizes": [512] * count}
        result["metrics"][name] = math.exp(nats.mean() / 512)
    return result


def test_equal_models_are_promoted_at_most_one_time_in_twenty_against_half_under_the_plain_rule():
    pairs = [[ChallengeResult.model_validate(scored(2 * n + side)) for side in (0, 1)] for n in range(400)]
    plain = [objective(RECURSIVE_V2, ours) < objective(RECURSIVE_V2, theirs) for ours, theirs in pairs]
    sure = [paired_interval(RECURSIVE_V2, ours, theirs, "other").high < 0 for ours, theirs in pairs]
    assert 0.42 < np.mean(plain) < 0.58
    assert 0.005 < np.mean(sure) <= 0.05


def test_a_gain_within_the_noise_is_promoted_only_by_the_plain_rule_but_explained_under_both(world):
    world.play(scored(1), scored(2, gain=0.0004))
    interval = world.status("evolve-2").interval
    assert world.live == "evolve-2"
    assert interval.low < interval.difference < 0 < interval.high

    world.pointer["contract"] = SURE
    world.play(scored(3, gain=0.001), scored(4, gain=0.004))
    assert world.status("evolve-3").interval.difference < 0
    assert world.failed_gates("evolve-3") == ["objective"]
    assert world.live == "evolve-4"


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda blocks: blocks.clear(), "reported no `blocks`"),
        (lambda blocks: blocks["testPerplexity"]["totals"].pop(), "a finite total"),
        (lambda blocks: blocks["testPerplexity"].update(totals=[1] * 100), "do not add up"),
        (lambda blocks: blocks["testPerplexity"].update(totals=[math.nan] * 100), "a finite total"),
        (
            lambda blocks: blocks["testPerplexity"].update(sizes=[511, 513] * 50),
            "blocks of testPerplexity differ",
        ),
        (lambda blocks: blocks["testPerplexity"].update(totals=[1], sizes=[1]), "needs 20"),
    ],
)
def test_a_required_interval_that_cannot_be_computed_fails_the_gate(world, spoil, said):
    world.pointer["contract"] = SURE
    better = scored(2, gain=0.1)
    spoil(better["blocks"])
    world.play(scored(1), better)
    assert world.failed_gates("evolve-2") == ["objective"]
    assert said in world.gates("evolve-2")["objective"].message


def test_a_control_sibling_tells_a_mutations_effect_from_that_of_more_training(world):
    world.cycle["control"] = True
    world.scores["evolve-2-control"] = scored(3, gain=0.01)
    world.play(scored(1), scored(2, gain=0.01))
    mutant, control, parent = (world.proposal(name) for name in ("evolve-2", "evolve-2-control", "evolve-1"))
    assert (control.parent, control.seed, control.hyperparameters) == (
        mutant.parent,
        mutant.seed,
        parent.hyperparameters,
    )
    status = candidate_in_detail(as_read(world.view), world.view.candidate("evolve-2"))
    assert world.status("evolve-2-control").interval.high < 0
    assert status.interval.against == "evolve-2-control", "the control is judged first, though it ended last"
    assert status.effect.low < 0 < status.effect.high
    assert (world.state.counts("evolve").round, len(world.phases())) == (2, 3)


def test_a_move_is_repeated_for_as_long_as_it_clearly_beats_its_control(world):
    world.cycle["control"] = True
    world.play(scored(1))
    for number, lead in enumerate([0.005, 0.005, 0.0001, 0.005], 2):
        world.scores[f"evolve-{number}-control"] = scored(number, gain=number / 100)
        world.play(scored(number + 10 * (lead < 0.001), gain=number / 100 + lead))
    moves = [world.proposal(f"evolve-{number}").mutation.move for number in (2, 3, 4, 5)]
    assert moves[0] == moves[1] == moves[2] != moves[3]
    assert "evolve-2 beat its control" in world.proposal("evolve-3").why
    assert world.problems() == []
