"""What holds of mutation and the archive for any input."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from dogma.api.cycle import Bounds
from dogma.ledger.effects import tried_after
from dogma.rules import archive
from dogma.rules.archive import Cell, ScoredModel
from dogma.rules.policy import Policy, Program
from dogma.search import mutation
from dogma_protocol.builtin import MUTATION_BOUNDS
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.records import digest_of

NUMBERS = st.floats(-1e6, 1e6) | st.sampled_from([0, 1, 0.1])
DIGEST = digest_of(b"")


@given(NUMBERS, NUMBERS, NUMBERS, st.lists(st.floats(0.01, 100), min_size=1, max_size=4))
def test_a_move_stays_within_bounds_and_is_never_a_no_op(value, low, high, factors):
    bounds = Bounds(min=min(low, high), max=max(low, high), factors=factors)
    for move in mutation.moves({"x": value}, {"x": bounds}):
        assert bounds.min <= move.value <= bounds.max
        assert move.value != value == move.parent_value


def test_a_move_is_the_decimal_that_a_person_would_compute():
    (move,) = mutation.moves({"dropout": 0.1}, {"dropout": Bounds(min=0, max=1, factors=[1.1])})
    assert move.value == 0.11
    assert [
        m.value for m in mutation.moves({"batch": 32}, {"batch": Bounds(min=1, max=64, integer=True)})
    ] == [25, 40]


@given(st.lists(st.integers(0, 99), max_size=40))
def test_no_move_gets_two_turns_ahead_of_another(seeds):
    options = list(
        mutation.moves(
            dict.fromkeys(MUTATION_BOUNDS, 1), dict.fromkeys(MUTATION_BOUNDS, Bounds(min=0, max=9))
        )
    )
    tried, turns = [], Counter(dict.fromkeys((option.move for option in options), 0))
    for seed in seeds:
        chosen = mutation.choose(options, tried, (), seed).mutation
        tried = tried_after(tried, chosen)
        turns[chosen.move] += 1
        assert max(turns.values()) - min(turns.values()) <= 1


def scored(number, cell, objective, valid=True):
    digests = {"job": DIGEST, "checkpoint": DIGEST, "shape": DIGEST, "policy": DIGEST}
    return ScoredModel(
        candidate=str(number), cell=cell, entry=number, objective=objective, valid=valid, **digests
    )


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 5), st.booleans())))
def test_the_archive_holds_the_first_valid_model_with_the_lowest_j_of_each_cell(models):
    elites = []
    for number, (cell, objective, valid) in enumerate(models):
        elites = archive.admit(elites, scored(number, Cell(branch=cell), objective, valid))
    valid = sorted(
        (objective, number, cell) for number, (cell, objective, valid) in enumerate(models) if valid
    )
    assert {elite.cell.branch: elite.entry for elite in elites} == {
        cell: number for _, number, cell in reversed(valid)
    }


def test_a_full_archive_makes_room_in_its_most_crowded_branch():
    elites = [scored(0, Cell(branch="young"), 999)]
    for number in range(1, 100):
        elites = archive.admit(elites, scored(number, Cell(branch="old", features=[str(number)]), number))
    assert [elite.entry for elite in elites] == list(range(archive.MAX_ELITES))


def test_a_defaulted_field_in_a_later_release_changes_no_digest():
    class Later(Policy):
        novelty: int = 3

    fields = {"contract": RECURSIVE_V2, "held_out": DIGEST, "evaluator": Program()}
    assert Later(**fields).digest == Policy(**fields).digest != Later(**fields, novelty=4).digest
