"""Each Triton kernel beside its definition in plain torch, on the device that is about to be used."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dogma_model import gated_recurrence
from dogma_model import stack as plain
from dogma_model.cuda import fused
from dogma_model.scan import reference_scan

# Of the largest value in each result. bf16 keeps eight bits.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}
_SEQUENCES, _LENGTH = 2, 67  # Several tiles, and part of one more.


@dataclass(frozen=True)
class KernelCase:
    name: str
    fast: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: Sequence[Tensor]


def cases(
    device: torch.device, precision: torch.dtype, width: int, length: int = _LENGTH
) -> list[KernelCase]:
    generator = torch.Generator().manual_seed(0)

    def given(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype).requires_grad_()

    def activations(channels: int) -> Tensor:
        return given(_SEQUENCES, length, channels, dtype=precision)

    # From channels that forget at once to ones that remember the whole sequence.
    bias = torch.linspace(-8, 8, width).to(device).requires_grad_()
    scanned = activations(3 * width), bias, given(_SEQUENCES, width).detach()
    added = given(_SEQUENCES, length, width), activations(width)
    return [
        KernelCase("scan", fused.gated_scan, _gated_scan, scanned),
        KernelCase("normalization", fused.add_and_normalize, _add_and_normalize, added),
        KernelCase(
            "convolution", fused.convolve, plain.convolve, (activations(width), given(plain.TAPS, width))
        ),
        KernelCase(
            "activation", fused.squared_relu, plain.squared_relu, (activations(plain.EXPANSION * width),)
        ),
    ]


def faults(device: torch.device, precision: torch.dtype, width: int, length: int = _LENGTH) -> Iterator[str]:
    for case in cases(device, precision, width, length):
        exact = [tensor.detach().float().requires_grad_(tensor.requires_grad) for tensor in case.inputs]
        pairs = zip(results(case.fast, case.inputs), results(case.reference, exact), strict=True)
        errors = [(ours - theirs).abs().max() / theirs.abs().max() for ours, theirs in pairs]
        if not (error := float(torch.stack(errors).max())) <= TOLERANCES[precision]:
            yield f"the {case.name} in {precision} differs from its reference by {error:.2g}"


@torch.enable_grad()
def results(operation: Callable[..., Any], inputs: Sequence[Tensor]) -> list[Tensor]:
    """The outputs, and the gradients of a fixed random weighting of them."""
    outputs = operation(*inputs)
    outputs = (outputs,) if isinstance(outputs, Tensor) else outputs
    generator = torch.Generator().manual_seed(1)
    weights = [torch.randn(output.shape, generator=generator).bfloat16().to(output) for output in outputs]
    gradients = torch.autograd.grad(outputs, [tensor for tensor in inputs if tensor.requires_grad], weights)
    return [tensor.detach() for tensor in (*outputs, *gradients)]


def _gated_scan(projected_btc: Tensor, bias: Tensor, keep_bc: Tensor) -> Tensor:
    decay_btc, drive_btc, release_btc = gated_recurrence.gates(projected_btc, bias)
    return reference_scan(decay_btc, drive_btc) * release_btc * keep_bc[:, None]


def _add_and_normalize(stream: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
    return stream + update, plain.normalize(stream + update)
