"""Causal softmax attention with rotary positions: the baseline, which the `architecture` gate rejects.

The axis h runs over heads, and d over a head's channels.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from dogma_model.stack import Mixer, Stack, normalize, project

_SMALLEST_HEAD = 32
_LONGEST_WAVE = 10_000


class Attention(Mixer):
    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.heads = max(n for n in range(1, max(1, width // _SMALLEST_HEAD) + 1) if width % n == 0)
        self.mix_in = nn.Parameter(torch.empty(3 * width, width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.mix_in.normal_(0, self.width**-0.5, generator=generator)

    def forward(self, local_btc: Tensor) -> Tensor:
        return _joined(scaled_dot_product_attention(*self._heads(local_btc, 0), is_causal=True))

    def reference(self, local_btc: Tensor) -> Tensor:
        query_bhtd, key_bhtd, value_bhtd = self._heads(local_btc, 0)
        scores_bhtt = query_bhtd @ key_bhtd.mT / math.sqrt(key_bhtd.shape[-1])
        future = torch.ones_like(scores_bhtt, dtype=torch.bool).triu(1)
        return _joined(scores_bhtt.masked_fill(future, -math.inf).softmax(-1) @ value_bhtd)

    def initial_state(self, sequences: int) -> Tensor:
        """Every key and value so far: unlike the other families' state, it grows."""
        return self.mix_in.new_zeros(sequences, self.heads, 0, 2 * self.width // self.heads)

    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        mixed_btc, state = self.resume(local_bc[:, None], state)
        return mixed_btc[:, 0], state

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        length, known = local_btc.shape[1], state.shape[2]
        query_bhtd, key_bhtd, value_bhtd = self._heads(local_btc, known)
        state = torch.cat([state, torch.cat([key_bhtd, value_bhtd], 3)], 2)
        key_bhtd, value_bhtd = state.chunk(2, 3)
        past = state.new_ones(length, known + length, dtype=torch.bool).tril(known) if length > 1 else None
        return _joined(scaled_dot_product_attention(query_bhtd, key_bhtd, value_bhtd, past)), state

    def flops_per_byte(self, length: int) -> float:
        """Scores and their weighted sum, over the past alone: the masked half is not charged."""
        return 4 * self.width * (length + 1) / 2

    def _heads(self, local_btc: Tensor, start: int) -> tuple[Tensor, Tensor, Tensor]:
        parts = project(local_btc, self.mix_in).view(*local_btc.shape[:2], 3, self.heads, -1)
        query_bhtd, key_bhtd, value_bhtd = parts.permute(2, 0, 3, 1, 4).unbind()
        return _positioned(query_bhtd, start), _positioned(key_bhtd, start), value_bhtd


def _positioned(vectors_bhtd: Tensor, start: int) -> Tensor:
    """Normalized first, which keeps attention stable at the learning rates that suit the other families."""
    length, size = vectors_bhtd.shape[2:]
    pairs, device, dtype = size // 2, vectors_bhtd.device, vectors_bhtd.dtype
    speeds = _LONGEST_WAVE ** -(torch.arange(pairs, device=device, dtype=dtype) / pairs)
    angles = torch.arange(start, start + length, device=device)[:, None] * speeds
    x, y, odd = torch.split(normalize(vectors_bhtd), [pairs, pairs, size % 2], -1)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([x * cos - y * sin, x * sin + y * cos, odd], -1)


def _joined(heads_bhtd: Tensor) -> Tensor:
    return heads_bhtd.transpose(1, 2).flatten(2)


class Transformer(Stack):
    mixer_kind, state_grows = Attention, True
