"""Everything between two matrix products, fused into one pass, forward and backward.

Arrays are contiguous float32. The innermost loop always runs over channels, where it vectorizes.
An unsigned offset into a row is faster than a view of it, and than a signed one, which might count from the end.
`d_x` is the gradient of the loss with respect to `x`. All kernels share this file because Numba
notices only changes to a kernel's own file.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from dogma_jit.cpu import numba
from dogma_model.backend import Bytes, Floats

F = TypeVar("F", bound=Callable[..., Any])
njit, types, intrinsic = numba.njit, numba.types, numba.extending.intrinsic

# All of fastmath but the promise that no value is NaN or infinite: a diverged model must show as one.
_OPTIONS = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy", "nogil": True}
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_LOG2_E, _LN_2 = np.float32(1 / math.log(2)), np.float32(math.log(2))
_EXPONENT_LIMIT = np.float32(30)  # Far enough from underflow that products do not become slow denormals.
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7))
_POSITIONS_IN_CACHE = 32
_TYPES = {
    "bytes": types.uint8[:, ::1],
    "0": types.float32,
    "1": types.float32[::1],
    "2": types.float32[:, ::1],
    "3": types.float32[:, :, ::1],
}


def _kernel(arguments: str) -> Callable[[F], F]:
    """Compiles at import, or loads from the cache. `arguments` gives each one's number of axes."""
    signature = types.void(*(_TYPES[argument] for argument in arguments.split()))
    return cast(Callable[[F], F], njit(signature, cache=True, **_OPTIONS))


def _inlined(function: F) -> F:
    return cast(F, njit(inline="always", **_OPTIONS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def _float_from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), generate


@_inlined
def _exp(x: Any) -> Any:
    """Good to about a millionth. The C library's exp would keep every loop from vectorizing."""
    x = -_EXPONENT_LIMIT if x < -_EXPONENT_LIMIT else x
    x = _EXPONENT_LIMIT if x > _EXPONENT_LIMIT else x
    # NaN passes both limits and reaches the result, but must not become an integer.
    twos = np.floor((x if x < _EXPONENT_LIMIT else _EXPONENT_LIMIT) * _LOG2_E + np.float32(0.5))
    r, c = x - twos * _LN_2, _TAYLOR
    series = c[0] + r * (c[1] + r * (c[2] + r * (c[3] + r * (c[4] + r * (c[5] + r * c[6])))))
    return series * _float_from_bits(np.int32((np.int32(twos) + 127) << 23))


@_inlined
def _sigmoid(x: Any) -> Any:
    return _ONE / (_ONE + _exp(-x))


@_kernel("2 2 0 2 1")
def add_and_normalize(stream: Floats, update: Floats, epsilon: float, normal: Floats, scales: Floats) -> None:
    positions, width = stream.shape
    for n in range(positions):
        squares = _ZERO
        for c in range(width):
            total = stream[n, c] + update[n, c]
            stream[n, c] = total
            squares += total * total
        # An overflow must not pass for a scale of zero.
        scale = _ONE / np.sqrt(squares / np.float32(width) + epsilon) + _ZERO * squares
        scales[n] = scale
        for c in range(width):
            normal[n, c] = stream[n, c] * scale


@_kernel("2 2 1 2")
def normalize_backward(d_normal: Floats, normal: Floats, scales: Floats, d_stream: Floats) -> None:
    """Adds to `d_stream`."""
    positions, width = normal.shape
    for n in range(positions):
        along = _ZERO
        for c in range(width):
            along += d_normal[n, c] * normal[n, c]
        along /= np.float32(width)
        scale = scales[n]
        for c in range(width):
            d_stream[n, c] += scale * (d_normal[n, c] - normal[n, c] * along)


@_kernel("3 2 3")
def convolve(normal: Floats, taps: Floats, local: Floats) -> None:
    sequences, length, width = normal.shape
    last = len(taps) - 1
    for b in range(sequences):
        for t in range(length):
            out, source, tap = local[b, t], normal[b, t], taps[last]
            for c in range(width):
                out[c] = tap[c] * source[c]
            for lag in range(1, min(last, t) + 1):
                source, tap = normal[b, t - lag], taps[last - lag]
                for c in range(width):
                    out[c] += tap[c] * source[c]


@_kernel("3 3 2 3 2")
def convolve_backward(
    d_local: Floats, normal: Floats, taps: Floats, d_normal: Floats, d_taps: Floats
) -> None:
    sequences, length, width = normal.shape
    last = len(taps) - 1
    d_taps.fill(0)
    for b in range(sequences):
        for t in range(length):
            source, d_source = normal[b, t], d_normal[b, t]
            for c in range(width):
                d_source[c] = _ZERO
            for lag in range(min(last + 1, length - t)):
                d_out, tap, d_tap = d_local[b, t + lag], taps[last - lag], d_taps[last - lag]
                for c in range(width):
                    d_source[c] += d_out[c] * tap[c]
                    d_tap[c] += d_out[c] * source[c]


@_kernel("3 1 2 3 3")
def scan(projected: Floats, bias: Floats, keep: Floats, hidden: Floats, mixed: Floats) -> None:
    """`hidden` has one more position than `mixed`: the first holds the state to start from."""
    sequences, length, width = mixed.shape
    for b in range(sequences):
        kept = keep[b]
        for t in range(length):
            row, before, after, out = projected[b, t], hidden[b, t], hidden[b, t + 1], mixed[b, t]
            gate, value, release = row[:width], row[width : 2 * width], row[2 * width :]
            for c in range(width):
                after[c] = value[c] + _sigmoid(gate[c] + bias[c]) * (before[c] - value[c])
            for c in range(width):
                out[c] = after[c] * release[c] * _sigmoid(release[c]) * kept[c]


@_kernel("3 3 1 3 3")
def oscillate(projected: Floats, modes: Floats, skip: Floats, state: Floats, mixed: Floats) -> None:
    """A long convolution, step by step. It updates `state`, which has each mode's real and imaginary parts in turn.

    `modes` has, for each, both parts of its factor and then of its residue.
    """
    sequences, length, width = mixed.shape
    signal = np.empty((length, width), np.float32)
    for b in range(sequences):
        for t in range(length):
            value, before = projected[b, t, :width], projected[b, t, width : 2 * width]
            for c in range(width):
                signal[t, c] = value[c] * before[c]
                mixed[b, t, c] = skip[c] * signal[t, c]
        # A mode at a time is three times as fast as a position at a time.
        for m in range(len(modes)):
            mode, real, imaginary = modes[m], state[b, 2 * m], state[b, 2 * m + 1]
            for t in range(length):
                for c in range(width):
                    x = mode[0, c] * real[c] - mode[1, c] * imaginary[c] + signal[t, c]
                    y = mode[0, c] * imaginary[c] + mode[1, c] * real[c]
                    real[c], imaginary[c] = x, y
                    mixed[b, t, c] += mode[2, c] * x - mode[3, c] * y
        for t in range(length):
            after = projected[b, t, 2 * width :]
            for c in range(width):
                mixed[b, t, c] *= after[c]


@_kernel("3 3 1 2 3 1")
def scan_backward(
    d_mixed: Floats, projected: Floats, bias: Floats, keep: Floats, hidden: Floats, d_bias: Floats
) -> None:
    """Replaces `projected` with its gradient."""
    sequences, length, width = d_mixed.shape
    d_bias.fill(0)
    for b in range(sequences):
        d_hidden, kept = np.zeros(width, np.float32), keep[b]
        for t in range(length - 1, -1, -1):
            row, before, after, d_out = projected[b, t], hidden[b, t], hidden[b, t + 1], d_mixed[b, t]
            gate, value, release = row[:width], row[width : 2 * width], row[2 * width :]
            for c in range(width):
                opened = _sigmoid(release[c])
                d_opened = d_out[c] * kept[c] * opened
                d_hidden[c] += d_opened * release[c]
                release[c] = d_opened * after[c] * (_ONE + release[c] * (_ONE - opened))
            for c in range(width):
                decay = _sigmoid(gate[c] + bias[c])
                d_value = d_hidden[c] * (_ONE - decay)
                d_gate = d_value * decay * (before[c] - value[c])
                d_hidden[c] *= decay
                gate[c] = d_gate
                value[c] = d_value
            for c in range(width):
                d_bias[c] += gate[c]


@_kernel("3 1 1 2 2 3 3")
def turning_scan(
    projected: Floats, bias: Floats, gain: Floats, turn: Floats, keep: Floats, hidden: Floats, mixed: Floats
) -> None:
    """As `scan`. `turn` holds each pair's cosine, and then its sine."""
    sequences, length, _ = mixed.shape
    pairs, width = np.uint64(len(bias)), np.uint64(len(gain))
    value, release = pairs, pairs + width  # Where each starts, after the gates.
    for b in range(sequences):
        for t in range(length):
            for c in range(pairs):
                mixed[b, t, c] = _sigmoid(projected[b, t, c] + bias[c])
            for c in range(pairs):
                decay, x, y = mixed[b, t, c], hidden[b, t, c], hidden[b, t, pairs + c]
                u, v = projected[b, t, value + c], projected[b, t, value + pairs + c]
                hidden[b, t + 1, c] = u + decay * (turn[0, c] * x - turn[1, c] * y - u)
                hidden[b, t + 1, pairs + c] = v + decay * (turn[1, c] * x + turn[0, c] * y - v)
            for c in range(width):
                given = projected[b, t, release + c]
                mixed[b, t, c] = hidden[b, t + 1, c] * given * _sigmoid(given) * keep[b, c] * gain[c]


@_kernel("3 3 1 1 2 2 3 1 1")
def turning_scan_backward(
    d_mixed: Floats,
    projected: Floats,
    bias: Floats,
    gain: Floats,
    turn: Floats,
    keep: Floats,
    hidden: Floats,
    d_bias: Floats,
    d_gain: Floats,
) -> None:
    """Replaces `projected` with its gradient, and spoils `d_mixed`."""
    sequences, length, _ = d_mixed.shape
    pairs, width = np.uint64(len(bias)), np.uint64(len(gain))
    value, release = pairs, pairs + width
    d_bias.fill(0)
    d_gain.fill(0)
    for b in range(sequences):
        d_hidden = np.zeros(width, np.float32)
        for stop in range(length, 0, -_POSITIONS_IN_CACHE):
            positions = range(max(stop - _POSITIONS_IN_CACHE, 0), stop)
            # Memory is read ahead only going forward, so all that need not wait for the recurrence comes first.
            for t in positions:
                for c in range(pairs):
                    projected[b, t, c] = _ONE - _sigmoid(projected[b, t, c] + bias[c])
                for c in range(width):
                    projected[b, t, value + c] = hidden[b, t + 1, c] - projected[b, t, value + c]
                for c in range(width):
                    given, after = projected[b, t, release + c], hidden[b, t + 1, c]
                    opened = _sigmoid(given)
                    d_opened = d_mixed[b, t, c] * keep[b, c] * opened
                    d_gain[c] += d_opened * given * after
                    d_mixed[b, t, c] = d_opened * given * gain[c]
                    projected[b, t, release + c] = (
                        d_opened * gain[c] * after * (_ONE + given * (_ONE - opened))
                    )
            for t in range(stop - 1, positions.start - 1, -1):
                for c in range(width):
                    d_hidden[c] += d_mixed[b, t, c]
                for c in range(pairs):
                    fresh, u, v = projected[b, t, c], value + c, value + pairs + c
                    d_u, d_v = d_hidden[c] * fresh, d_hidden[pairs + c] * fresh
                    projected[b, t, c] = d_u * projected[b, t, u] + d_v * projected[b, t, v]
                    projected[b, t, u], projected[b, t, v] = d_u, d_v
                for c in range(pairs):
                    x = d_hidden[c] - projected[b, t, value + c]  # What the decay lets through.
                    y = d_hidden[pairs + c] - projected[b, t, value + pairs + c]
                    d_hidden[c] = turn[0, c] * x + turn[1, c] * y
                    d_hidden[pairs + c] = turn[0, c] * y - turn[1, c] * x
                for c in range(pairs):
                    d_bias[c] += projected[b, t, c]


@_kernel("1")
def squared_relu(inner: Floats) -> None:
    for n in range(len(inner)):
        positive = _ZERO if inner[n] < _ZERO else inner[n]
        inner[n] = positive * positive


@_kernel("1 1")
def squared_relu_backward(d_active: Floats, active: Floats) -> None:
    """Replaces `d_active` with the gradient before it. A root costs less than keeping what was squared."""
    for n in range(len(active)):
        d_active[n] *= _TWO * np.sqrt(active[n])


@_kernel("3 bytes 2")
def cross_entropy(logits: Floats, batch: Bytes, losses: Floats) -> None:
    """Replaces `logits` with their gradient."""
    sequences, length, values = logits.shape
    lanes = np.empty(32, np.float32)  # A plain running maximum does not vectorize while NaN is possible.
    for b in range(sequences):
        for t in range(length):
            row, target = logits[b, t], batch[b, t + 1]
            lanes.fill(-np.inf)
            for start in range(0, values, 32):
                part = row[start : start + 32]
                for v in range(len(part)):
                    lanes[v] = part[v] if part[v] > lanes[v] else lanes[v]
            top = lanes[0]
            for v in range(32):
                top = lanes[v] if lanes[v] > top else top
            surprise, total = top - row[target], _ZERO
            for v in range(values):
                row[v] = _exp(row[v] - top) + _ZERO * row[v]  # The product makes an infinity show.
                total += row[v]
            losses[b, t] = surprise + np.log(total)
            share = _ONE / total
            for v in range(values):
                row[v] *= share
            row[target] -= _ONE


@_kernel("3 bytes 2")
def embedding_backward(d_stream: Floats, batch: Bytes, d_embedding: Floats) -> None:
    sequences, length, width = d_stream.shape
    d_embedding.fill(0)
    for b in range(sequences):
        for t in range(length):
            d_row, d_position = d_embedding[batch[b, t]], d_stream[b, t]
            for c in range(width):
                d_row[c] += d_position[c]
