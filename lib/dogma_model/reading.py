"""Reads sequences of any length and number, in batches of bounded size, with the state carried along.

The result is that of one pass over each whole sequence, opened by a boundary. Sequences are given as tokens.
"""

import itertools
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from dogma_model.backend import Backend, Bytes, Floats, as_batch
from dogma_model.base import BOUNDARY, SequenceModel, State
from dogma_model.fastest import fastest_for_reading
from dogma_model.hardware import thread_count
from dogma_protocol.errors import BadInputError, DogmaError

T = TypeVar("T")
Advance = Callable[[int], None]  # Told how many more positions are done. What it raises ends the reading.
Run = Callable[[Bytes, State], tuple[Floats, State]]

LONGEST_WITH_ATTENTION = 32_768
_POSITIONS_WITH_ATTENTION = 2048  # In one call, whose mask has this many rows.


class Stretch(NamedTuple):
    """What was found at consecutive positions of one sequence."""

    sequence: int
    start: int
    values: Floats


class Fork(NamedTuple):
    """Two ways to go on from one opening, which is then read only once."""

    opening: bytes
    first: bytes
    second: bytes


class _Call(NamedTuple):
    run: Run
    positions: int  # In one call.


def unwatched(positions: int) -> None:
    """The `Advance` of a caller that shows no progress."""


class Reader:
    """Safe to share among threads, which take turns."""

    def __init__(self, backend: Backend) -> None:
        self.model, self._backend = backend.model, backend
        self._lock, self._pools = threading.Lock(), ThreadpoolController()

    @classmethod
    def fastest(cls, model: SequenceModel) -> "Reader":
        """Leaves the process's thread counts and its standard output as they were: they may be a notebook's."""
        threads = torch.get_num_threads()
        with ThreadpoolController().limit(), redirect_stdout(sys.stderr):
            backend = fastest_for_reading(model.eval())
        torch.set_num_threads(min(threads, thread_count()))
        return cls(backend)

    def losses(self, sequences: Sequence[bytes], advance: Advance = unwatched) -> Iterator[Stretch]:
        """In nats. Sequences come in any order, and each one's stretches in its own."""
        return self._read(sequences, self._resume, advance)

    def features(self, sequences: Sequence[bytes], advance: Advance = unwatched) -> Iterator[Stretch]:
        """The model's features once each byte is read."""

        def run(batch_bt: Bytes, state: State) -> tuple[Floats, State]:
            return self._backend.features(batch_bt[:, 1:].copy(), state)

        return self._read(sequences, self._call(run, self._backend.feature_positions), advance, self._opened)

    def forks(self, forks: Sequence[Fork], advance: Advance = unwatched) -> NDArray[np.float64]:
        """By fork, the summed loss of each way to go on, without that of its boundaries."""
        # The alleles of one site share their opening and the reference's way, which are read once.
        nats: dict[bytes, dict[bytes, float]] = defaultdict(dict)
        for opening, first, second in forks:
            nats[opening] |= {first: 0, second: 0}
        longest = {opening: max(map(len, endings)) for opening, endings in nats.items()}
        self._require_affordable(max((len(opening) + n for opening, n in longest.items()), default=0))
        resume = self._resume
        for _, alike in itertools.groupby(sorted(nats, key=lambda each: (len(each), longest[each])), len):
            for openings in _batches(resume, alike, len):
                openings_bt, shared = as_batch(openings), self._empty(len(openings))
                for _, _, state in self._along(openings_bt, shared, resume, advance):
                    shared = state
                ways = [(row, ending) for row, opening in enumerate(openings) for ending in nats[opening]]
                for batch in _batches(resume, sorted(ways, key=_ending_length), _ending_length):
                    rows, batch_bt = [row for row, _ in batch], as_batch([ending for _, ending in batch])
                    batch_bt[:, 0] = openings_bt[rows, -1]
                    sums_b = self._summed(batch_bt, [part[rows] for part in shared], advance)
                    for (row, ending), total in zip(batch, sums_b, strict=True):
                        nats[openings[row]][ending] = total
        read = itertools.chain(nats, *nats.values())
        advance(sum(map(scored, itertools.chain(*forks))) - sum(map(scored, read)))
        return np.array([[nats[f.opening][way] for way in f[1:]] for f in forks], np.float64).reshape(-1, 2)

    def _summed(self, batch_bt: Bytes, state: State, advance: Advance) -> NDArray[np.float64]:
        sums_b = np.zeros(len(batch_bt))
        for start, losses_bt, _ in self._along(batch_bt, state, self._resume, advance):
            scored_bt = batch_bt[:, start + 1 : start + 1 + losses_bt.shape[1]] != BOUNDARY
            sums_b += losses_bt.sum(1, np.float64, where=scored_bt)
        return sums_b

    def _read(
        self,
        sequences: Sequence[bytes],
        call: _Call,
        advance: Advance,
        begin: Callable[[int], State] | None = None,
    ) -> Iterator[Stretch]:
        lengths = list(map(len, sequences))
        self._require_affordable(max(lengths, default=0))
        for rows in _batches(call, sorted(range(len(lengths)), key=lengths.__getitem__), lengths.__getitem__):
            batch_bt, state = as_batch([sequences[row] for row in rows]), (begin or self._empty)(len(rows))
            for start, values_bt, _ in self._along(batch_bt, state, call, advance):
                for row, values in zip(rows, values_bt, strict=True):
                    if lengths[row] > start:
                        yield Stretch(row, start, values[: lengths[row] - start])

    def _along(
        self, batch_bt: Bytes, state: State, call: _Call, advance: Advance
    ) -> Iterator[tuple[int, Floats, State]]:
        step = max(call.positions // len(batch_bt), 1)
        for start in range(0, batch_bt.shape[1] - 1, step):
            part_bt = batch_bt[:, start : start + step + 1]
            # A backend with threads of its own needs BLAS to have none.
            with self._lock, self._pools.limit(limits=1, user_api="blas"):
                values_bt, state = call.run(part_bt, state)
            if not np.isfinite(values_bt).all():
                raise DogmaError("The model's predictions are not finite. Use another model.")
            advance(int((part_bt[:, 1:] != BOUNDARY).sum()))
            yield start, values_bt, state

    def _call(self, run: Run, positions: int) -> _Call:
        return _Call(run, _POSITIONS_WITH_ATTENTION if self._state_grows else positions)

    def _empty(self, sequences: int) -> State:
        return self.model.initial_state(sequences)

    def _opened(self, sequences: int) -> State:
        return [part.repeat_interleave(sequences, 0) for part in self._state_after_boundary]

    def _require_affordable(self, length: int) -> None:
        if self._state_grows and length > LONGEST_WITH_ATTENTION:
            raise BadInputError(
                f"A sequence has {length:,} bases. This model's work grows with the square of that, so it reads "
                f"at most {LONGEST_WITH_ATTENTION:,}. Give shorter records or regions, or use another family."
            )

    @cached_property
    def _state_after_boundary(self) -> State:
        return self._backend.features(np.full((1, 1), BOUNDARY, np.uint8), self._empty(1))[1]

    @cached_property
    def _state_grows(self) -> bool:
        return [part.shape for part in self._state_after_boundary] != [part.shape for part in self._empty(1)]

    @property
    def _resume(self) -> _Call:
        return self._call(self._backend.resume, self._backend.positions)


def _batches(call: _Call, rows: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    """`rows` are in order of length, so that little is padding."""
    batch: list[T] = []
    for row in rows:
        # A sequence's state is as large as many positions, however short it is.
        if batch and (len(batch) + 1) * max(length(row), 16) > call.positions:
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch


def scored(tokens: bytes) -> int:
    return len(tokens) - tokens.count(BOUNDARY)


def _ending_length(way: tuple[int, bytes]) -> int:
    return len(way[1])
