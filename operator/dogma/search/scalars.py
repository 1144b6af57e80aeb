"""What a scalar's bounds tell about it. None is known by its name."""

import math
from collections.abc import Mapping

from dogma.api.cycle import Bounds
from dogma_protocol.records import Json


def numbers(values: Json, bounds: Mapping[str, Bounds]) -> dict[str, float]:
    """The bounded hyperparameters that can be multiplied, by name."""
    return {name: values[name] for name in sorted(bounds) if type(values.get(name)) in (int, float)}


def rate(values: Json, bounds: Mapping[str, Bounds]) -> str | None:
    """The one that is treated as a learning rate: its bounds are the most powers of ten apart."""
    names = [n for n in numbers(values, bounds) if not (holds_zero(bounds[n]) or bounds[n].integer)]
    return max(names, key=lambda name: span(bounds[name]), default=None)


def holds_zero(bounds: Bounds) -> bool:
    return bounds.min <= 0 <= bounds.max


def span(bounds: Bounds) -> float:
    """The ratio of the bounds."""
    low, high = sorted([abs(bounds.min), abs(bounds.max)])
    return math.inf if holds_zero(bounds) else high / low
