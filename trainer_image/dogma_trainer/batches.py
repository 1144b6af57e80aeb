"""Training sequences and dropout masks.

Each is a function of the seed and its place in the round. So a resumed run needs no generator's state,
and any number of processes build the same global batch.
"""

import random
from collections.abc import Sequence

import numpy as np

from dogma_model.backend import Bytes, Floats
from dogma_model.base import BOUNDARY
from dogma_protocol.builtin import Architecture
from dogma_trainer.mixture import Portion

_MOST_REDRAWS = 1000  # Of windows that are passed over for their repeats. A part may hold nothing else.


def read_sequences(parts: Sequence[Portion], length: int, seed: int, first_number: int) -> Bytes:
    """One sequence from each of `parts`, as `length` bytes after an opening boundary."""
    batch_bt = np.full((len(parts), length + 1), BOUNDARY, np.uint8)
    for row, part in enumerate(parts):
        _fill(batch_bt[row], part, random.Random(f"{seed}/{first_number + row}"))
    return batch_bt


def _fill(sequence: Bytes, part: Portion, chance: random.Random) -> None:
    """Packs windows of records, a boundary after each, so that no window runs from one record into another."""
    symbols, ends = part.shard.symbols, part.shard.ends
    length, filled, tries = len(sequence) - 1, 1, _MOST_REDRAWS
    while filled <= length:
        position = chance.randrange(part.start, part.stop)
        record = int(ends.searchsorted(position, side="right"))
        first, last = int(ends[record - 1]) if record else 0, int(ends[record])
        # A record that fits is read from its start, as a prompt would be.
        start = max(first, min(position - chance.randrange(length), last + 1 - length))
        size = min(last - start, length + 1 - filled)
        if (weight := part.shard.weight_of(start, start + size)) < 1 and chance.random() > weight and tries:
            tries -= 1
            continue
        sequence[filled : filled + size] = symbols[start : start + size]
        filled += size + 1


def dropout_masks(architecture: Architecture, sequences: int, dropout: float, seed: int, step: int) -> Floats:
    """One mask a sequence and layer, held for its whole length, as Gal and Ghahramani (2016) advise."""
    shape = (architecture.layers, sequences, architecture.width)
    kept = np.random.default_rng([seed % 2**64, step]).random(shape, np.float32) >= dropout
    return kept * np.float32(1 / (1 - dropout))
