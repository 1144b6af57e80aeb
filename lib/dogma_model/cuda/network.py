"""Any `Stack` on the Triton kernels. The recurrent state stays in float32, as does the stream of a score."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import embedding, linear

from dogma_model.backend import Network
from dogma_model.base import BYTE_VALUES, State
from dogma_model.cuda import fused
from dogma_model.gated_recurrence import GatedScan
from dogma_model.stack import TAPS, Layer, Mixer, Stack, dropped
from dogma_model.turning_recurrence import TurningScan


class FusedNetwork(Network):
    """Mirrors `Stack`. The recurrences have a kernel; any other mixer runs through torch."""

    model: Stack
    _compiled: Callable[[Mixer, Tensor, Tensor], Tensor] | None = None  # `mixed_by_torch`, for training.

    def forward(
        self, tokens_bt: Tensor, keep_lbc: Tensor | None, state: State | None
    ) -> tuple[Tensor, State]:
        hidden_btc, after = self.hidden(tokens_bt, keep_lbc, state)
        if hidden_btc.dtype != torch.float16:
            return self.model.logits(hidden_btc), after
        with torch.autocast(hidden_btc.device.type, enabled=False):  # A score needs its logits' last bits.
            return self.model.logits(hidden_btc.float()), after

    def hidden(self, tokens_bt: Tensor, keep_lbc: Tensor | None, state: State | None) -> tuple[Tensor, State]:
        model, kind, after = self.model, tokens_bt.device.type, State()
        precision = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        if precision == torch.bfloat16:  # As a product, whose gradient needs no sort and no atomics.
            chosen_btv = tokens_bt[..., None] == torch.arange(BYTE_VALUES, device=tokens_bt.device)
            stream = chosen_btv.to(precision) @ model.embedding
        else:
            stream = embedding(tokens_bt, model.embedding)
        update = torch.zeros_like(stream, dtype=precision)
        if keep_lbc is None:
            keep_lbc = torch.ones(len(model.stack), len(stream), stream.shape[2], device=stream.device)
        for depth, layer in enumerate(model.stack):
            own = (None, None) if state is None else state[2 * depth : 2 * depth + 2]
            stream, update, *following = layer.through(self._layer, stream, update, keep_lbc[depth], *own)
            after += [part for part in following if part is not None]
        return fused.add_and_normalize(stream, update)[1], after

    def compile_mixers(self, wanted: bool) -> bool:
        self._compiled = torch.compile(mixed_by_torch, dynamic=False) if wanted else None
        return wanted

    def _layer(
        self,
        layer: Layer,
        stream: Tensor,
        update: Tensor,
        keep_bc: Tensor,
        recent: Tensor | None,
        memory: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        """The last update is left for the next layer's norm to add."""
        stream, normal = fused.add_and_normalize(stream, update)
        if recent is None:
            local = fused.convolve(normal, layer.taps)
        else:
            padded = torch.cat([recent[:, 1:].to(normal.dtype), normal], 1)
            local, recent = fused.convolve(padded, layer.taps)[:, TAPS - 1 :], padded[:, -TAPS:].float()
        mixed, memory = self._mixed(layer.mixer, local, keep_bc, memory)
        stream, normal = fused.add_and_normalize(stream, linear(mixed, layer.mix_out))
        return stream, fused.feed_forward(normal, layer.feed_in, layer.feed_out), recent, memory

    def _mixed(
        self, mixer: Mixer, local: Tensor, keep_bc: Tensor, memory: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        if type(mixer) is TurningScan:  # Not isinstance: a subclass may compute something else.
            vectors = torch.cat([mixer.gate_bias, mixer.gain])
            return fused.gated_scan(linear(local, mixer.mix_in), vectors, keep_bc, memory)
        if type(mixer) is GatedScan:
            return fused.gated_scan(linear(local, mixer.mix_in), mixer.gate_bias, keep_bc, memory)
        if memory is not None:
            mixed, memory = mixer.resume(local.float(), memory)
            return dropped(mixed, keep_bc), memory
        if self._compiled and torch.is_grad_enabled():
            return self._compiled(mixer, local, keep_bc), None
        return mixed_by_torch(mixer, local, keep_bc), None


def mixed_by_torch(mixer: Mixer, local_btc: Tensor, keep_bc: Tensor) -> Tensor:
    return dropped(mixer.forward(local_btc.float()), keep_bc).to(local_btc.dtype)
