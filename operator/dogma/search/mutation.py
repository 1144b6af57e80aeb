"""Controlled mutation: h' = clip(αh, l, u) for exactly one scalar, and never a no-op."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dogma.api.cycle import Bounds
from dogma.api.rounds import Mutation
from dogma.rules.diagnosis import Diagnosis, symptoms_for
from dogma_protocol.records import Json, canonical, exact

_SIGNIFICANT_DIGITS = 12


@dataclass(frozen=True)
class Choice:
    mutation: Mutation
    why: str


def derive_seed(*parts: object) -> int:
    """31 bits, which every library's seed argument takes."""
    return int.from_bytes(hashlib.sha256(canonical(parts)).digest()[:4]) >> 1


def moves(values: Json, bounds: Mapping[str, Bounds]) -> Iterator[Mutation]:
    """Every mutation that would change a value."""
    for name, limits in sorted(bounds.items()):
        if type(current := values.get(name)) not in (int, float):
            continue
        reached = {values[name]}
        for factor in limits.factors:
            scaled = exact(values[name]) * exact(factor)
            # Clipped first as well, since a product may be too large for a float.
            scaled = min(max(scaled, exact(limits.min)), exact(limits.max))
            rounded = round(scaled) if limits.integer else float(f"{float(scaled):.{_SIGNIFICANT_DIGITS}g}")
            if factor != 1 and (value := min(max(rounded, limits.min), limits.max)) not in reached:
                reached.add(value)
                yield Mutation(
                    kind="scalar",
                    parameter=name,
                    factor=factor,
                    min=limits.min,
                    max=limits.max,
                    parent_value=current,
                    value=value,
                )


def choose(
    options: Sequence[Mutation],
    tried: Sequence[str],
    in_flight: Collection[str],
    diagnosis: Diagnosis,
    seed: int,
) -> Choice:
    """A move that this sweep has not `tried`. Among those the diagnosis decides, then the seed."""

    def symptoms(option: Mutation) -> Diagnosis:
        rises = (option.value or 0) > (option.parent_value or 0)
        return symptoms_for(str(option.parameter), "up" if rises else "down", diagnosis)

    # A sweep ends when every move has had its turn, so no move is ever two turns ahead of another.
    sweep = set() if all(option.move in tried for option in options) else set(tried)

    def rank(option: Mutation) -> tuple[int, ...]:
        move = option.move
        siblings_tried = sum(name.startswith(f"{option.parameter}*") for name in sweep)
        return (
            move in sweep,
            move in in_flight,
            -sum(symptoms(option).values()),
            siblings_tried,
            derive_seed(seed, move),
        )

    chosen = min(options, key=rank)
    untried = sum(option.move not in sweep for option in options)
    why = f"among the least tried moves ({untried} of {len(options)})"
    if favoured_by := symptoms(chosen):
        why += ", and favoured by " + ", ".join(
            f"{count} {name} failure(s)" for name, count in favoured_by.items()
        )
    return Choice(chosen, why)
