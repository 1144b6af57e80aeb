"""Spreads a batch over threads so that the result does not depend on how many there are.

The batch is cut into pieces by its shape alone. One thread takes a piece through the whole model, and
the pieces' gradients are added in order. Threads meet once a step, not after every operation, so a busy
or throttled machine slows training only in proportion.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from dogma_model import flat, hardware
from dogma_model.backend import Backend, Bytes, Floats
from dogma_model.base import SequenceModel, State
from dogma_model.cpu.lane import Lane, Relay

# Enough positions for matrix products to run near their best; few enough that small batches still divide.
_SMALLEST_PIECE, _LARGEST_PIECE, _PIECES = 512, 1024, 8
_PIECES_RESUMED = 32  # For each thread in one call, since they wait for each other at its start and end.
# Below these widths, rounding costs what the faster products save: the model's, and the optimizer's.
_BF16_FROM_WIDTH, _BF16_TRANSFORMS_FROM_WIDTH = 128, 192
_SUMMED_AT_ONCE = 1 << 17  # Values of the gradient: they stay in a core's cache while each piece is added.
_UPDATED_BY_A_THREAD = 100_000  # Weights. With fewer, threads mostly wait for the interpreter's lock.


class FusedBackend(Backend):
    def __init__(self, model: SequenceModel, threads: int, lane: Callable[..., Lane] = Lane) -> None:
        super().__init__(model)
        threadpool_limits(1, "blas")
        torch.set_num_threads(1)
        weights = {name: parameter.detach().numpy() for name, parameter in model.named_parameters()}
        self._rounded: dict[str, Tensor] = {}
        if hardware.trains_in_bf16(model.device) and model.architecture.width >= _BF16_FROM_WIDTH:
            self.precision = torch.bfloat16
            matrices = ["head", *model.hidden_matrices()]
            self._rounded = {name: torch.from_numpy(weights[name]).bfloat16() for name in matrices}
        self._weights, self.positions = weights, _PIECES_RESUMED * _LARGEST_PIECE * threads
        self._lanes = [lane(model.architecture, weights, self._rounded) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), initializer=torch.set_num_threads, initargs=(1,))
        self._updating_threads = max(model.parameter_count() // _UPDATED_BY_A_THREAD, 1)
        self._helpers: list[Future[None]] = []
        self._piece_gradients: list[tuple[Floats, dict[str, Floats]]] = []

    def losses(self, batch_bt: Bytes) -> Floats:
        pieces, losses_bt = _cut(batch_bt)
        layers, width = self.model.architecture.layers, self.model.architecture.width

        def score(lane: Lane, index: int) -> None:
            rows = pieces[index]
            keep_lbc = np.ones((layers, len(batch_bt[rows]), width), np.float32)
            lane.forward(np.ascontiguousarray(batch_bt[rows]), keep_lbc, losses_bt[rows], remember=False)

        self._share(score, range(len(pieces)))
        return losses_bt

    def resume(self, batch_bt: Bytes, state: State) -> tuple[Floats, State]:
        """Also cuts along time. Threads then follow each other a scan apart, so one chromosome keeps all busy."""
        groups, losses_bt = _cut(batch_bt)
        starts = range(0, losses_bt.shape[1], _LARGEST_PIECE)
        layers, width = self.model.architecture.layers, self.model.architecture.width
        states: list[
            list[Future[Floats]]
        ]  # Before each piece, by time and then by group; and after the last.
        states = [[Future() for _ in state] for _ in range((len(starts) + 1) * len(groups))]
        for rows, first in zip(groups, states, strict=False):
            for future, part in zip(first, state, strict=True):
                future.set_result(part[rows].numpy())

        def score(lane: Lane, index: int) -> None:
            rows, start = groups[index % len(groups)], starts[index // len(groups)]
            with _releasing(states):
                piece_bt = np.ascontiguousarray(batch_bt[rows, start : start + _LARGEST_PIECE + 1])
                keep_lbc = np.ones((layers, len(piece_bt), width), np.float32)
                relay = Relay(states[index], states[index + len(groups)])
                # Contiguous, since a group of several rows is never cut.
                own_bt = losses_bt[rows, start : start + _LARGEST_PIECE]
                lane.forward(piece_bt, keep_lbc, own_bt, remember=False, relay=relay)

        with _releasing(states):
            self._share(score, range(len(starts) * len(groups)))
        parts = zip(*states[-len(groups) :], strict=True)
        return losses_bt, [
            torch.from_numpy(np.concatenate([each.result() for each in part])) for part in parts
        ]

    def differentiate(self, batch_bt: Bytes, keep_lbc: Floats, gradient: Tensor) -> Tensor:
        pieces, losses_bt = _cut(batch_bt)
        wave = min(len(pieces), 4 * len(self._lanes))  # Bounds the gradients that are held at once.
        while len(self._piece_gradients) < wave:
            vector = torch.empty_like(gradient)
            views = {name: view.numpy() for name, view in flat.split(vector, self.model).items()}
            self._piece_gradients.append((vector.numpy(), views))

        def work(lane: Lane, index: int) -> None:
            rows = pieces[index]
            piece = np.ascontiguousarray(batch_bt[rows]), np.ascontiguousarray(keep_lbc[:, rows])
            lane.forward(*piece, losses_bt[rows], remember=True)
            lane.backward(*piece, self._piece_gradients[index % wave][1])

        def add(indices: range, lane: Lane, start: int) -> None:
            part = slice(start, start + _SUMMED_AT_ONCE)
            total = gradient.numpy()[part]
            for index in indices:
                np.add(total if index else 0, self._piece_gradients[index % wave][0][part], out=total)

        for name, rounded in self._rounded.items():
            rounded.copy_(torch.from_numpy(self._weights[name]))
        for first in range(0, len(pieces), wave):
            indices = range(first, min(first + wave, len(pieces)))
            self._share(work, indices)
            self._share(partial(add, indices), range(0, len(gradient), _SUMMED_AT_ONCE))
        return torch.from_numpy(losses_bt).mean(1)

    def share_out(self, work: Callable[[Sequence[str]], None], names: Sequence[str]) -> None:
        self._share(lambda lane, index: work([names[index]]), range(len(names)), self._updating_threads)

    def transform(self, function: Callable[[Any], Any], matrices: Sequence[Tensor]) -> list[Tensor]:
        if self._rounded and self.model.architecture.width >= _BF16_TRANSFORMS_FROM_WIDTH:
            return [function(matrix.bfloat16()) for matrix in matrices]
        return [torch.from_numpy(function(matrix.numpy())) for matrix in matrices]

    def _share(self, work: Callable[[Lane, int], None], indices: range, threads: int | None = None) -> None:
        waiting, lanes = list(reversed(indices)), self._lanes[: len(indices)][:threads]

        def drain(lane: Lane) -> None:
            with np.errstate(all="ignore"):  # Divergence is reported once, by whoever reads the loss.
                while True:
                    try:
                        index = waiting.pop()
                    except IndexError:
                        return
                    work(lane, index)

        wait(self._helpers)  # After Ctrl-C or a fault, some may still be using their lanes.
        try:
            self._helpers = [self._pool.submit(drain, lane) for lane in lanes[1:]]
            drain(self._lanes[0])
        finally:
            waiting.clear()
        for helper in self._helpers:
            helper.result()


@contextmanager
def _releasing(states: list[list[Future[Floats]]]) -> Iterator[None]:
    """After Ctrl-C or a fault, no thread may go on waiting for a state that will never come."""
    try:
        yield
    except BaseException:
        for future in (future for state in states for future in state):
            future.cancel()
        raise


def _cut(batch_bt: Bytes) -> tuple[list[slice], Floats]:
    """The rows of each piece, and room for the losses."""
    sequences, length = batch_bt.shape[0], batch_bt.shape[1] - 1
    positions = min(max(sequences * length // _PIECES, _SMALLEST_PIECE), _LARGEST_PIECE)
    rows = max(1, positions // length)
    pieces = [slice(start, start + rows) for start in range(0, sequences, rows)]
    return pieces, np.empty((sequences, length), np.float32)
