"""A gated recurrence whose state turns, in plain torch: the definition that every fast path is checked against.

Channel c and channel c + width / 2 are a pair: a point in the plane, which turns by a fixed angle at each byte.
A state that only decays cannot count. One that turns by a third adds up the evidence for each reading frame.
The axis p runs over pairs.
"""

import math
from functools import cache
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, silu

from dogma_model.base import State
from dogma_model.scan import parallel_scan, scan_from
from dogma_model.stack import Mixer, Stack, project

PERIOD = 12  # Angles are counted in twelfths of a turn.
_BY_CODON = 4
_TURNS = (0, 1, _BY_CODON)  # Of the pairs, over and over. Checkpoints depend on it.
# From short trials on Leptospira, macaque DNA and English. Longer memories or a larger gain cost English.
_LONGEST_INITIAL_MEMORY, _INITIAL_GAIN = 8, 0.3
_INITIAL_GATE_NOISE = 0.3  # A gate that starts out random weights the evidence at random.
_INITIAL_MEMORIES_OF_FRAME = 2, 64


@cache
@torch.inference_mode(False)
def turns(pairs: int, device: torch.device) -> Tensor:
    return torch.tensor((_TURNS * pairs)[:pairs], dtype=torch.float32, device=device)


@cache
@torch.inference_mode(False)
def rotation(pairs: int, times: int, device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The cosine and sine of each pair's angle after so many bytes."""
    angles_p = (turns(pairs, torch.device("cpu")).double() * times % PERIOD) * (2 * math.pi / PERIOD)
    return angles_p.cos().to(device, dtype), angles_p.sin().to(device, dtype)


def turned(state_bc: Tensor, times: int = 1) -> Tensor:
    x_bp, y_bp = state_bc.chunk(2, -1)
    cos, sin = rotation(x_bp.shape[-1], times % PERIOD, state_bc.device, state_bc.dtype)
    return torch.cat([(cos * x_bp).addcmul(sin, y_bp, value=-1), (sin * x_bp).addcmul(cos, y_bp)], -1)


def gates(projected: Tensor, bias: Tensor, gain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair's decay, each channel's value, and what its state is multiplied by on the way out."""
    gate, value, release = torch.split(projected, [len(bias), len(gain), len(gain)], -1)
    return torch.sigmoid(gate + bias), value, silu(release) * gain


def stepped(projected_bc: Tensor, bias: Tensor, gain: Tensor, state_bc: Tensor) -> tuple[Tensor, Tensor]:
    decay_bp, value_bc, release_bc = gates(projected_bc, bias, gain)
    state_bc = torch.lerp(value_bc, turned(state_bc), torch.cat([decay_bp, decay_bp], -1))
    return state_bc * release_bc, state_bc


def reference(projected_btc: Tensor, bias: Tensor, gain: Tensor, state_bc: Tensor) -> tuple[Tensor, Tensor]:
    outputs = []
    for projected_bc in projected_btc.unbind(1):
        output_bc, state_bc = stepped(projected_bc, bias, gain, state_bc)
        outputs.append(output_bc)
    return torch.stack(outputs, 1), state_bc


class TurningScan(Mixer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.pairs = width // 2
        self.mix_in = nn.Parameter(torch.empty(self.pairs + 2 * width, width))
        self.gate_bias = nn.Parameter(torch.empty(self.pairs))
        self.gain = nn.Parameter(torch.empty(width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.mix_in.normal_(0, self.width**-0.5, generator=generator)
        self.mix_in[: self.pairs] *= _INITIAL_GATE_NOISE
        # Most pairs start out forgetful. A reading frame shows only over dozens of codons.
        spread, counts = torch.linspace(0, 1, self.pairs), turns(self.pairs, self.gain.device) == _BY_CODON
        shortest, longest = map(math.log, _INITIAL_MEMORIES_OF_FRAME)
        forgetful = spread**2 * (math.log(_LONGEST_INITIAL_MEMORY) + 2) - 2
        self.gate_bias.copy_(torch.where(counts, shortest + spread * (longest - shortest), forgetful))
        # Turning cancels what is constant, and a long mean of the rest is small. This makes up for that.
        self.gain.copy_(torch.where(counts, (1 + 2 * self.gate_bias.exp()).sqrt(), 1).repeat(2))
        self.gain.mul_(_INITIAL_GAIN)

    def forward(self, local_btc: Tensor) -> Tensor:
        decay_btp, drive_btp, release_btc = self._as_complex(local_btc)
        return _as_channels(parallel_scan(decay_btp, drive_btp)) * release_btc

    def reference(self, local_btc: Tensor) -> Tensor:
        start_bc = self.initial_state(len(local_btc))
        return reference(project(local_btc, self.mix_in), self.gate_bias, self.gain, start_bc)[0]

    def initial_state(self, sequences: int) -> Tensor:
        return self.gain.new_zeros(sequences, self.width)

    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return stepped(project(local_bc, self.mix_in), self.gate_bias, self.gain, state)

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        states_btc, release_btc = self.states(local_btc, state)
        return states_btc * release_btc, states_btc[:, -1]

    def states(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The state after each byte of a stretch, and its release."""
        decay_btp, drive_btp, release_btc = self._as_complex(local_btc)
        return _as_channels(scan_from(torch.complex(*state.chunk(2, -1)), decay_btp, drive_btp)), release_btc

    def flops_per_byte(self, length: int) -> float:
        """The gated recurrence's six, three to turn, and the gain."""
        return 10 * self.width

    def _as_complex(self, local_btc: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """As complex numbers, pairs follow the plain recurrence. Gives its decay and drive, and the release."""
        decay_btp, value_btc, release_btc = gates(project(local_btc, self.mix_in), self.gate_bias, self.gain)
        turn_p = torch.complex(*rotation(self.pairs, 1, decay_btp.device, decay_btp.dtype))
        return decay_btp * turn_p, (1 - decay_btp) * torch.complex(*value_btc.chunk(2, -1)), release_btc


def _as_channels(points_btp: Tensor) -> Tensor:
    return torch.cat([points_btp.real, points_btp.imag], -1)


class TurningRecurrence(Stack):
    mixer_kind = TurningScan

    def features(self, tokens_bt: Tensor, state: State, hidden_btc: Tensor) -> Tensor:
        """With the first layer's state, which still holds how far back each base lies. A motif needs that."""
        first = self.stack[0]
        local_btc, _ = first.local(embedding(tokens_bt, self.embedding), state[0])
        return torch.cat([hidden_btc, cast(TurningScan, first.mixer).states(local_btc, state[1])[0]], -1)

    @property
    def feature_count(self) -> int:
        return 2 * self.architecture.width
