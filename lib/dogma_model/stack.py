"""What families share, so that a comparison between them is one between their sequence mixers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear, pad, relu, rms_norm

from dogma_model.base import BYTE_VALUES, SequenceModel, State
from dogma_protocol.builtin import Architecture

TAPS = 4
EXPANSION = 3
NORM_EPSILON = 1e-6

Result = TypeVar("Result")


def normalize(stream: Tensor) -> Tensor:
    return rms_norm(stream, stream.shape[-1:], eps=NORM_EPSILON)


def convolve(normal_btc: Tensor, taps: Tensor) -> Tensor:
    return _convolve_padded(pad(normal_btc, (0, 0, TAPS - 1, 0)), taps)


def _convolve_padded(padded_btc: Tensor, taps: Tensor) -> Tensor:
    length = padded_btc.shape[1] - (TAPS - 1)
    local_btc = padded_btc[:, :length] * taps[0]
    for tap in range(1, TAPS):
        local_btc = torch.addcmul(local_btc, padded_btc[:, tap : tap + length], taps[tap])
    return local_btc


def dropped(mixed_btc: Tensor, keep_bc: Tensor | None) -> Tensor:
    return mixed_btc if keep_bc is None else mixed_btc * keep_bc[:, None]


def feed_forward(normal: Tensor, feed_in: Tensor, feed_out: Tensor) -> Tensor:
    return linear(relu(linear(normal, feed_in)).square(), feed_out)


class Mixer(nn.Module, ABC):
    """Carries information along a sequence. The names of its matrices end in `_in`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    @abstractmethod
    def initialize(self, generator: torch.Generator) -> None: ...

    @abstractmethod
    def forward(self, local_btc: Tensor) -> Tensor:
        """All positions at once."""

    @abstractmethod
    def reference(self, local_btc: Tensor) -> Tensor:
        """The definition, slow and plain, which `forward` and `step` are checked against."""

    @abstractmethod
    def initial_state(self, sequences: int) -> Tensor: ...

    @abstractmethod
    def step(self, local_bc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]: ...

    def resume(self, local_btc: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Many steps. Right for any mixer, but slow: `dogma score` is only as fast as its override."""
        outputs = []
        for local_bc in local_btc.unbind(1):
            output_bc, state = self.step(local_bc, state)
            outputs.append(output_bc)
        return torch.stack(outputs, 1), state

    @abstractmethod
    def flops_per_byte(self, length: int) -> float:
        """Multiplications and additions in `forward`, apart from products with its matrices."""


def project(local: Tensor, matrix: Tensor) -> Tensor:
    """Under autocast the product is bf16, which is too coarse for what a mixer sums over a long sequence."""
    return linear(local, matrix).to(local.dtype)


class Layer(nn.Module):
    """A short causal convolution, a mixer, then a feed-forward network."""

    def __init__(self, mixer: Mixer) -> None:
        super().__init__()
        width = mixer.width
        self.taps = nn.Parameter(torch.empty(TAPS, width))  # The last one sees the current position.
        self.mixer = mixer
        self.mix_out = nn.Parameter(torch.empty(width, width))
        self.feed_in = nn.Parameter(torch.empty(EXPANSION * width, width))
        self.feed_out = nn.Parameter(torch.empty(width, EXPANSION * width))

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.taps.normal_(0, 0.4, generator=generator)
        self.taps[-1] += 0.6
        self.mixer.initialize(generator)
        self.feed_in.normal_(0, self.mixer.width**-0.5, generator=generator)
        # A new layer passes its input on unchanged, so a deeper branch starts where its parent stood.
        self.mix_out.zero_()
        self.feed_out.zero_()

    def forward(self, stream_btc: Tensor, keep_bc: Tensor | None) -> Tensor:
        mixed_btc = self.mixer(convolve(normalize(stream_btc), self.taps))
        return self._update(stream_btc, dropped(mixed_btc, keep_bc))

    def through(self, way: Callable[..., Result], *given: object) -> Result:
        """`way(self, *given)`. A sharded layer's weights are whole only within one of its own methods."""
        return way(self, *given)

    def step(self, stream_bc: Tensor, recent_btc: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        recent_btc = torch.cat([recent_btc[:, 1:], normalize(stream_bc)[:, None]], 1)
        mixed_bc, memory = self.mixer.step((recent_btc * self.taps).sum(1), memory)
        return self._update(stream_bc, mixed_bc), recent_btc, memory

    def resume(
        self, stream_btc: Tensor, recent_btc: Tensor, memory: Tensor, keep_bc: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        local_btc, recent_btc = self.local(stream_btc, recent_btc)
        mixed_btc, memory = self.mixer.resume(local_btc, memory)
        return self._update(stream_btc, dropped(mixed_btc, keep_bc)), recent_btc, memory

    def local(self, stream_btc: Tensor, recent_btc: Tensor) -> tuple[Tensor, Tensor]:
        """What the mixer reads of a stretch, and the positions that the next stretch needs."""
        padded_btc = torch.cat([recent_btc[:, 1:], normalize(stream_btc)], 1)
        return _convolve_padded(padded_btc, self.taps), padded_btc[:, -TAPS:]

    def _update(self, stream: Tensor, mixed: Tensor) -> Tensor:
        stream = stream + linear(mixed, self.mix_out)
        return stream + feed_forward(normalize(stream), self.feed_in, self.feed_out)


class Stack(SequenceModel):
    """An embedding, layers around one kind of mixer, and a head."""

    mixer_kind: ClassVar[type[Mixer]]

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.embedding = nn.Parameter(torch.empty(BYTE_VALUES, architecture.width))
        self.head = nn.Parameter(torch.empty(BYTE_VALUES, architecture.width))
        self.stack = [Layer(self.mixer_kind(architecture.width)) for _ in range(architecture.layers)]
        self.layers = nn.ModuleList(self.stack)

    @torch.no_grad()
    def initialize(self, generator: torch.Generator) -> None:
        self.embedding.normal_(0, 1, generator=generator)
        self.head.zero_()
        for layer in self.stack:
            layer.initialize(generator)

    def hidden(self, tokens_bt: Tensor, keep_lbc: Tensor | None = None) -> Tensor:
        stream_btc = embedding(tokens_bt, self.embedding)
        for depth, layer in enumerate(self.stack):
            stream_btc = layer(stream_btc, None if keep_lbc is None else keep_lbc[depth])
        return normalize(stream_btc)

    def logits(self, hidden: Tensor) -> Tensor:
        return linear(hidden, self.head)

    def initial_state(self, sequences: int) -> State:
        state: State = []
        for layer in self.stack:
            state += [
                layer.taps.new_zeros(sequences, *layer.taps.shape),
                layer.mixer.initial_state(sequences),
            ]
        return state

    def step(self, tokens_b: Tensor, state: State) -> tuple[Tensor, State]:
        hidden_bc, state = self._go_on([layer.step for layer in self.stack], tokens_b, state)
        return self.logits(hidden_bc), state

    def resume(self, tokens_bt: Tensor, state: State, keep_lbc: Tensor | None = None) -> tuple[Tensor, State]:
        layers = [
            partial(layer.resume, keep_bc=None if keep_lbc is None else keep_lbc[depth])
            for depth, layer in enumerate(self.stack)
        ]
        return self._go_on(layers, tokens_bt, state)

    def _go_on(
        self, layers: Sequence[Callable[..., tuple[Tensor, ...]]], tokens: Tensor, state: State
    ) -> tuple[Tensor, State]:
        stream = embedding(tokens, self.embedding)
        following: State = []
        for layer, recent_btc, memory in zip(layers, state[::2], state[1::2], strict=True):
            stream, *layer_state = layer(stream, recent_btc, memory)
            following += layer_state
        return normalize(stream), following

    def hidden_matrices(self) -> list[str]:
        return [name for name, _ in self.named_parameters() if name.endswith(("_in", "_out"))]

    def training_flops_per_byte(self, length: int) -> int:
        weights = [self.head, *map(self.get_parameter, self.hidden_matrices())]
        weights += [layer.taps for layer in self.stack]
        mixing = sum(layer.mixer.flops_per_byte(length) for layer in self.stack)
        return round(3 * (2 * sum(weight.numel() for weight in weights) + mixing))
