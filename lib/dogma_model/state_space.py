"""A selective state-space model in the style of Mamba (Gu and Dao, 2023).

The input decides how far each channel moves in time, what is written to its state and what is read.
The axis n runs over a channel's state.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

from dogma_model.scan import parallel_scan, scan_from
from dogma_model.stack import Mixer, Stack, project

STATES = 4
_LONGEST_INITIAL_MEMORY = 256


class SelectiveScan(Mixer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.mix_in = nn.Parameter(torch.empty(3 * width + 2 * STATES, width))
        self.pace_bias = nn.Parameter(torch.empty(width))
        self.log_rate = nn.Parameter(torch.empty(STATES, width))
        self.skip = nn.Parameter(torch.empty(width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.mix_in.normal_(0, self.width**-0.5, generator=generator)
        self.pace_bias.copy_(torch.linspace(0, -math.log(_LONGEST_INITIAL_MEMORY), self.width))
        self.log_rate.copy_(torch.arange(1, STATES + 1).log()[:, None])
        self.skip.fill_(1)

    def forward(self, local_btc: Tensor) -> Tensor:
        value, gate, pace, write, read = self._select(local_btc)
        decay_btnc, drive_btnc = self._discretize(value, pace, write)
        hidden_btnc = parallel_scan(decay_btnc.flatten(2), drive_btnc.flatten(2)).view_as(drive_btnc)
        return self._release(hidden_btnc, read, value, gate)

    def reference(self, local_btc: Tensor) -> Tensor:
        outputs = []
        hidden = [torch.zeros_like(local_btc[:, 0])] * STATES
        for local_bc in local_btc.unbind(1):
            value_bc, gate_bc, pace_bc, write_bn, read_bn = self._select(local_bc)
            output_bc = self.skip * value_bc
            for n in range(STATES):
                decay_bc = torch.exp(-pace_bc * self.log_rate[n].exp())
                hidden[n] = decay_bc * hidden[n] + pace_bc * write_bn[:, n, None] * value_bc
                output_bc = output_bc + read_bn[:, n, None] * hidden[n]
            outputs.append(output_bc * gate_bc)
        return torch.stack(outputs, 1)

    def initial_state(self, sequences: int) -> Tensor:
        return self.skip.new_zeros(sequences, STATES, self.width)

    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        value, gate, pace, write, read = self._select(local_bc)
        decay_bnc, drive_bnc = self._discretize(value, pace, write)
        state = torch.addcmul(drive_bnc, decay_bnc, state)
        return self._release(state, read, value, gate), state

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        value, gate, pace, write, read = self._select(local_btc)
        hidden_btnc = scan_from(state, *self._discretize(value, pace, write))
        return self._release(hidden_btnc, read, value, gate), hidden_btnc[:, -1]

    def flops_per_byte(self, length: int) -> float:
        """Two each to discretize, advance and read a state, and five for what a channel's states share."""
        return self.width * (6 * STATES + 5)

    def _select(self, local: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        sizes = [self.width] * 3 + [STATES] * 2
        value, gate, pace, write, read = torch.split(project(local, self.mix_in), sizes, -1)
        return silu(value), silu(gate), softplus(pace + self.pace_bias), write, read

    def _discretize(self, value: Tensor, pace: Tensor, write: Tensor) -> tuple[Tensor, Tensor]:
        decay = torch.exp(pace[..., None, :] * -self.log_rate.exp())
        return decay, write[..., None] * (pace * value)[..., None, :]

    def _release(self, hidden: Tensor, read: Tensor, value: Tensor, gate: Tensor) -> Tensor:
        return torch.addcmul((hidden * read[..., None]).sum(-2), self.skip, value) * gate


class SelectiveStateSpace(Stack):
    mixer_kind = SelectiveScan
