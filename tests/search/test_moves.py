"""The search on made-up landscapes, where the right answer is known."""

import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma.api.cycle import Bounds
from dogma.ledger.memory import Memory
from dogma.search.moves import after_trial, allowance, next_moves, start_round

RATE = {"alpha": Bounds(min=1e-4, max=0.03)}
THREE = RATE | {"noise": Bounds(min=0, max=0.5), "heat": Bounds(min=0.25, max=4)}
START = {"alpha": 0.0003, "noise": 0.4, "heat": 1}


class Lineage:
    """`score` says how good a short trial with some values looks."""

    def __init__(self, values, bounds, score, *, progress=1.0, allowed=1000, parallelism=1, root=False):
        self.values, self.bounds, self.score, self.progress = dict(values), bounds, score, progress
        self.allowed, self.parallelism = allowed, parallelism
        self.memory, self.waves = Memory(from_scratch=root), []

    def round(self):
        """The values that it tried."""
        tried = []
        while moves := next_moves(self.memory, self.values, self.bounds, self.allowed, self.parallelism):
            self.waves.append(moves)
            for move in moves:
                assert move.parent_value == self.values[move.parameter] != move.value
                score = self.score(self.values | {move.parameter: move.value})
                gain = None if score is None else score - self.score(self.values)
                stored = after_trial(self.memory, move, gain, self.progress).to_bytes()
                self.memory = Memory.model_validate_json(stored)
                tried.append(move.value)
        winner, self.memory = start_round(self.memory, self.values, self.bounds)
        if winner:
            assert winner.gain > 0
            self.values[winner.mutation.parameter] = winner.mutation.value
        return tried

    def rounds(self, count):
        return [self.round() for _ in range(count)]


def peak_at(**best):
    return lambda values: -sum(math.log(values[name] / value) ** 2 for name, value in best.items())


def test_a_winning_move_is_repeated_and_the_round_takes_the_best():
    lineage = Lineage({"alpha": 0.0003}, RATE, peak_at(alpha=0.005))
    assert lineage.round() == [0.0012, 0.0048, 0.0192]
    assert lineage.values == {"alpha": 0.0048}


def test_it_turns_round_when_a_move_does_harm_and_not_when_it_does_nothing():
    assert Lineage({"alpha": 0.002}, RATE, peak_at(alpha=0.008)).round() == [0.001, 0.008, 0.03]
    assert Lineage({"alpha": 0.002}, RATE, lambda values: 0).round() == [0.001]


def test_each_round_changes_one_scalar_until_all_are_near_their_best():
    lineage = Lineage(START, THREE, peak_at(alpha=0.005, noise=0.05, heat=2))
    history = [START]
    for _ in range(3):
        lineage.round()
        assert sum(lineage.values[name] != history[-1][name] for name in START) == 1
        history.append(dict(lineage.values))
    assert lineage.values == {"alpha": 0.0048, "noise": 0.05, "heat": 2}


def test_scalars_rest_and_are_revisited_with_smaller_steps_when_the_best_has_moved():
    lineage = Lineage({"alpha": 0.001}, RATE, peak_at(alpha=0.004))
    assert [number for number, tried in enumerate(lineage.rounds(16)) if tried] == [0]
    lineage.score = peak_at(alpha=0.0005)
    assert lineage.rounds(2) == [[pytest.approx(0.004 / 2**0.5, 1e-3)], [pytest.approx(0.002, 1e-3)]]


def test_each_rest_is_longer_than_the_last_up_to_a_limit():
    lineage = Lineage({"alpha": 0.004}, RATE, peak_at(alpha=0.004))
    assert [number for number, tried in enumerate(lineage.rounds(200)) if tried] == [0, 16, 32, 64, 128, 192]


def test_a_first_visit_that_is_too_close_to_call_is_repeated_once():
    bounds = {"noise": THREE["noise"]}
    assert Lineage({"noise": 0.4}, bounds, lambda values: 0).rounds(3) == [[0.05], [0.05], []]
    assert Lineage({"noise": 0.4}, bounds, lambda v: 0.2 * v["noise"]).rounds(2) == [[0.05], []]


def test_compounded_steps_change_a_scalar_64_times_at_most():
    lineage = Lineage({"noise": 0.02}, {"noise": THREE["noise"]}, lambda v: -math.log(v["noise"]))
    assert lineage.rounds(2) == [[0.0025, pytest.approx(0.02 / 64, 1e-3)], []]


def test_a_small_gain_raises_a_rate_or_lowers_another_scalar_but_does_not_lower_a_rate():
    def moved(name, start, slope):
        lineage = Lineage(START | {name: start}, THREE, lambda values: slope * math.log2(values[name]))
        lineage.rounds(40)
        return lineage.values[name] / start

    assert moved("alpha", 0.008, -0.2) == 1
    assert moved("alpha", 0.008, -0.4) < 1
    assert moved("alpha", 0.0003, 0.1) > 1
    assert moved("heat", 1, -0.2) < 1


def test_noise_moves_nothing_once_progress_has_dwindled():
    lineage = Lineage({"alpha": 0.004}, RATE, peak_at(alpha=0.004))
    lineage.round()
    lineage.progress, lineage.score = 1e-6, lambda values: 0.01 * (values["alpha"] != 0.004)
    assert any(lineage.rounds(40))
    assert lineage.values == {"alpha": 0.004}


def test_a_root_tries_only_to_lower_a_high_rate_and_in_longer_trials():
    high = Lineage(START | {"alpha": 0.03}, THREE, peak_at(alpha=0.008, noise=0.01), root=True)
    assert high.round() == [0.015, 0.0075, 0.00375]
    assert (high.values["alpha"], high.memory.spent, high.memory.trial_length) == (0.0075, 4 * 4, 1)
    assert Lineage(START, THREE, peak_at(alpha=0.008), root=True).round() == []


def test_later_rounds_from_scratch_go_on_to_the_other_scalars():
    lineage = Lineage(START, THREE, peak_at(alpha=0.0003, noise=0.05), progress=0)
    for _ in range(2):
        lineage.memory = lineage.memory.replace(from_scratch=True)
        lineage.round()
    assert lineage.values == START | {"noise": 0.05}


def test_a_trial_that_fails_loses():
    lineage = Lineage({"alpha": 0.0003}, RATE, lambda v: None if v["alpha"] > 0.002 else 1e4 * v["alpha"])
    assert lineage.round() == [0.0012, 0.0048]
    assert lineage.values == {"alpha": 0.0012}


def test_the_users_factors_are_the_only_ones_used():
    bounds = {"alpha": Bounds(min=1e-4, max=0.03, factors=[0.5, 1.5, 3])}
    lineage = Lineage({"alpha": 0.0003}, bounds, peak_at(alpha=0.003))
    assert lineage.rounds(4) == [[0.0009], [0.0027], [0.0081, 0.00135], []]
    lineage.rounds(40)
    assert {move.factor for wave in lineage.waves for move in wave} == {0.5, 1.5, 3}


def test_side_by_side_trials_take_fewer_waves_and_a_second_winner_gets_the_next_round():
    score = peak_at(alpha=0.0003, noise=0.05, heat=0.5)
    alone, together = (Lineage(START, THREE, score, parallelism=count) for count in (1, 3))
    for lineage in (alone, together):
        lineage.rounds(2)
    assert together.values == alone.values == {"alpha": 0.0003, "noise": 0.05, "heat": 0.5}
    assert len(together.waves) < len(alone.waves)


def test_the_round_takes_the_largest_gain_and_not_the_first():
    lineage = Lineage(START, THREE, peak_at(alpha=0.0003, noise=0.12, heat=0.3))
    lineage.round()
    assert lineage.values == START | {"heat": 0.25}


def test_a_scalar_that_showed_nothing_beside_a_wrong_rate_is_tried_again():
    def score(values):
        return peak_at(alpha=0.005)(values) - 10 * values["noise"] * (values["alpha"] > 0.001)

    lineage = Lineage(START, THREE, score, parallelism=3)
    lineage.rounds(2)
    assert lineage.values["noise"] < 0.1


def test_a_result_that_is_reported_twice_counts_once():
    [move] = next_moves(Memory(), START, THREE, 10)
    once = after_trial(Memory(), move, 1.0)
    assert after_trial(once, move, 1.0) == once


def test_trials_get_a_quarter_of_the_budget():
    assert [allowance(24), allowance(1), allowance(10, Fraction(1, 2))] == [48, 2, 5]


@st.composite
def scalars(draw):
    integer = draw(st.booleans())
    numbers = st.integers(-100, 100) if integer else st.floats(-1e9, 1e9)
    low, value, high = sorted(draw(st.tuples(numbers, numbers, numbers)))
    factors = draw(st.none() | st.lists(st.floats(1e-6, 1e6), min_size=1, max_size=3))
    return value, Bounds(min=low, max=high, integer=integer, **({"factors": factors} if factors else {}))


@given(
    space=st.dictionaries(st.sampled_from("abc"), scalars()),
    allowed=st.integers(0, 60),
    parallelism=st.integers(1, 4),
    root=st.booleans(),
    chance=st.randoms(use_true_random=True),
)
def test_whatever_trials_say_moves_stay_in_bounds_and_within_the_allowance(
    space, allowed, parallelism, root, chance
):
    values, bounds = ({name: pair[side] for name, pair in space.items()} for side in (0, 1))
    values |= {"words": "fast"}
    bounds |= {"words": Bounds(min=0, max=1), "absent": Bounds(min=0, max=1)}
    lineage = Lineage(
        values, bounds, lambda _: chance.gauss(0, 1), allowed=allowed, parallelism=parallelism, root=root
    )
    lineage.rounds(18)
    assert lineage.memory.spent <= allowed
    assert len(lineage.memory.to_bytes()) < 400
    for wave in lineage.waves:
        assert len({move.parameter for move in wave}) == len(wave) <= parallelism
        for move in wave:
            limits = bounds[move.parameter]
            assert limits.min <= move.value <= limits.max
            assert not (limits.integer and move.value % 1)
