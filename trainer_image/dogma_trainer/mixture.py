"""Which part of which source each training sequence comes from.

Real and synthetic data share the sequences by an exact quota. Curriculum temperature and adaptive
sampling act only within each of the two, so nothing that they do can change the real share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.shards import Shard
from dogma_model.base import BYTE_VALUES
from dogma_protocol.builtin import Hyperparameters
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Source
from dogma_protocol.records import exact

# Each source is tracked in parts, so that sampling can follow loss even when a class has one source.
_PARTS_PER_SOURCE = 8
_NEW_LOSS_WEIGHT = 0.25
# Keeps a part that the model has learnt by heart from vanishing, or from taking over a curriculum.
_LOSS_FLOOR = 0.05
_GOLDEN_RATIO = (5**0.5 - 1) / 2

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Portion:
    shard: Shard
    start: int
    stop: int


class Mixture:
    def __init__(
        self, shards: Sequence[Shard], sources: Sequence[Source], scalars: Hyperparameters, seed: int
    ) -> None:
        self.temperature = scalars.curriculum_temperature
        self.adaptive_sampling = scalars.adaptive_sampling
        self._sources = [source for source in sources if source.weight > 0]
        by_name = {shard.name: shard for shard in shards}
        if missing := [source.name for source in self._sources if source.name not in by_name]:
            raise BadInputError(
                f"The training data holds no DNA or text for {', '.join(missing)}. "
                "The built-in trainer reads only sources of kind `dna` and `text`."
            )
        if not self._sources:
            raise BadInputError("There is nothing to train on. Give a training source a weight above 0.")
        self.parts = [part for source in self._sources for part in _parts_of(by_name[source.name])]
        real = sum(exact(source.weight) for source in self._sources if source.provenance == "real")
        self._real_share = Fraction(real) / sum(exact(source.weight) for source in self._sources)
        self._is_real = np.repeat(
            [source.provenance == "real" for source in self._sources], _PARTS_PER_SOURCE
        )
        self._log_weights = np.log(np.repeat([source.weight for source in self._sources], _PARTS_PER_SOURCE))
        self._phase = np.random.default_rng(seed % 2**64).random()
        # What a snapshot must hold. A loss of 0 stands for a part that has not been seen yet.
        self.losses = np.zeros(len(self.parts))
        self.sequences = np.zeros(len(self.parts), np.int64)

    def draw(self, count: int, progress: float) -> Indices:
        """The parts of the next `count` sequences. `progress` runs from 0 to 1 over the round."""
        before = int(self.sequences.sum())
        # Rounding up means that the real share is at least the declared one after every single sequence.
        quotas = [math.ceil(self._real_share * total) for total in range(before, before + count + 1)]
        takes_real = np.diff(quotas) == 1
        chosen = np.empty(count, np.int64)
        for real, earlier in ((True, quotas[0]), (False, before - quotas[0])):
            rows, members = np.flatnonzero(takes_real == real), np.flatnonzero(self._is_real == real)
            if len(rows):
                # Multiples of the golden ratio fill [0, 1) far more evenly than random numbers do.
                points = (self._phase + (earlier + np.arange(len(rows))) * _GOLDEN_RATIO) % 1
                bounds = np.cumsum(self._shares(members, progress))[:-1]
                chosen[rows] = members[np.searchsorted(bounds, points, side="right")]
        self.sequences += np.bincount(chosen, minlength=len(self.parts))
        return chosen

    def observe(self, parts: Indices, losses: NDArray[np.float32]) -> None:
        counts = np.bincount(parts, minlength=len(self.parts))
        seen = counts > 0
        new = np.maximum(np.bincount(parts, losses, len(self.parts))[seen] / counts[seen], _LOSS_FLOOR)
        old = self.losses[seen]
        self.losses[seen] = np.where(old > 0, old + _NEW_LOSS_WEIGHT * (new - old), new)

    def drawn(self, sequence_length: int) -> dict[str, int]:
        counts = self.sequences.reshape(-1, _PARTS_PER_SOURCE).sum(1)
        return {s.name: int(count) * sequence_length for s, count in zip(self._sources, counts, strict=True)}

    def _shares(self, members: Indices, progress: float) -> NDArray[np.float64]:
        losses = self.losses[members]
        typical = losses[losses > 0].mean() if losses.any() else math.log(BYTE_VALUES)
        difficulty = np.log(np.where(losses > 0, losses, typical))
        sharpness = min(1 / self.temperature, 1e6)
        preference = (1 - sharpness) * (1 - progress) + self.adaptive_sampling
        scores = sharpness * self._log_weights[members] + preference * difficulty
        masses: NDArray[np.float64] = np.exp(scores - scores.max())
        return masses / float(masses.sum())


def _parts_of(shard: Shard) -> list[Portion]:
    size = len(shard.symbols)
    starts = [size * index // _PARTS_PER_SOURCE for index in range(_PARTS_PER_SOURCE + 1)]
    # A plain view, since every slice of a memmap costs a Python call.
    plain = replace(shard, symbols=np.asarray(shard.symbols), ends=np.asarray(shard.ends))
    return [Portion(plain, starts[i], max(starts[i + 1], starts[i] + 1)) for i in range(_PARTS_PER_SOURCE)]
