"""Controlled mutation: h' = clip(αh, l, u) for exactly one scalar, and never a no-op."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dogma.api.cycle import Bounds
from dogma.api.rounds import Mutation
from dogma.search import scalars
from dogma_protocol.records import Json, canonical, exact

_SIGNIFICANT_DIGITS = 12
_UNTRIED_FACTORS = (0.8, 1.25)  # Small, since a whole round bears a wrong step.


@dataclass(frozen=True)
class Choice:
    mutation: Mutation
    why: str


def derive_seed(*parts: object) -> int:
    """31 bits, which every library's seed argument takes."""
    return int.from_bytes(hashlib.sha256(canonical(parts)).digest()[:4]) >> 1


def scaled(name: str, current: float, limits: Bounds, factors: Iterable[float]) -> list[Mutation]:
    """One mutation for each new value that these factors reach."""
    reached: dict[float, Mutation] = {}
    for factor in factors:
        # Clipped first as well, since a product may be too large for a float.
        product = min(max(exact(current) * exact(factor), exact(limits.min)), exact(limits.max))
        value = min(max(float(f"{float(product):.{_SIGNIFICANT_DIGITS}g}"), limits.min), limits.max)
        if limits.integer:
            value = math.ceil(value) if value > current else math.floor(value)
        if factor != 1 and value != current and value not in reached:
            reached[value] = Mutation(
                kind="scalar",
                parameter=name,
                factor=factor,
                min=limits.min,
                max=limits.max,
                parent_value=current,
                value=value,
            )
    return list(reached.values())


def moves(values: Json, bounds: Mapping[str, Bounds]) -> Iterator[Mutation]:
    """Every mutation that a round may take untried."""
    for name, value in scalars.numbers(values, bounds).items():
        yield from scaled(name, value, bounds[name], bounds[name].factors or _UNTRIED_FACTORS)


def choose(
    options: Sequence[Mutation], tried: Sequence[str], in_flight: Collection[str], seed: int
) -> Choice:
    """A move that this sweep has not `tried`. Among those the seed decides."""
    # A sweep ends when every move has had its turn, so no move is ever two turns ahead of another.
    sweep = set() if all(option.move in tried for option in options) else set(tried)

    def rank(option: Mutation) -> tuple[int, ...]:
        move = option.move
        siblings_tried = sum(name.startswith(f"{option.parameter}*") for name in sweep)
        return move in sweep, move in in_flight, siblings_tried, derive_seed(seed, move)

    untried = sum(option.move not in sweep for option in options)
    return Choice(min(options, key=rank), f"among the least tried moves ({untried} of {len(options)})")
