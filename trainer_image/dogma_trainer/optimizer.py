"""Muon for the hidden matrices and Adam for the rest, under one learning rate.

Muon (Jordan et al., 2024) steps along the momentum with its singular values levelled. torch.optim is
not used: its first optimizer imports the compiler, which takes longer than a small round's training.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dogma_model import flat
from dogma_model.backend import Backend
from dogma_trainer.pace import Pace

_MOMENTUM = 0.9
_SQUARES_DECAY = 0.99
_EPSILON = 1e-10
_LARGEST_GRADIENT_NORM = 1.0
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
# The rest come from a coarse search on DNA and English at width 96. Rates multiply the learning rate.
_WEIGHT_DECAY = 0.05
_MATRIX_RATE = 4
_EMBEDDING_RATE = 4
_HEAD_RATE = 128  # Over the width, since a logit sums that many changes.
_VECTOR_RATE = 6


def level_singular_values(matrix: Any) -> Any:
    """Newton-Schulz iteration, on a tensor or a NumPy array whose matrices have norms of at most 1."""
    tall = matrix.shape[-2] > matrix.shape[-1]
    wide = matrix.mT if tall else matrix
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = wide @ wide.mT
        wide = a * wide + (b * gram + c * (gram @ gram)) @ wide
    return wide.mT if tall else wide


class Vectors(NamedTuple):
    """Each holds one value for every parameter."""

    weights: Tensor
    gradient: Tensor
    average: Tensor


class Optimizer:
    """Whatever changes between steps is a tensor on the model's device, so that a step can be replayed."""

    def __init__(self, backend: Backend, vectors: Vectors, learning_rate: float, pace: Pace) -> None:
        self.learning_rate = learning_rate
        self._backend, self._vectors, self._pace = backend, vectors, pace
        gradient = vectors.gradient
        model = backend.share
        self._shapes = {name: parameter.shape for name, parameter in backend.model.named_parameters()}
        self._weights = {name: parameter.detach() for name, parameter in model.named_parameters()}
        # Largest first, so that threads finish together.
        self._matrices = sorted(model.hidden_matrices(), key=lambda name: -self._shapes[name].numel())
        self._momentum = torch.zeros_like(gradient)
        self._gradients, self._momenta = flat.split(gradient, model), flat.split(self._momentum, model)
        self._squares = {n: torch.zeros_like(w) for n, w in self._weights.items() if n not in self._matrices}
        self._updates, self._rate = gradient.new_zeros((), dtype=torch.int64), gradient.new_zeros(())
        rates = {"embedding": _EMBEDDING_RATE, "head": _HEAD_RATE / model.architecture.width}
        self._others: dict[float, list[str]] = {}
        for name in self._squares:
            self._others.setdefault(rates.get(name, _VECTOR_RATE), []).append(name)
        self._step = backend.repeated(self._update)

    def state(self) -> dict[str, Tensor]:
        """All that descendants inherit. The learning rate is not part of it, so a mutated one holds."""
        squares = {f"squares.{name}": tensor for name, tensor in self._squares.items()}
        return {
            "weights": self._vectors.weights,
            "updates": self._updates,
            "momentum": self._momentum,
        } | squares

    def step(self) -> None:
        """Moves the weights along the gradient, and their average after them."""
        self._step()

    def _update(self) -> None:
        weights, gradient, average = self._vectors
        self._updates += 1
        age = self._updates.float()
        peak = min(self.learning_rate, torch.finfo(self._rate.dtype).max)
        torch.mul(self._pace.rate(age), peak, out=self._rate)
        norm = self._backend.whole_norm(torch.linalg.vector_norm(gradient))
        gradient *= (_LARGEST_GRADIENT_NORM / norm).clamp(max=1)
        self._backend.share_out(self._step_matrices, self._matrices)
        for factor, names in self._others.items():
            self._step_others(names, self._rate * factor)
        average.lerp_(weights, self._pace.averaging(age))

    def _step_matrices(self, names: Sequence[str]) -> None:
        weights, ahead, momenta = _chosen(names, self._weights, self._gradients, self._momenta)
        torch._foreach_lerp_(momenta, ahead, 1 - _MOMENTUM)
        torch._foreach_lerp_(ahead, momenta, _MOMENTUM)
        for matrix, norm in zip(ahead, torch._foreach_norm(ahead), strict=True):
            matrix /= self._backend.whole_norm(norm) + _EPSILON
        directions = self._backend.transform(level_singular_values, ahead)
        torch._foreach_mul_(weights, 1 - self._rate * _WEIGHT_DECAY)
        for name, matrix, direction in zip(names, weights, directions, strict=True):
            outputs, inputs = self._shapes[name]
            matrix.addcmul_(direction, self._rate, value=-_MATRIX_RATE * (outputs / inputs) ** 0.5)

    def _step_others(self, names: Sequence[str], rate: Tensor) -> None:
        """One call to the kernel behind `torch.optim.Adam(fused=True)`."""
        weights, gradients = _chosen(names, self._weights, self._gradients)
        momenta, squares = _chosen(names, self._momenta, self._squares)
        torch._fused_adam_(
            weights,
            gradients,
            momenta,
            squares,
            max_exp_avg_sqs=[],
            state_steps=[self._updates.float()] * len(names),
            lr=rate,
            beta1=_MOMENTUM,
            beta2=_SQUARES_DECAY,
            weight_decay=0.0,
            eps=_EPSILON,
            amsgrad=False,
            maximize=False,
        )


def _chosen(names: Sequence[str], *tables: dict[str, Tensor]) -> list[list[Tensor]]:
    return [[table[name] for name in names] for table in tables]
