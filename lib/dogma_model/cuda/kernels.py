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

_TAPS = tl.constexpr(stack.TAPS)
_EPSILON = tl.constexpr(stack.NORM_EPSILON)


def jit(function: Callable[..., Any]) -> Any:
    return triton.jit(function, do_not_specialize=["length", "span", "spans"])


@jit
def load(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@jit
def _rows(
    first: tl.tensor, width: tl.tensor, mask: tl.tensor, count: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """One for each tap, and zeros after the first `count`."""
    return (
        load(first, mask & (count > 0)),
        load(first + width, mask & (count > 1)),
        load(first + 2 * width, mask & (count > 2)),
        load(first + 3 * width, mask & (count > 3)),
    )


@jit
def normalize(
    stream: tl.tensor,
    update: tl.tensor,
    taps: tl.tensor,
    total: tl.tensor,
    result: tl.tensor,
    scales: tl.tensor,
    length: tl.tensor,
    spans: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    STAGES: tl.constexpr,
    CONVOLVES: tl.constexpr,
) -> None:
    """Adds an update to the stream, normalizes the total, and may convolve that.

    A program walks along a span of one sequence, a whole row at a time. To convolve, it starts a few rows early.
    """
    origin, first = (tl.program_id(0) // spans).to(tl.int64) * length, tl.program_id(0) % spans * ROWS
    c = tl.arange(0, CHANNELS)
    oldest, older, old, present = _rows(taps + c, width, c < width, CONVOLVES * _TAPS)
    in_one = tl.zeros((CHANNELS,), tl.float32)  # What the rows so far add to the result so many rows ahead.
    in_two, in_three = in_one, in_one
    for t in tl.range(first - CONVOLVES * (_TAPS - 1), first + ROWS, num_stages=STAGES):
        inside, own, at = (c < width) & (t >= 0) & (t < length), t >= first, (origin + t) * width + c
        added = load(stream + at, inside) + load(update + at, inside)
        scale = tl.rsqrt(tl.sum(added * added) / width + _EPSILON)
        out = added * scale
        if CONVOLVES:
            normal = out
            out, in_one = in_one + present * normal, in_two + old * normal
            in_two, in_three = in_three + older * normal, oldest * normal
        tl.store(total + at, added, inside & own)
        tl.store(result + at, out, inside & own)
        tl.store(scales + origin + t, scale, own & (t < length))


@jit
def normalize_backward(
    d_total: tl.tensor,
    d_result: tl.tensor,
    total: tl.tensor,
    scales: tl.tensor,
    taps: tl.tensor,
    d_added: tl.tensor,
    d_taps_by_span: tl.tensor,
    length: tl.tensor,
    spans: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    STAGES: tl.constexpr,
    CONVOLVES: tl.constexpr,
) -> None:
    origin, first = (tl.program_id(0) // spans).to(tl.int64) * length, tl.program_id(0) % spans * ROWS
    c, ahead = tl.arange(0, CHANNELS), CONVOLVES * (_TAPS - 1)
    oldest, older, old, present = _rows(taps + c, width, c < width, CONVOLVES * _TAPS)
    now, in_one, in_two, _ = _rows(d_result + (origin + first) * width + c, width, c < width, length - first)
    d_oldest = tl.zeros((CHANNELS,), tl.float32)
    d_older, d_old, d_present = d_oldest, d_oldest, d_oldest
    for t in tl.range(first, first + ROWS, num_stages=STAGES):
        inside, at = (c < width) & (t < length), (origin + t) * width + c
        scale = load(scales + origin + t, t < length)
        normal = load(total + at, inside) * scale
        d_normal = load(d_result + at + ahead * width, (c < width) & (t + ahead < length))
        if CONVOLVES:
            in_three = d_normal
            d_normal = present * now + old * in_one + older * in_two + oldest * in_three
            d_present, d_old = d_present + now * normal, d_old + in_one * normal
            d_older, d_oldest = d_older + in_two * normal, d_oldest + in_three * normal
            # Triton loads ahead only in a loop that computes each value that it carries.
            now, in_one, in_two = in_one + 0.0, in_two + 0.0, in_three
        across = d_normal - normal * (tl.sum(d_normal * normal) / width)
        tl.store(d_added + at, load(d_total + at, inside) + scale * across, inside)
    if CONVOLVES:
        d_taps = d_taps_by_span + tl.program_id(0).to(tl.int64) * _TAPS * width + c
        tl.store(d_taps, d_oldest, c < width)
        tl.store(d_taps + width, d_older, c < width)
        tl.store(d_taps + 2 * width, d_old, c < width)
        tl.store(d_taps + 3 * width, d_present, c < width)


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
