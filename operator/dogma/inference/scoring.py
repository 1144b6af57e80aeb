"""Scores, tracks and embeddings. Each is what a model gives at every base, summed over parts of a record."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma.inference.sequences import Record
from dogma_model.backend import Floats
from dogma_model.reading import Advance, Reader, Stretch
from dogma_protocol import bases

Indices = NDArray[np.intp]
Read = Callable[[Sequence[bytes], Advance], Iterator[Stretch]]

_GROUP_BASES, _GROUP_RECORDS = 1 << 20, 8192  # Read together, so that records of like length share a batch.
_GROUP_VALUES = 1 << 22  # Of embeddings, for each strand.
_BINS_AT_ONCE = 1 << 16
_GAP = re.compile(b"[%s]+" % re.escape(bases.AMBIGUOUS))


class Score(NamedTuple):
    """`scored` counts the bases that are not ambiguous. With both strands, the likelihood is their mean."""

    id: str
    length: int
    scored: int
    log_likelihood: float | None  # Natural logarithm. None if nothing was scored.
    bits_per_base: float | None


class Bin(NamedTuple):
    """A line of a bedGraph track: zero-based and half-open."""

    chrom: str
    start: int
    end: int
    bits_per_base: float


class Embedding(NamedTuple):
    id: str
    vector: Floats  # NaN for a part that has no base but ambiguous ones.


class _Strand:
    """One record, read in one direction. It sums the values of its stretches in `parts` parts."""

    def __init__(self, record: Record, is_reverse: bool, parts: int, bin_size: int | None) -> None:
        """Bins lie along the forward strand. Without `bin_size`, parts are equal and follow this one."""
        letters = record.letters + record.after if is_reverse else record.before + record.letters
        letters = bases.reverse_complement(letters) if is_reverse else letters
        self.tokens = bases.tokens(letters)
        self._length, self._flank = len(record.letters), len(letters) - len(record.letters)
        self._gaps = [gap.span() for gap in _GAP.finditer(letters)] if self.tokens != letters else []
        self._is_reverse, self._parts, self._bin_size = is_reverse, parts, bin_size
        self.counts = np.zeros(parts, np.min_scalar_type(bin_size or self._length))
        self.sums: NDArray[np.floating] | None = None

    def add(self, start: int, values: Floats) -> None:
        if self.sums is None:
            # A base's own loss needs no more digits, and a chromosome's track then takes half the memory.
            precision = np.float32 if self._bin_size == 1 else np.float64
            self.sums = np.zeros((self._parts, *values.shape[1:]), precision)
        if self._parts == 1 and not self._gaps and not self._flank:
            self.sums[0] += values.sum(0, np.float64)
            self.counts[0] += len(values)
            return
        tokens = np.frombuffer(self.tokens, np.uint8, len(values), start)
        positions = self._positions(np.arange(start, start + len(values))) - self._flank
        if (kept := (tokens != bases.BOUNDARY) & (positions >= 0)).any():
            parts = self._part_at(positions[kept])
            firsts = np.flatnonzero(np.diff(parts, prepend=-1))
            self.sums[parts[firsts]] += np.add.reduceat(values[kept], firsts, dtype=np.float64)
            self.counts[parts[firsts]] += np.diff(firsts, append=len(parts)).astype(self.counts.dtype)

    def _part_at(self, positions: Indices) -> Indices:
        if self._bin_size is None:
            return positions * self._parts // self._length
        return (self._length - 1 - positions if self._is_reverse else positions) // self._bin_size

    def _positions(self, places: Indices) -> Indices:
        """From places among the tokens to those among the letters."""
        ends, dropped = self._dropped
        return places + dropped[ends.searchsorted(places, "right")]

    @cached_property
    def _dropped(self) -> tuple[Indices, Indices]:
        """Where among the tokens each gap ends, and how many letters are missing before each stretch of bases."""
        starts, ends = np.array(self._gaps, np.intp).reshape(-1, 2).T
        dropped = np.cumsum(ends - starts - (starts > 0))  # A gap leaves one boundary, unless it comes first.
        return ends - dropped, np.append(0, dropped)


def scores(reader: Reader, records: Iterable[Record], both: bool, advance: Advance) -> Iterator[Score]:
    for record, strands in _summed(reader.losses, records, both, advance):
        length, scored = len(record.letters), int(strands[0].counts[0])
        if scored:
            nats = float(sum(strand.sums[0] for strand in strands if strand.sums is not None)) / len(strands)
            yield Score(record.id, length, scored, -nats, nats / scored / math.log(2))
        else:
            yield Score(record.id, length, 0, None, None)


def track(
    reader: Reader, records: Iterable[Record], both: bool, size: int, advance: Advance
) -> Iterator[Bin]:
    for record, strands in _summed(reader.losses, records, both, advance, bin_size=size):
        chrom, last = record.chrom or record.id, record.start + len(record.letters)
        for first in range(0, len(strands[0].counts), _BINS_AT_ONCE):
            bins = first + np.flatnonzero(strands[0].counts[first : first + _BINS_AT_ONCE])
            nats = sum(strand.sums[bins] for strand in strands if strand.sums is not None)
            bits = nats / strands[0].counts[bins] / (len(strands) * math.log(2))
            for start, value in zip((record.start + bins * size).tolist(), bits.tolist(), strict=True):
                yield Bin(chrom, start, min(start + size, last), value)


def embeddings(
    reader: Reader, records: Iterable[Record], both: bool, segments: int, advance: Advance
) -> Iterator[Embedding]:
    nothing = np.zeros((segments, reader.model.feature_count))
    most = min(max(_GROUP_VALUES // nothing.size, 1), _GROUP_RECORDS)
    for record, strands in _summed(reader.features, records, both, advance, segments=segments, most=most):
        with np.errstate(invalid="ignore"):
            means = [(nothing if s.sums is None else s.sums) / s.counts[:, None] for s in strands]
        yield Embedding(record.id, np.array(means, np.float32).ravel())


def _summed(
    read: Read,
    records: Iterable[Record],
    both: bool,
    advance: Advance,
    *,
    segments: int = 1,
    bin_size: int | None = None,
    most: int = _GROUP_RECORDS,
) -> Iterator[tuple[Record, list[_Strand]]]:
    """Each record with its own strand, and then the other."""
    for group in _groups(records, most):
        strands = [
            _Strand(
                r, r.is_reverse != flipped, -(-len(r.letters) // bin_size) if bin_size else segments, bin_size
            )
            for r in group
            for flipped in (False, True)[: 1 + both]
        ]
        for stretch in read([strand.tokens for strand in strands], advance):
            strands[stretch.sequence].add(stretch.start, stretch.values)
        for number, record in enumerate(group):
            yield record, strands[number * (1 + both) : (number + 1) * (1 + both)]


def _groups(records: Iterable[Record], most: int) -> Iterator[list[Record]]:
    group, size = [], 0
    for record in records:
        group.append(record)
        size += len(record.before) + len(record.letters) + len(record.after)
        if size >= _GROUP_BASES or len(group) == most:
            yield group
            group, size = [], 0
    if group:
        yield group
