"""Reads with a long convolution as the recurrence that it also is. Training stays with torch, and its transforms."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dogma_model.backend import Backend, Bytes, Floats
from dogma_model.base import State
from dogma_model.cpu import kernels
from dogma_model.cpu.backend import FusedBackend
from dogma_model.cpu.lane import Lane, Relay, Weights
from dogma_model.long_convolution import GatedConvolution, LongConvolution
from dogma_protocol.builtin import Architecture


class ConvolutionBackend(Backend):
    """For weights that no longer change."""

    def __init__(self, model: LongConvolution, threads: int) -> None:
        super().__init__(model)
        modes = [_modes(each) for each in model.modules() if isinstance(each, GatedConvolution)]
        self._fused = FusedBackend(model, threads, partial(_Lane, modes=modes))
        self.positions = self._fused.positions

    def resume(self, batch_bt: Bytes, state: State) -> tuple[Floats, State]:
        return self._fused.resume(batch_bt, state)


class _Lane(Lane):
    def __init__(
        self, architecture: Architecture, weights: Weights, rounded: Mapping[str, Tensor], modes: list[Floats]
    ) -> None:
        super().__init__(architecture, weights, rounded)
        self._modes = modes

    def _mix(
        self, depth: int, saved: str, projected: Floats, keep: Floats, mixed: Floats, relay: Relay | None
    ) -> None:
        assert relay
        state_bmpc = relay.before[2 * depth + 1].result().transpose(0, 2, 3, 1).copy()
        state = state_bmpc.reshape(len(state_bmpc), -1, self._width)
        kernels.oscillate(
            projected, self._modes[depth], self._weights[f"layers.{depth}.mixer.skip"], state, mixed
        )
        relay.after[2 * depth + 1].set_result(state_bmpc.transpose(0, 3, 1, 2))


@torch.no_grad()
def _modes(mixer: GatedConvolution) -> Floats:
    exponent_cm, residue_cm = mixer.modes()
    factor_cm = exponent_cm.exp()
    parts = torch.stack([factor_cm.real, factor_cm.imag, residue_cm.real, residue_cm.imag])
    return np.ascontiguousarray(parts.permute(2, 0, 1).numpy())
