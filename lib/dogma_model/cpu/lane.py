"""One thread's pass over a few sequences, small enough to stay in its core's cache."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dogma_model.backend import Bytes, Floats
from dogma_model.cpu import kernels
from dogma_model.cpu.products import Bf16Products, Products
from dogma_model.stack import EXPANSION, NORM_EPSILON, TAPS
from dogma_model.turning_recurrence import rotation
from dogma_protocol.builtin import Architecture

Weights = Mapping[str, Floats]
_CACHE_LINE = 64


class Relay(NamedTuple):
    """The model's state before and after a stretch, part by part, so that the next can start while this one runs."""

    before: Sequence[Future[Floats]]
    after: Sequence[Future[Floats]]

    def convolve_start(self, depth: int, normal: Floats, taps: Floats, local: Floats) -> None:
        """Puts right the first positions of `local`, whose taps reach into the stretch before."""
        recent = self.before[2 * depth].result()
        self.after[2 * depth].set_result(np.concatenate([recent, normal[:, -TAPS:]], 1)[:, -TAPS:])
        joined = np.ascontiguousarray(np.concatenate([recent, normal[:, :TAPS]], 1))
        kernels.convolve(joined, taps, whole := np.empty_like(joined))
        local[:, :TAPS] = whole[:, TAPS:]


class Scan(NamedTuple):
    """All that the recurrences differ in."""

    forward: Callable[..., None]
    backward: Callable[..., None]
    vectors: Sequence[str]  # The mixer's parameters that the kernels take.
    constants: Sequence[Floats]

    def of(self, table: Weights, layer: str) -> list[Floats]:
        return [table[f"{layer}mixer.{name}"] for name in self.vectors]


def _scan_for(architecture: Architecture) -> Scan:
    if architecture.family == "gated-recurrence":
        return Scan(kernels.scan, kernels.scan_backward, ["gate_bias"], [])
    turn = np.stack(rotation(architecture.width // 2, 1, torch.device("cpu"), torch.float32))
    return Scan(kernels.turning_scan, kernels.turning_scan_backward, ["gate_bias", "gain"], [turn])


class Lane:
    """Mirrors either recurrence, with its gradient written out. Buffers are reused between calls."""

    def __init__(self, architecture: Architecture, weights: Weights, rounded: Mapping[str, Tensor]) -> None:
        """If there are `rounded` weights, training multiplies by those. Scoring never does."""
        self._width, self._layers = architecture.width, architecture.layers
        self._weights, self._exact = weights, Products(weights)
        self._training = Bf16Products(rounded) if rounded else self._exact
        self._architecture = architecture
        self._memory: dict[str, Floats] = {}
        self._views: dict[str, Floats] = {}
        self._sequences = self._length = 0

    def forward(
        self,
        batch_bt: Bytes,
        keep_lbc: Floats,
        losses_bt: Floats,
        *,
        remember: bool,
        relay: Relay | None = None,
    ) -> None:
        """Unless asked to remember for `backward`, all layers share one set of buffers."""
        if (self._sequences, self._length) != losses_bt.shape:
            self._sequences, self._length = losses_bt.shape
            self._views.clear()
        weights, width, by_sequence = self._weights, self._width, self._by_sequence
        stream, update = self._buffer("stream", width), self._buffer("update", width)
        products = self._training if remember else self._exact

        def product(given: Floats, weight: str, name: str) -> Floats:
            output = self._buffer(name, len(weights[weight]))
            products.forward(weight, given, output)
            return output

        stream.fill(0)
        weights["embedding"].take(batch_bt[:, :-1].ravel(), axis=0, out=update, mode="clip")
        for depth in range(self._layers):
            layer = f"layers.{depth}."
            saved = layer if remember else ""
            normal = self._normalize(stream, update, saved + "mix")
            local = self._buffer(saved + "local", width)
            kernels.convolve(by_sequence(normal), weights[layer + "taps"], by_sequence(local))
            if relay:
                relay.convolve_start(depth, by_sequence(normal), weights[layer + "taps"], by_sequence(local))
            projected = product(local, layer + "mixer.mix_in", saved + "projected")
            mixed = self._buffer(saved + "mixed", width)
            self._mix(depth, saved, by_sequence(projected), keep_lbc[depth], by_sequence(mixed), relay)
            product(mixed, layer + "mix_out", "update")
            normal = self._normalize(stream, update, saved + "feed")
            active = product(normal, layer + "feed_in", saved + "active")
            kernels.squared_relu(active.ravel())
            product(active, layer + "feed_out", "update")
        normal = self._normalize(stream, update, "head")
        logits = product(normal, "head", "logits")
        kernels.cross_entropy(by_sequence(logits), batch_bt, losses_bt)

    def backward(self, batch_bt: Bytes, keep_lbc: Floats, gradients: Weights) -> None:
        weights, saved, by_sequence = self._weights, self._views, self._by_sequence
        d_stream, d_narrow = saved["stream"], saved["update"]
        d_wide = self._buffer("d_wide", EXPANSION * self._width)
        d_stream.fill(0)

        def through(name: str, d_output: Floats, given: Floats, d_given: Floats) -> Floats:
            self._training.backward(name, d_output, given, d_given, gradients[name])
            return d_given

        def through_norm(name: str, d_normal: Floats) -> None:
            kernels.normalize_backward(d_normal, saved[name], saved[name + ".scales"].ravel(), d_stream)

        through_norm("head", through("head", saved["logits"], saved["head"], d_narrow))
        for depth in reversed(range(self._layers)):
            layer = f"layers.{depth}."
            active, projected = saved[layer + "active"], saved[layer + "projected"]
            through(layer + "feed_out", d_stream, active, d_wide)
            kernels.squared_relu_backward(d_wide.ravel(), active.ravel())
            through_norm(layer + "feed", through(layer + "feed_in", d_wide, saved[layer + "feed"], d_narrow))
            self._scan.backward(
                by_sequence(through(layer + "mix_out", d_stream, saved[layer + "mixed"], d_narrow)),
                by_sequence(projected),
                *self._scan.of(weights, layer),
                *self._scan.constants,
                keep_lbc[depth],
                by_sequence(saved[layer + "hidden"]),
                *self._scan.of(gradients, layer),
            )
            local = saved[layer + "local"]
            kernels.convolve_backward(
                by_sequence(through(layer + "mixer.mix_in", projected, local, local)),
                by_sequence(saved[layer + "mix"]),
                weights[layer + "taps"],
                by_sequence(d_narrow),
                gradients[layer + "taps"],
            )
            through_norm(layer + "mix", d_narrow)
        kernels.embedding_backward(by_sequence(d_stream), batch_bt, gradients["embedding"])

    def _mix(
        self, depth: int, saved: str, projected: Floats, keep: Floats, mixed: Floats, relay: Relay | None
    ) -> None:
        hidden = self._by_sequence(self._buffer(saved + "hidden", self._width, extra_positions=1))
        hidden[:, 0] = relay.before[2 * depth + 1].result() if relay else 0
        vectors = self._scan.of(self._weights, f"layers.{depth}.")
        self._scan.forward(projected, *vectors, *self._scan.constants, keep, hidden, mixed)
        if relay:
            relay.after[2 * depth + 1].set_result(hidden[:, -1].copy())

    @cached_property
    def _scan(self) -> Scan:
        return _scan_for(self._architecture)

    def _normalize(self, stream: Floats, update: Floats, name: str) -> Floats:
        normal, scales = self._buffer(name, self._width), self._buffer(name + ".scales", 1)
        kernels.add_and_normalize(stream, update, NORM_EPSILON, normal, scales.ravel())
        return normal

    def _by_sequence(self, buffer: Floats) -> Floats:
        return buffer.reshape(self._sequences, -1, buffer.shape[1])

    def _buffer(self, name: str, channels: int, extra_positions: int = 0) -> Floats:
        if name not in self._views:
            shape = (self._sequences * (self._length + extra_positions), channels)
            size = math.prod(shape)
            if name not in self._memory or len(self._memory[name]) < size:
                memory = np.empty(size + _CACHE_LINE, np.float32)
                self._memory[name] = memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :][:size]
            self._views[name] = self._memory[name][:size].reshape(shape)
        return self._views[name]
