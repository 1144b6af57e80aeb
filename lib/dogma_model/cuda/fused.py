"""The Triton kernels as differentiable operations."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from triton.runtime import driver
from triton.tools.tensor_descriptor import TensorDescriptor

from dogma_model import stack
from dogma_model.cuda import kernels, scans, tiles
from dogma_model.cuda.tiles import Tile
from dogma_model.stack import TAPS
from dogma_model.turning_recurrence import turned, turns


def _launch(
    kernel: Any,
    tile: Tile,
    grid: tuple[int, ...],
    *arguments: Tensor | TensorDescriptor | int,
    **choices: bool,
) -> None:
    """Outputs are contiguous already. Given tensors that hold no data, it only compiles."""
    ready: list[Any] = [a.contiguous() if isinstance(a, Tensor) else a for a in arguments]
    options = {"ROWS": tile.rows, "CHANNELS": tile.channels, "num_warps": tile.warps} | choices
    if tile.stages:
        options["STAGES"] = tile.stages
    if (ready[0].base if isinstance(ready[0], TensorDescriptor) else ready[0]).is_meta:
        kernel.warmup(*ready, grid=grid, **options)
    else:
        kernel[grid](*ready, **options)


def _like(tensor: Tensor) -> Tensor:
    return tensor.new_empty(tensor.shape)  # Unlike empty_like, contiguous whatever `tensor` is.


def _sweep(kernel: Any, tile: Tile, first_bc: Tensor, length: int, *given: Tensor, **choices: bool) -> Tensor:
    """Runs a scan over all spans at once, from `first_bc`. Returns where the last one ends."""
    (sequences, width), pairs = first_bc.shape, -(-first_bc.shape[1] // 2)
    spans, span = tiles.spans(sequences, length, width)
    starts = first_bc[:, None].repeat(1, spans, 1)
    ends, decays = _like(starts), _like(starts)
    grid, sizes = tile.grid(sequences * spans * tile.rows, pairs), (length, span, spans, width, pairs)
    launch = partial(_launch, kernel, tile, grid, *given, starts, ends, decays, *sizes)
    if spans > 1:
        launch(**choices | {"SUMMARY": True})
        across = tiles.CARRY.grid(sequences * tiles.CARRY.rows, width)
        _launch(scans.carry, tiles.CARRY, across, decays, ends, starts, spans, width)
    launch(**choices, SUMMARY=False)
    return ends[:, -1]


class _GatedScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, vectors: Tensor, keep: Tensor, first: Tensor
    ) -> tuple[Tensor, Tensor]:
        (sequences, length, _), width = projected.shape, first.shape[1]
        mixed, saves = projected.new_empty(sequences, length, width), ctx.needs_input_grad[0]
        hidden, ctx.turning = _like(mixed) if saves else mixed, is_turning(vectors, keep)
        given = projected, vectors, turns(-(-width // 2), keep.device), keep, hidden
        last = _sweep(scans.scan, tiles.SCAN, first, length, *given, mixed, TURNS=ctx.turning, SAVES=saves)
        ctx.save_for_backward(*given)
        return mixed, last.clone()

    @staticmethod
    def backward(ctx: Any, d_mixed: Tensor, d_last: Tensor) -> tuple[Tensor, Tensor, None, Tensor]:
        projected, vectors, *_ = saved = ctx.saved_tensors
        sequences, length, width = d_mixed.shape
        d_projected, spans = _like(projected), tiles.spans(sequences, length, width)[0]
        d_vectors_by_span = vectors.new_empty(sequences * spans, len(vectors))
        given = d_mixed.contiguous(), *saved, d_projected, d_vectors_by_span
        d_states = _sweep(scans.scan_backward, tiles.SCAN_BACKWARD, d_last, length, *given, TURNS=ctx.turning)
        gates = projected.shape[2] - 2 * width
        decay = torch.sigmoid(projected[:, 0, :gates] + vectors[:gates]).repeat(1, width // gates)
        return d_projected, d_vectors_by_span.sum(0), None, decay * d_states


_gated_scan: Callable[..., tuple[Tensor, Tensor]] = _GatedScan.apply


def gated_scan(
    projected_btc: Tensor, vectors: Tensor, keep_bc: Tensor, state_bc: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """Either recurrence, from its mixer's `vectors` end to end. Given a state, it returns the next one too."""
    if state_bc is None:
        return _gated_scan(projected_btc, vectors, keep_bc, torch.zeros_like(keep_bc))[0], None
    if not is_turning(vectors, keep_bc):
        return _gated_scan(projected_btc, vectors, keep_bc, state_bc)
    mixed_btc, last_bc = _gated_scan(projected_btc, vectors, keep_bc, turned(state_bc))
    return mixed_btc, turned(last_bc, projected_btc.shape[1] - 1)


def is_turning(vectors: Tensor, keep_bc: Tensor) -> bool:
    """Only that recurrence has more than a bias for each channel."""
    return len(vectors) > keep_bc.shape[1]


class _AddAndNormalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stream: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
        sequences, length, width = stream.shape
        rows = sequences * length
        total, normal, scales = _like(stream), _like(update), stream.new_empty(rows, dtype=torch.float32)
        tile, given = tiles.norm(width), (stream, update, total, normal, scales, rows, width)
        _launch(kernels.add_and_normalize, tile, tile.grid(rows), *given)
        ctx.save_for_backward(normal, scales)
        return total, normal

    @staticmethod
    def backward(ctx: Any, d_total: Tensor, d_normal: Tensor) -> tuple[Tensor, Tensor]:
        given, d_added = (d_total, d_normal, *ctx.saved_tensors), _like(d_total)
        rows, width = d_total.flatten(0, 1).shape
        tile = tiles.norm_backward(width)
        _launch(kernels.add_and_normalize_backward, tile, tile.grid(rows), *given, d_added, rows, width)
        return d_added, d_added


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, normal: Tensor, taps: Tensor) -> Tensor:
        sequences, length, width = normal.shape
        local, ctx.sizes = _like(normal), (sequences * length, length, width)
        _launch(
            kernels.convolve,
            tiles.TAPS,
            tiles.TAPS.grid(sequences * length, width),
            normal,
            taps,
            local,
            *ctx.sizes,
        )
        ctx.save_for_backward(normal, taps)
        return local

    @staticmethod
    def backward(ctx: Any, d_local: Tensor) -> tuple[Tensor, Tensor]:
        normal, taps = ctx.saved_tensors
        tile = tiles.TAPS_BACKWARD
        grid = tile.grid(*normal.flatten(0, 1).shape)
        d_normal, d_taps_by_tile = _like(normal), taps.new_empty(grid[0], TAPS, taps.shape[1])
        _launch(
            kernels.convolve_backward, tile, grid, d_local, normal, taps, d_normal, d_taps_by_tile, *ctx.sizes
        )
        return d_normal, d_taps_by_tile.sum(0)


def _expand(given: Tensor, matrix: Tensor, active: Tensor | None = None) -> Tensor:
    (rows, width), inner, tile = given.shape, len(matrix), tiles.EXPAND
    result, (down, across) = given.new_empty(rows, inner), tile.grid(rows, inner)
    blocks = [
        TensorDescriptor.from_tensor(tensor.contiguous(), shape)
        for tensor, shape in (
            (given, [tile.rows, tiles.EXPAND_DEPTH]),
            (matrix, [tile.channels, tiles.EXPAND_DEPTH]),
            (result if active is None else active, [tile.rows, tile.channels]),
            (result, [tile.rows, tile.channels]),
        )
    ]
    _launch(kernels.expand, tile, (down * across,), *blocks, width, inner, BACKWARD=active is not None)
    return result


class _FeedForward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, normal: Tensor, feed_in: Tensor, feed_out: Tensor) -> Tensor:
        feed_in, feed_out = feed_in.to(normal.dtype), feed_out.to(normal.dtype)
        active = _expand(normal, feed_in)
        ctx.save_for_backward(normal, feed_in, feed_out, active)
        return active @ feed_out.T

    @staticmethod
    def backward(ctx: Any, d_update: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        normal, feed_in, feed_out, active = ctx.saved_tensors
        d_inner = _expand(d_update, feed_out.T, active)
        return d_inner @ feed_in, d_inner.T @ normal, d_update.T @ active


_feed_forward: Callable[..., Tensor] = _FeedForward.apply


def _suits_descriptors(normal_btc: Tensor) -> bool:
    """They copy rows of whole 16 bytes, and quickly only from sm_90 on. In float32, fusing would gain nothing."""
    if normal_btc.dtype == torch.float32 or normal_btc.shape[2] % 8:
        return False
    return normal_btc.is_cpu or driver.active.get_current_target().arch >= 90


def feed_forward(normal_btc: Tensor, feed_in: Tensor, feed_out: Tensor) -> Tensor:
    if not _suits_descriptors(normal_btc):
        return stack.feed_forward(normal_btc, feed_in.to(normal_btc.dtype), feed_out.to(normal_btc.dtype))
    return _feed_forward(normal_btc.flatten(0, 1), feed_in, feed_out).view(normal_btc.shape)


add_and_normalize: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]] = _AddAndNormalize.apply
convolve: Callable[[Tensor, Tensor], Tensor] = _Convolve.apply
