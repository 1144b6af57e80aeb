"""A weight matrix applied to activations, and that product's gradients."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from dogma_model.backend import Floats


class Products:
    """In float32, through NumPy's BLAS: on AMD's CPUs, torch's runs at half the speed."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self._weights = weights

    def forward(self, name: str, given: Floats, output: Floats) -> None:
        np.matmul(given, self._weights[name].T, out=output)

    def backward(self, name: str, d_output: Floats, given: Floats, d_given: Floats, d_weight: Floats) -> None:
        """`d_given` may be `given`."""
        np.matmul(d_output.T, given, out=d_weight)
        np.matmul(d_output, self._weights[name], out=d_given)


class Bf16Products:
    """Through oneDNN, with sums in float32, as on a GPU. Each thread needs its own."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        self._weights = weights
        self._buffers: dict[tuple[str, tuple[int, ...]], Tensor] = {}

    def forward(self, name: str, given: Floats, output: Floats) -> None:
        self._multiply(self._rounded(name, given), self._weights[name].T, output)

    def backward(self, name: str, d_output: Floats, given: Floats, d_given: Floats, d_weight: Floats) -> None:
        d_rounded = self._rounded("d_output", d_output)
        self._multiply(d_rounded.T, self._buffer(name, given.shape), d_weight)  # As `forward` left it.
        self._multiply(d_rounded, self._weights[name], d_given)

    def _multiply(self, left: Tensor, right: Tensor, output: Floats) -> None:
        torch.from_numpy(output).copy_(torch.mm(left, right, out=self._buffer("product", output.shape)))

    def _rounded(self, name: str, array: Floats) -> Tensor:
        return self._buffer(name, array.shape).copy_(torch.from_numpy(array))

    def _buffer(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if (name, shape) not in self._buffers:
            self._buffers[name, shape] = torch.empty(shape, dtype=torch.bfloat16)
        return self._buffers[name, shape]
