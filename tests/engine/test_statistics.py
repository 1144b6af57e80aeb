"""Paired intervals, and what requiring one does to promotions."""

import math

import numpy as np
import pytest

from dogma.status.candidate import candidate_in_detail
from dogma.tools.reader import as_read
from dogma_protocol import sketches
from tests.support.world import register, scores

OWN = {"name": "own", "extends": "dogma-recursive-v2"}
SURE = {"name": "sure", "extends": "dogma-recursive-v2", "confidence": 0.95}
BLOCKS = {"testPerplexity": 100, "validationPerplexity": 90}


def scored(seed, gain=0.0, blocks=BLOCKS, failing=False):
    """Blocks differ far more from each other than two models do on one block, as on real DNA."""
    result, noise = scores(1, failing=["self-critique"] * failing), np.random.default_rng(seed)
    result["blocks"] = {}
    for name, count in blocks.items():
        nats = 512 * (
            np.random.default_rng(count).normal(1.35, 0.05, count) + noise.normal(-gain, 0.004, count)
        )
        result["blocks"][name] = {"totals": nats.tolist(), "sizes": [512] * count}
        result["metrics"][name] = math.exp(nats.mean() / 512)
    return result


def test_a_gain_within_the_noise_goes_live_only_if_a_contract_chooses_the_plain_rule(world):
    world.play(scored(1), scored(2, gain=0.0004))
    interval = world.status("evolve-2").interval
    assert (world.live, world.failed_gates("evolve-2")) == ("evolve-1", ["objective"])
    assert interval.low < interval.difference < 0 < interval.high
    world.play(scored(3, gain=0.004))
    assert world.live == "evolve-3"

    world.pointer["contract"] = SURE | {"confidence": 0}
    world.play(scored(4, gain=0.0048))
    assert (world.live, world.status("evolve-4").interval.high > 0) == ("evolve-4", True)


def test_of_120_equal_challengers_none_goes_live_and_then_a_true_gain_does(world):
    world.play(*(scored(seed) for seed in range(121)))
    assert world.phases() == ["Promoted"] + ["Rejected"] * 120
    world.play(scored(500, gain=0.004))
    assert (world.live, "at look 121," in world.gates("evolve-122")["objective"].message) == (
        "evolve-122",
        True,
    )


def test_without_any_measure_of_noise_the_plain_rule_stands_and_the_verdict_says_so(world):
    world.play(scores(3), scores(2.9999))
    assert "noise was not measured" in world.gates(world.live)["objective"].message


@pytest.mark.parametrize(("right", "phase"), [(153, "Rejected"), (180, "Promoted")])
def test_plain_scores_of_each_example_are_enough(world, right, phase):
    def answers(count):
        marks = [position * 37 % 200 < count for position in range(200)]
        return {"metrics": {"accuracy": count / 200}, "scores": {"accuracy": marks}}

    metrics = [{"name": "accuracy", "better": "higher"}]
    world.pointer["contract"] = OWN | {"probes": [], "forbidAttention": False, "metrics": metrics}
    world.play(answers(150), answers(right))
    assert world.status("evolve-2").phase == phase


@pytest.mark.parametrize(("kept", "look"), [(64, 5), (24, 3), (0, 1)])
def test_the_count_of_looks_follows_the_content_of_the_test_split(world, kept, look):
    sketches.put(world.store, world.corpus.held_out, range(0, 128, 2))
    world.play(scored(1), scored(2, failing=True), *(scored(seed) for seed in range(3, 7)))
    other = register(world.store, "data:2", held_out="other bytes")
    sketches.put(world.store, other.held_out, (2 * n + (n >= kept) for n in range(64)))
    world.pointer.update(heldOut="data:2", contract=SURE)
    world.play(scored(7))
    assert f"at look {look}," in world.gates("evolve-7")["objective"].message


def test_a_held_candidate_takes_one_look_however_often_it_is_judged(world):
    world.play(scored(1))
    world.pointer["approval"] = "Manual"
    world.play(scored(2, gain=0.01))
    world.request("approve", "evolve-2")
    assert world.state.looks[-1].count == 1


@pytest.mark.parametrize(
    ("version", "loss", "phase"),
    [("3", 0, "Promoted"), ("3", 0.01, "Rejected"), ("2", 0, "Rejected"), ("1", 0, "Rejected")],
)
def test_within_its_margin_a_model_wins_by_fresher_data_alone(world, version, loss, phase):
    for each in "23":
        register(world.store, f"data:{each}")
    world.pointer["contract"] = OWN | {"margin": 0.02}
    world.cycle["data"] = "data:2"
    world.play(scored(1))
    world.cycle["data"] = f"data:{version}"
    world.play(scored(1 + 8 * (version == "3"), gain=-loss))
    assert world.status("evolve-2").phase == phase


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda blocks: blocks.clear(), "only one of the two"),
        (lambda blocks: blocks["testPerplexity"]["totals"].pop(), "without a size"),
        (lambda blocks: blocks["testPerplexity"].update(totals=[1] * 100), "add up to"),
        (lambda blocks: blocks["testPerplexity"].update(totals=[math.nan] * 100), "not finite"),
        (
            lambda blocks: blocks["testPerplexity"].update(sizes=[511, 513] * 50),
            "differ in number, size",
        ),
        (lambda blocks: blocks["testPerplexity"].update(totals=[1], sizes=[1]), "2 or more"),
    ],
)
def test_an_interval_that_cannot_be_computed_fails_the_gate(world, spoil, said):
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
