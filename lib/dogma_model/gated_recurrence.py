"""The gated linear recurrence, in plain torch: the definition that every fast path is checked against."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, silu

from dogma_model.scan import scan, scan_from
from dogma_model.stack import Mixer, Stack

_LONGEST_INITIAL_MEMORY = 64


def gates(projected: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The recurrence's decay and drive, and what its state is multiplied by on the way out."""
    # Under autocast the product is bf16, which cannot tell a decay of 0.999 from 1.
    gate, value, release = projected.to(bias.dtype).chunk(3, -1)
    decay = torch.sigmoid(gate + bias)
    return decay, (1 - decay) * value, silu(release)


class GatedScan(Mixer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.mix_in = nn.Parameter(torch.empty(3 * width, width))
        self.gate_bias = nn.Parameter(torch.empty(width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.mix_in.normal_(0, self.width**-0.5, generator=generator)
        # Most channels start out forgetful, and a few remember for a long time.
        spread = torch.linspace(0, 1, self.width) ** 2
        self.gate_bias.copy_(spread * (math.log(_LONGEST_INITIAL_MEMORY) + 2) - 2)

    def forward(self, local_btc: Tensor) -> Tensor:
        decay_btc, drive_btc, release_btc = gates(linear(local_btc, self.mix_in), self.gate_bias)
        return scan(decay_btc, drive_btc) * release_btc

    def reference(self, local_btc: Tensor) -> Tensor:
        return self.forward(local_btc)  # It is plain already. The fast paths are in `cpu` and `cuda`.

    def initial_state(self, sequences: int) -> Tensor:
        return self.gate_bias.new_zeros(sequences, self.width)

    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        decay_bc, drive_bc, release_bc = gates(linear(local_bc, self.mix_in), self.gate_bias)
        state = torch.addcmul(drive_bc, decay_bc, state)
        return state * release_bc, state

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        decay_btc, drive_btc, release_btc = gates(linear(local_btc, self.mix_in), self.gate_bias)
        hidden_btc = scan_from(state, decay_btc, drive_btc)
        return hidden_btc * release_btc, hidden_btc[:, -1]

    def flops_per_byte(self, length: int) -> float:
        return 6 * self.width


class GatedRecurrence(Stack):
    mixer_kind = GatedScan
