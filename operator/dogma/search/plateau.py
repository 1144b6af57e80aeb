"""What to change when rounds have stopped gaining.

A model that no longer gains is overfitting, or is shaken by its own steps. So the rounds take turns to raise each
scalar but the rate, as most of them regularise, and then to lower the rate. No trial chooses these moves: a
regulariser loses every short trial. The round is its own trial, since a child that is clearly worse is no parent.
"""

import math
from collections.abc import Mapping

from dogma.api.cycle import Bounds
from dogma.api.rounds import Mutation
from dogma.ledger.memory import Memory
from dogma.search import scalars
from dogma.search.mutation import scaled
from dogma_protocol.records import Json

# A round's gain shrinks as a lineage ages, so chance alone hides it for longer.
_AGE_OVER_PATIENCE = 6
_STEP = 2.0
_LARGEST_FACTOR = 1e12  # A value may be too near zero to divide by.


def move(memory: Memory, fruitless: int, values: Json, bounds: Mapping[str, Bounds]) -> Mutation | None:
    """For a round that follows `fruitless` rounds without a better model. None if that is no plateau yet."""
    if fruitless < max(1, (memory.rounds - fruitless) // _AGE_OVER_PATIENCE):
        return None
    numbers, rate = scalars.numbers(values, bounds), scalars.rate(values, bounds)
    turns = sorted(numbers, key=lambda name: (name == rate, not scalars.holds_zero(bounds[name])))
    first = memory.plateau_moves % max(len(turns), 1)
    for name in turns[first:] + turns[:first]:
        factors = _lowering(bounds[name]) if name == rate else _raising(numbers[name], bounds[name])
        if found := scaled(name, numbers[name], bounds[name], factors):
            return found[0]
    return None


def _lowering(bounds: Bounds) -> list[float]:
    return sorted(factor for factor in bounds.factors or [1 / _STEP] if factor < 1)


def _raising(value: float, bounds: Bounds) -> list[float]:
    """At least to the middle of its bounds, since trials may have all but switched it off."""
    if bounds.factors or not value:
        return sorted((factor for factor in bounds.factors or () if factor > 1), reverse=True)
    far = abs(bounds.max if value > 0 else bounds.min)
    middle = far / (2 if scalars.holds_zero(bounds) else math.sqrt(scalars.span(bounds)))
    return [min(max(_STEP, float(f"{middle:.3g}") / abs(value)), _LARGEST_FACTOR)]
