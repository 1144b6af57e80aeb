"""What the trainer, the evaluator and sampling need of any family of models.

Tensor names end in their axes: b for sequences, t for positions, c for channels, v for byte values,
l for layers.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from dogma_protocol.bases import BOUNDARY as BOUNDARY
from dogma_protocol.builtin import Architecture

BYTE_VALUES = 256

State = list[Tensor]  # The first axis of each runs over sequences.


class SequenceModel(nn.Module, ABC):
    """Predicts each next byte. The constructor only allocates: weights are initialized or loaded."""

    state_grows = False  # A hint for speed. The audit measures it.

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    @abstractmethod
    def initialize(self, generator: torch.Generator) -> None: ...

    @abstractmethod
    def hidden(self, tokens_bt: Tensor, keep_lbc: Tensor | None = None) -> Tensor:
        """The last layer's output for whole sequences. `keep_lbc` is dropout's mask, already scaled."""

    @abstractmethod
    def logits(self, hidden: Tensor) -> Tensor: ...

    def forward(self, tokens_bt: Tensor, keep_lbc: Tensor | None = None) -> Tensor:
        return self.logits(self.hidden(tokens_bt, keep_lbc))

    @abstractmethod
    def initial_state(self, sequences: int) -> State:
        """All zeros."""

    @abstractmethod
    def step(self, tokens_b: Tensor, state: State) -> tuple[Tensor, State]:
        """The logits after one more byte, and the state that goes with them."""

    @abstractmethod
    def resume(self, tokens_bt: Tensor, state: State, keep_lbc: Tensor | None = None) -> tuple[Tensor, State]:
        """`hidden` for the next stretch of each sequence, and the state after it."""

    def features(self, tokens_bt: Tensor, state: State, hidden_btc: Tensor) -> Tensor:
        """What an embedding is the mean of, for a stretch that went on from `state` and gave `hidden_btc`."""
        return hidden_btc

    @property
    def feature_count(self) -> int:
        return self.architecture.width

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def hidden_matrices(self) -> list[str]:
        """The parameters that map activations to activations, which an optimizer may treat as matrices."""
        return []

    @abstractmethod
    def training_flops_per_byte(self, length: int) -> int:
        """In sequences of `length`: products with weights, and sequence mixing, once forward and twice back."""
