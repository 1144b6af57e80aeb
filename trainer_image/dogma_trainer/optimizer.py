"""Muon for the hidden matrices and Adam for the rest, under one learning rate.

Muon (Jordan et al., 2024) steps along the momentum with its singular values levelled. torch.optim is
not used: its first optimizer imports the compiler, which takes longer than a small round's training.
"""

from collections.abc import Callable, Sequence
from functools import partial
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
# A step takes each singular value x to x (c (x² - m)² + d). Each (c, m, d) is the minimax quintic for the range that
# the step before leaves (Amsel et al., 2025), with 3% to spare for rounding. The last is scaled to end around 0.9.
_FIRST_STEP = 14.074, 0.7217, 0.1768
# Two steps take 0.02 and more to between 0.42 and 1.38. Four take 0.003 and more to between 0.68 and 1.12.
_TWO_STEPS = _FIRST_STEP, (0.396, 2.5551, 0.2651)
_FOUR_STEPS = _FIRST_STEP, (0.649, 2.4701, 0.0956), (0.535, 2.509, 0.2056), (0.355, 2.2597, 0.4632)
_ROUGHLY_UP_TO_WIDTH = 192
_SMALLEST_GRAM_NORM = 1e-14  # Far below it, the squares that give that norm underflow.
# The rest come from a coarse search on DNA and English at width 96. Rates multiply the learning rate.
_WEIGHT_DECAY = 0.05
_MATRIX_RATE = 4
_EMBEDDING_RATE = 4
_HEAD_RATE = 128  # Over the width, since a logit sums that many changes.
_VECTOR_RATE = 6


def level_singular_values(matrix: Any, steps: Sequence[tuple[float, float, float]] = _FOUR_STEPS) -> Any:
    """Newton-Schulz iteration, on a NumPy array or a stack of tensors, of any scale."""
    tall = matrix.shape[-2] > matrix.shape[-1]
    for step, (c, m, d) in enumerate(steps):
        gram = matrix.mT @ matrix if tall else matrix @ matrix.mT
        bound = 1  # On the square of the largest singular value.
        if not step:
            bound = _norms(gram, (-2, -1)) + _SMALLEST_GRAM_NORM
            gram /= bound
        _diagonal(gram)[...] -= m
        factor = gram @ gram.mT  # Written so, a square takes BLAS half the work.
        _diagonal(factor)[...] += d / c
        factor *= c / bound**0.5
        matrix = matrix @ factor if tall else factor @ matrix
    return matrix


def level_roughly(matrix: Any) -> Any:
    """For a narrow model, of whose step levelling is a large part. With the long side evened out, two steps do."""
    lengths = _norms(matrix, -1 if matrix.shape[-2] > matrix.shape[-1] else -2)
    return level_singular_values(matrix / (lengths + _EPSILON), _TWO_STEPS)


def _norms(matrix: Any, axes: int | tuple[int, int]) -> Any:
    return (matrix * matrix).sum(axes, keepdims=True) ** 0.5


def _diagonal(square: Any) -> Any:
    """A view that can be written to, as NumPy's own cannot."""
    return square.reshape(*square.shape[:-2], 1, -1)[..., :: square.shape[-1] + 1]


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
        matrices = set(model.hidden_matrices())
        # Slowest first, so that threads finish together.
        self._names = sorted(self._shapes, key=lambda n: (n not in matrices, -self._shapes[n].numel()))
        self._momentum = torch.zeros_like(gradient)
        self._gradients, self._momenta = flat.split(gradient, model), flat.split(self._momentum, model)
        self._squares = {n: torch.zeros_like(w) for n, w in self._weights.items() if n not in matrices}
        self._updates, self._rate = gradient.new_zeros((), dtype=torch.int64), gradient.new_zeros(())
        rates = {"embedding": _EMBEDDING_RATE, "head": _HEAD_RATE / model.architecture.width}
        self._adam_rates = {name: rates.get(name, _VECTOR_RATE) for name in self._squares}
        narrow = model.architecture.width <= _ROUGHLY_UP_TO_WIDTH
        self._level: Callable[[Any], Any] = level_roughly if narrow else level_singular_values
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
        clipping = (_LARGEST_GRADIENT_NORM / norm).clamp(max=1)
        self._backend.share_out(partial(self._step_some, clipping, age), self._names)
        average.lerp_(weights, self._pace.averaging(age))

    def _step_some(self, clipping: Tensor, age: Tensor, names: Sequence[str]) -> None:
        torch._foreach_mul_([self._gradients[name] for name in names], clipping)
        for factor in dict.fromkeys(map(self._adam_rates.get, names)):
            alike = [name for name in names if self._adam_rates.get(name) == factor]
            if factor is None:
                self._step_matrices(alike)
            else:
                self._step_others(alike, self._rate * factor, age)

    def _step_matrices(self, names: Sequence[str]) -> None:
        weights, ahead, momenta = _chosen(names, self._weights, self._gradients, self._momenta)
        torch._foreach_lerp_(momenta, ahead, 1 - _MOMENTUM)
        torch._foreach_lerp_(ahead, momenta, _MOMENTUM)
        directions = self._backend.transform(self._level, ahead)
        torch._foreach_mul_(weights, 1 - self._rate * _WEIGHT_DECAY)
        for name, matrix, direction in zip(names, weights, directions, strict=True):
            outputs, inputs = self._shapes[name]
            matrix.addcmul_(direction, self._rate, value=-_MATRIX_RATE * (outputs / inputs) ** 0.5)

    def _step_others(self, names: Sequence[str], rate: Tensor, age: Tensor) -> None:
        """One call to the kernel behind `torch.optim.Adam(fused=True)`."""
        weights, gradients = _chosen(names, self._weights, self._gradients)
        momenta, squares = _chosen(names, self._momenta, self._squares)
        torch._fused_adam_(
            weights,
            gradients,
            momenta,
            squares,
            max_exp_avg_sqs=[],
            state_steps=[age] * len(names),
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
