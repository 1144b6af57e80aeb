"""Each Triton kernel beside its definition in plain torch, on the device that is about to be used."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dogma_model import gated_recurrence, turning_recurrence
from dogma_model import stack as plain
from dogma_model.cuda import fused
from dogma_model.scan import reference_scan
from dogma_protocol.builtin import Architecture

# Of the largest value in each result. bf16 keeps eight bits, and float16 eleven.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2, torch.float16: 3e-3}
_SEQUENCES, _LENGTH = 2, 67  # One span of several tiles, and part of another.


@dataclass(frozen=True)
class KernelCase:
    name: str
    fast: Callable[..., Any]
    reference: Callable[..., Any]
    inputs: Sequence[Tensor]
    precision: torch.dtype


def cases(
    device: torch.device, precision: torch.dtype, architecture: Architecture, length: int = _LENGTH
) -> list[KernelCase]:
    """For the kernels that the architecture runs on."""
    generator, width = torch.Generator().manual_seed(0), architecture.width

    def given(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.randn(shape, generator=generator).to(device, dtype).requires_grad_()

    def activations(channels: int) -> Tensor:
        return given(_SEQUENCES, length, channels, dtype=precision)

    def scan(gates: int, gains: int) -> KernelCase:
        # From channels that forget at once to ones that remember the whole sequence.
        vectors = torch.cat([torch.linspace(-8, 8, gates).to(device), given(gains).detach()]).requires_grad_()
        keep, state = given(2, _SEQUENCES, width).detach()
        inputs = activations(gates + 2 * width), vectors, keep.clone(), state.clone().requires_grad_()
        return KernelCase("scan", fused.gated_scan, _gated_scan, inputs, precision)

    def matrix(outputs: int, inputs: int) -> Tensor:
        return (given(outputs, inputs).detach() / math.sqrt(inputs)).to(precision).float().requires_grad_()

    stream = activations(width) if precision == torch.bfloat16 else given(_SEQUENCES, length, width)
    added, tapped = (stream, activations(width)), (activations(width), given(plain.TAPS, width))
    fed = activations(width), matrix(plain.EXPANSION * width, width), matrix(width, plain.EXPANSION * width)
    found = [
        KernelCase("normalization", fused.add_and_normalize, _add_and_normalize, added, precision),
        KernelCase("convolution", fused.convolve, plain.convolve, tapped, precision),
        KernelCase("feed-forward", fused.feed_forward, plain.feed_forward, fed, precision),
    ]
    if architecture.family == "gated-recurrence":
        found.append(scan(width, 0))
    if architecture.family == "turning-recurrence":
        found.append(scan(width // 2, width))
    return found


def faults(checked: Sequence[KernelCase], gradients: bool = True) -> Iterator[str]:
    for case in checked:
        exact = [x.detach().float().requires_grad_(x.requires_grad) for x in case.inputs]
        ways = (case.fast, case.inputs), (case.reference, exact)
        pairs = zip(*(results(*way, gradients) for way in ways), strict=True)
        errors = [(ours - theirs).abs().max() / theirs.abs().max() for ours, theirs in pairs]
        if not (error := float(torch.stack(errors).max())) <= TOLERANCES[case.precision]:
            yield f"the {case.name} in {case.precision} differs from its reference by {error:.2g}"


@torch.enable_grad()
def results(operation: Callable[..., Any], inputs: Sequence[Tensor], gradients: bool) -> list[Tensor]:
    """The outputs and, if asked for, the gradients of a fixed random weighting of them."""
    outputs = operation(*(x if gradients else x.detach() for x in inputs))
    outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    if gradients:
        generator = torch.Generator().manual_seed(1)
        weights = [torch.randn(each.shape, generator=generator).bfloat16().to(each) for each in outputs]
        outputs += torch.autograd.grad(outputs, [x for x in inputs if x.requires_grad], weights)
    return [tensor.detach() for tensor in outputs]


def _gated_scan(
    projected_btc: Tensor, vectors: Tensor, keep_bc: Tensor, state_bc: Tensor
) -> tuple[Tensor, Tensor]:
    if not fused.is_turning(vectors, keep_bc):
        decay_btc, drive_btc, release_btc = gated_recurrence.gates(projected_btc, vectors)
        hidden_btc = reference_scan(decay_btc, drive_btc, state_bc)
        mixed_btc, last_bc = hidden_btc * release_btc, hidden_btc[:, -1]
    else:
        bias, gain = vectors.tensor_split([len(vectors) // 3])
        mixed_btc, last_bc = turning_recurrence.reference(projected_btc, bias, gain, state_bc)
    return plain.dropped(mixed_btc, keep_bc), last_bc


def _add_and_normalize(stream: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
    return stream + update, plain.normalize(stream + update)
