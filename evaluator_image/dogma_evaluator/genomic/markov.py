"""An order-k Markov model of one kind of data, each order smoothed toward the one below it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.genomic.tasks import codes
from dogma_protocol.corpora import Kind

Words = NDArray[np.int64]

HIGHEST_ORDER: dict[Kind, int] = {"dna": 12, "text": 6}
_BITS: dict[Kind, int] = {"dna": 2, "text": 8}
# Witten and Bell's rule is 1. DNA is so close to random that it wants far more.
_SMOOTHINGS = np.array([0.25, 1, 4, 16, 64, 256])


@dataclass(frozen=True)
class _Counts:
    words: Words  # Sorted, so that those with one context are neighbours.
    before: Words  # How often all earlier words occurred, and last how often all did.


class Markov:
    """The order, unless it is given, and the smoothing are those that do best on `validation`."""

    def __init__(
        self, kind: Kind, train: Sequence[bytes], validation: Sequence[bytes], order: int | None = None
    ) -> None:
        self._kind, self._bits = kind, _BITS[kind]
        highest = HIGHEST_ORDER[kind] if order is None else min(order, HIGHEST_ORDER[kind])
        self._counts = []
        for words, whole in self._words(train, highest):
            distinct, counts = np.unique(words[whole], return_counts=True)
            self._counts.append(_Counts(distinct, np.append(0, counts.cumsum())))
        fits = np.array([np.log(p).sum(1) for p in self._probabilities(validation, highest, _SMOOTHINGS)])
        self.order = int(fits.max(1).argmax()) if order is None else highest
        self._smoothing = _SMOOTHINGS[[fits[self.order].argmax()]]

    def nats(self, blocks: Sequence[bytes]) -> Doubles:
        """Each block's loss. Like a network, it starts each block with no context."""
        *_, probabilities = self._probabilities(blocks, self.order, self._smoothing)
        return np.add.reduceat(-np.log(probabilities[0]), np.cumsum([0, *map(len, blocks[:-1])]))

    def _probabilities(self, blocks: Sequence[bytes], order: int, smoothings: Doubles) -> Iterator[Doubles]:
        """For each order from 0 up, by smoothing and byte."""
        alphabet = 1 << self._bits
        estimate: Doubles = np.full((len(smoothings), 1), 1 / alphabet)
        for (words, whole), counts in zip(self._words(blocks, order), self._counts, strict=False):
            # Searching in order keeps a large table in the cache.
            words, places = np.unique(words, return_inverse=True)
            context = words - words % alphabet
            edges = counts.words.searchsorted([context, words, words + 1, context + alphabet])[:, places]
            before = counts.before[edges]
            prior = smoothings[:, None] * np.maximum(edges[3] - edges[0], 1)
            blended = (before[2] - before[1] + prior * estimate) / (before[3] - before[0] + prior)
            estimate = np.where(whole, blended, estimate)
            yield estimate

    def _words(self, blocks: Sequence[bytes], order: int) -> Iterator[tuple[Words, NDArray[np.bool_]]]:
        """For each order from 0 up: each byte with its context as a number, and whether its block has both."""
        joined = b"".join(blocks)
        symbols = codes(joined) if self._kind == "dna" else np.frombuffer(joined, np.uint8).astype(np.int64)
        positions = np.concatenate([np.arange(len(block), dtype=np.int32) for block in blocks])
        words = symbols
        for context in range(order + 1):
            yield words, positions >= context
            words = np.roll(words, 1) << self._bits | symbols
