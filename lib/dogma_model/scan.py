"""The recurrence h[t] = decay[t] * h[t-1] + drive[t], from h = 0, in torch.

The fused versions are in `cpu.kernels` and `cuda.scans`.
"""

from typing import Any, cast

import torch
from torch import Tensor


def scan(decay_btc: Tensor, drive_btc: Tensor) -> Tensor:
    return (parallel_scan if decay_btc.is_cuda else reference_scan)(decay_btc, drive_btc)


def reference_scan(decay_btc: Tensor, drive_btc: Tensor, start_bc: Tensor | None = None) -> Tensor:
    hidden_bc = torch.zeros_like(drive_btc[:, 0]) if start_bc is None else start_bc
    states = []
    for decay_bc, drive_bc in zip(decay_btc.unbind(1), drive_btc.unbind(1), strict=True):
        hidden_bc = decay_bc * hidden_bc + drive_bc
        states.append(hidden_bc)
    return torch.stack(states, 1)


def parallel_scan(decay_btc: Tensor, drive_btc: Tensor) -> Tensor:
    """Logarithmic depth and linear work. It takes no logarithms and never divides, so gates may saturate."""
    return cast(Tensor, _ParallelScan.apply(decay_btc, drive_btc))  # type: ignore[no-untyped-call]


def scan_from(start_bc: Tensor, decay_btc: Tensor, drive_btc: Tensor) -> Tensor:
    """From h = `start_bc`. The values may be complex, and have more axes."""
    first_btc = torch.addcmul(drive_btc[:, :1], decay_btc[:, :1], start_bc[:, None])
    return parallel_scan(decay_btc, torch.cat([first_btc, drive_btc[:, 1:]], 1))


def _scan_by_pairs(decay_btc: Tensor, drive_btc: Tensor) -> Tensor:
    """Two steps compose into one, which gives the odd positions; each even one is a step further."""
    length = drive_btc.shape[1]
    if length == 1:
        return drive_btc.clone()
    even, odd = slice(0, length - 1, 2), slice(1, None, 2)
    odd_btc = _scan_by_pairs(
        decay_btc[:, odd] * decay_btc[:, even],
        torch.addcmul(drive_btc[:, odd], decay_btc[:, odd], drive_btc[:, even]),
    )
    hidden_btc = drive_btc.clone()
    hidden_btc[:, odd] = odd_btc
    hidden_btc[:, 2::2].addcmul_(decay_btc[:, 2::2], odd_btc[:, : (length - 1) // 2])
    return hidden_btc


class _ParallelScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, decay_btc: Tensor, drive_btc: Tensor) -> Tensor:
        hidden_btc = _scan_by_pairs(decay_btc, drive_btc)
        ctx.save_for_backward(decay_btc, hidden_btc)
        return hidden_btc

    @staticmethod
    def backward(ctx: Any, d_hidden_btc: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient obeys the same recurrence, backwards in time."""
        decay_btc, hidden_btc = ctx.saved_tensors
        next_decay_btc = decay_btc.roll(-1, 1).conj()  # The last is never used.
        d_drive_btc = _scan_by_pairs(next_decay_btc.flip(1), d_hidden_btc.flip(1)).flip(1)
        before_btc = torch.cat([torch.zeros_like(hidden_btc[:, :1]), hidden_btc[:, :-1]], 1)
        return d_drive_btc * before_btc.conj(), d_drive_btc
