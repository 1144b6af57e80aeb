"""Everything between two matrix products but the scan, fused into one pass, forward and backward.

Arrays are contiguous. Whatever their type, the arithmetic is float32. `d_x` is the gradient of the loss
with respect to `x`. Sizes are arguments, so one compilation of a tile serves every model. There are no
atomics, so results repeat exactly.
"""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

from dogma_model import stack

TAPS = tl.constexpr(stack.TAPS)
_EPSILON = tl.constexpr(stack.NORM_EPSILON)


def jit(function: Callable[..., Any]) -> Any:
    return triton.jit(function, do_not_specialize=["length", "rows", "span", "spans"])


@jit
def load(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@jit
def add_and_normalize(
    stream: tl.tensor,
    update: tl.tensor,
    total: tl.tensor,
    normal: tl.tensor,
    scales: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    squares = tl.zeros((ROWS, CHANNELS), tl.float32)
    for start in range(0, width, CHANNELS):
        c = start + tl.arange(0, CHANNELS)[None, :]
        inside, at = (row < rows) & (c < width), row * width + c
        added = load(stream + at, inside) + load(update + at, inside)
        squares += added * added
    scale = tl.rsqrt(tl.sum(squares, 1)[:, None] / width + _EPSILON)
    tl.store(scales + row, scale, row < rows)
    for start in range(0, width, CHANNELS):  # These rows are still in the cache.
        c = start + tl.arange(0, CHANNELS)[None, :]
        inside, at = (row < rows) & (c < width), row * width + c
        added = load(stream + at, inside) + load(update + at, inside)
        tl.store(total + at, added, inside)
        tl.store(normal + at, added * scale, inside)


@jit
def add_and_normalize_backward(
    d_total: tl.tensor,
    d_normal: tl.tensor,
    normal: tl.tensor,
    scales: tl.tensor,
    d_added: tl.tensor,
    rows: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    products = tl.zeros((ROWS, CHANNELS), tl.float32)
    for start in range(0, width, CHANNELS):
        c = start + tl.arange(0, CHANNELS)[None, :]
        inside, at = (row < rows) & (c < width), row * width + c
        products += load(d_normal + at, inside) * load(normal + at, inside)
    along, scale = tl.sum(products, 1)[:, None] / width, load(scales + row, row < rows)
    for start in range(0, width, CHANNELS):
        c = start + tl.arange(0, CHANNELS)[None, :]
        inside, at = (row < rows) & (c < width), row * width + c
        across = load(d_normal + at, inside) - load(normal + at, inside) * along
        tl.store(d_added + at, load(d_total + at, inside) + scale * across, inside)


@jit
def convolve(
    normal: tl.tensor,
    taps: tl.tensor,
    local: tl.tensor,
    rows: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    inside, at, t = (row < rows) & (c < width), row.to(tl.int64) * width + c, row % length
    out = tl.zeros((ROWS, CHANNELS), tl.float32)
    for lag in tl.static_range(TAPS):
        tap = load(taps + (TAPS - 1 - lag) * width + c, c < width)
        out += tap * load(normal + (at - lag * width), inside & (t >= lag))
    tl.store(local + at, out, inside)


@jit
def convolve_backward(
    d_local: tl.tensor,
    normal: tl.tensor,
    taps: tl.tensor,
    d_normal: tl.tensor,
    d_taps_by_tile: tl.tensor,
    rows: tl.tensor,
    length: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    inside, at, t = (row < rows) & (c < width), row.to(tl.int64) * width + c, row % length
    d_taps = d_taps_by_tile + tl.program_id(0).to(tl.int64) * TAPS * width
    source, d_source = load(normal + at, inside), tl.zeros((ROWS, CHANNELS), tl.float32)
    for lag in tl.static_range(TAPS):
        tap = (TAPS - 1 - lag) * width + c
        d_out = load(d_local + at + lag * width, inside & (t + lag < length))
        d_source += d_out * load(taps + tap, c < width)
        tl.store(d_taps + tap, tl.sum(d_out * source, 0)[None, :], c < width)
    tl.store(d_normal + at, d_source, inside)


@jit
def expand(
    given: tl.tensor_descriptor,
    matrix: tl.tensor_descriptor,
    active: tl.tensor_descriptor,
    result: tl.tensor_descriptor,
    width: tl.tensor,
    inner: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    STAGES: tl.constexpr,
    BACKWARD: tl.constexpr,
) -> None:
    """`given @ matrix.T`, through the squared ReLU or back through it, so that the product is never stored."""
    across = tl.cdiv(inner, CHANNELS)
    row, c = tl.program_id(0) // across * ROWS, tl.program_id(0) % across * CHANNELS
    product = tl.zeros((ROWS, CHANNELS), tl.float32)
    for start in tl.range(0, width, given.block_shape[1], num_stages=STAGES):
        product = tl.dot(given.load([row, start]), matrix.load([c, start]).T, product)
    if BACKWARD:
        product *= 2 * tl.sqrt(active.load([row, c]).to(tl.float32))
    else:
        product = tl.where(product < 0, 0.0, product * product)  # A maximum would hide NaN.
    result.store([row, c], product.to(result.dtype))
