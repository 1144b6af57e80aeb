"""Both recurrences with their gates, forward and backward, in parallel over time. Conventions are `kernels`'.

A program takes one span of one sequence, for some pairs of channels: x in the first half of the width, and y in the
second. With `TURNS` a pair shares a gate and turns. It is scanned turned back to position 0, where the recurrence
is real; so are the states at the ends of spans.

With `SUMMARY` a program only notes its span's whole decay, and where it ends from zero. `carry` makes of those
the state at which each span starts. A second launch then does the work.
"""

import math

import triton.language as tl

from dogma_model import turning_recurrence
from dogma_model.cuda.kernels import jit, load

_PERIOD = tl.constexpr(turning_recurrence.PERIOD)
_RADIANS = tl.constexpr(2 * math.pi / turning_recurrence.PERIOD)


@jit
def _compose(
    first_decay: tl.tensor, first_drive: tl.tensor, second_decay: tl.tensor, second_drive: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    return first_decay * second_decay, first_drive * second_decay + second_drive


@jit
def _compose_pairs(
    decay: tl.tensor, x: tl.tensor, y: tl.tensor, next_decay: tl.tensor, next_x: tl.tensor, next_y: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    return decay * next_decay, x * next_decay + next_x, y * next_decay + next_y


@jit
def _last(tile: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    return tl.sum(tl.where(tl.arange(0, ROWS)[:, None] == ROWS - 1, tile, 0.0), 0)[None, :]


@jit
def _angle(turns: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    radians = (turns.to(tl.int32) % _PERIOD).to(tl.float32) * _RADIANS
    return tl.cos(radians), tl.sin(radians)


@jit
def _decays(
    gates: tl.tensor,
    bias_x: tl.tensor,
    bias_y: tl.tensor,
    in_x: tl.tensor,
    in_y: tl.tensor,
    pairs: tl.tensor,
    TURNS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """1 outside the sequence, so that a state passes through."""
    decay_x = tl.where(in_x, tl.sigmoid(load(gates, in_x) + bias_x), 1.0)
    decay_y = decay_x if TURNS else tl.where(in_y, tl.sigmoid(load(gates + pairs, in_y) + bias_y), 1.0)
    return decay_x, decay_y


@jit
def _advance(
    decay_x: tl.tensor,
    decay_y: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    carried: tl.tuple,
    angles: tl.tuple,
    TURNS: tl.constexpr,
    ROWS: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]]:
    """A tile's states, from its drives. `carried` holds the last states and the decays so far. `angles` holds the
    cosine and sine of each row's turn and of a whole tile's, which are the same for every tile."""
    last_x, last_y, whole_x, whole_y = carried
    if TURNS:
        cos, sin, tile_cos, tile_sin = angles
        decay_x, x, y = tl.associative_scan(
            (decay_x, cos * x + sin * y, cos * y - sin * x), 0, _compose_pairs
        )
        decay_y = decay_x
    else:
        decay_x, x = tl.associative_scan((decay_x, x), 0, _compose)
        decay_y, y = tl.associative_scan((decay_y, y), 0, _compose)
    x, y = x + decay_x * last_x, y + decay_y * last_y
    last_x, last_y = _last(x, ROWS), _last(y, ROWS)
    if TURNS:
        x, y = cos * x - sin * y, sin * x + cos * y
        last_x, last_y = tile_cos * last_x - tile_sin * last_y, tile_sin * last_x + tile_cos * last_y
    return x, y, (last_x, last_y, whole_x * _last(decay_x, ROWS), whole_y * _last(decay_y, ROWS))


@jit
def _begin(
    starts: tl.tensor, in_x: tl.tensor, in_y: tl.tensor, pairs: tl.tensor, SUMMARY: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    ones = tl.full(in_x.shape, 1.0, tl.float32)
    if SUMMARY:
        x, y = ones - 1, ones - 1
    else:
        x, y = load(starts, in_x), load(starts + pairs, in_y)
    return x, y, ones, ones


@jit
def _store_pair(
    place: tl.tensor, x: tl.tensor, y: tl.tensor, in_x: tl.tensor, in_y: tl.tensor, pairs: tl.tensor
) -> None:
    tl.store(place, x, in_x)
    tl.store(place + pairs, y, in_y)


@jit
def _scales(
    gain: tl.tensor, keep: tl.tensor, inside: tl.tensor, TURNS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """A channel's dropout and its gain."""
    return load(keep, inside), load(gain, inside) if TURNS else tl.full(inside.shape, 1.0, tl.float32)


@jit
def _release(state: tl.tensor, release: tl.tensor, scales: tl.tuple) -> tl.tensor:
    return state * release * tl.sigmoid(release) * (scales[0] * scales[1])


@jit
def scan(
    projected: tl.tensor,
    vectors: tl.tensor,
    turns: tl.tensor,
    keep: tl.tensor,
    hidden: tl.tensor,
    mixed: tl.tensor,
    starts: tl.tensor,
    ends: tl.tensor,
    decays: tl.tensor,
    length: tl.tensor,
    span: tl.tensor,
    spans: tl.tensor,
    width: tl.tensor,
    pairs: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    STAGES: tl.constexpr,
    TURNS: tl.constexpr,
    SUMMARY: tl.constexpr,
    SAVES: tl.constexpr,
) -> None:
    sequence, first = (tl.program_id(0) // spans).to(tl.int64), tl.program_id(0) % spans * span
    c, k = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :], tl.arange(0, ROWS)[:, None]
    has_x, has_y, own = c < pairs, c + pairs < width, tl.program_id(0).to(tl.int64) * width + c
    gates = pairs if TURNS else width
    bias_x, bias_y, turn = load(vectors + c, has_x), load(vectors + pairs + c, has_y), load(turns + c, has_x)
    of_x = _scales(vectors + gates + c, keep + sequence * width + c, has_x, TURNS)
    of_y = _scales(vectors + gates + pairs + c, keep + sequence * width + pairs + c, has_y, TURNS)
    cos, sin = _angle(turn * k)
    tile_cos, tile_sin = _angle(turn * ROWS)
    carried = _begin(starts + own, has_x, has_y, pairs, SUMMARY)
    for start in tl.range(0, span, ROWS, num_stages=STAGES):
        t = first + start + k
        in_x, in_y, row = (t < length) & has_x, (t < length) & has_y, sequence * length + t
        at_gate, narrow = projected + row * (gates + 2 * width) + c, row * width + c
        decay_x, decay_y = _decays(at_gate, bias_x, bias_y, in_x, in_y, pairs, TURNS)
        u, v = load(at_gate + gates, in_x), load(at_gate + gates + pairs, in_y)
        angles = cos, sin, tile_cos, tile_sin
        x, y, carried = _advance(
            decay_x, decay_y, (1 - decay_x) * u, (1 - decay_y) * v, carried, angles, TURNS, ROWS
        )
        if not SUMMARY:
            if SAVES:
                _store_pair(hidden + narrow, x, y, in_x, in_y, pairs)
            x = _release(x, load(at_gate + gates + width, in_x), of_x)
            y = _release(y, load(at_gate + gates + width + pairs, in_y), of_y)
            _store_pair(mixed + narrow, x, y, in_x, in_y, pairs)
    _store_pair(ends + own, carried[0], carried[1], has_x, has_y, pairs)
    if SUMMARY:
        _store_pair(decays + own, carried[2], carried[3], has_x, has_y, pairs)


@jit
def carry(
    decays: tl.tensor,
    ends: tl.tensor,
    starts: tl.tensor,
    spans: tl.tensor,
    width: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Fills in each sequence's `starts` after the first."""
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    first = tl.program_id(0).to(tl.int64) * spans * width + c
    last = load(starts + first, c < width)
    for start in range(0, spans - 1, ROWS):
        number = start + tl.arange(0, ROWS)[:, None]
        inside, at = (number < spans - 1) & (c < width), first + number * width
        decay, drive = tl.associative_scan((load(decays + at, inside), load(ends + at, inside)), 0, _compose)
        states = drive + decay * last
        tl.store(starts + at + width, states, inside)
        last = _last(states, ROWS)


@jit
def _open(
    d_mixed: tl.tensor, release: tl.tensor, inside: tl.tensor, kept: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The gradient of what is read; and that of the release, for each unit read."""
    given = load(release, inside)
    opened = tl.sigmoid(given)
    d_opened = load(d_mixed, inside) * kept * opened
    return d_opened * given, d_opened * (1 + given * (1 - opened))


@jit
def _close(
    d_value: tl.tensor,
    opening: tl.tuple,
    gain: tl.tensor,
    at_state: tl.tensor,
    at_value: tl.tensor,
    at_d_value: tl.tensor,
    inside: tl.tensor,
    width: tl.tensor,
) -> tuple[tl.tensor, tl.tensor]:
    """Stores the gradients of a value and a release. Returns those of the gate and the gain."""
    d_read, d_release = opening
    state = load(at_state, inside)
    tl.store(at_d_value, d_value, inside)
    tl.store(at_d_value + width, d_release * gain * state, inside)
    # h[t] - v is decay * (h[t-1] - v). Both are 0 outside.
    return d_value * (state - load(at_value, inside)), d_read * state


@jit
def scan_backward(
    d_mixed: tl.tensor,
    projected: tl.tensor,
    vectors: tl.tensor,
    turns: tl.tensor,
    keep: tl.tensor,
    hidden: tl.tensor,
    d_projected: tl.tensor,
    d_vectors_by_span: tl.tensor,
    starts: tl.tensor,
    ends: tl.tensor,
    decays: tl.tensor,
    length: tl.tensor,
    span: tl.tensor,
    spans: tl.tensor,
    width: tl.tensor,
    pairs: tl.tensor,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
    STAGES: tl.constexpr,
    TURNS: tl.constexpr,
    SUMMARY: tl.constexpr,
) -> None:
    """The gradient obeys the same recurrence, so spans and a tile's rows run backwards in time."""
    sequence, after = (tl.program_id(0) // spans).to(tl.int64), (spans - tl.program_id(0) % spans) * span
    c, k = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :], tl.arange(0, ROWS)[:, None]
    has_x, has_y, own = c < pairs, c + pairs < width, tl.program_id(0).to(tl.int64) * width + c
    gates = pairs if TURNS else width
    bias_x, bias_y, turn = load(vectors + c, has_x), load(vectors + pairs + c, has_y), load(turns + c, has_x)
    of_x = _scales(vectors + gates + c, keep + sequence * width + c, has_x, TURNS)
    of_y = _scales(vectors + gates + pairs + c, keep + sequence * width + pairs + c, has_y, TURNS)
    cos, sin = _angle(-turn * (k + 1))
    tile_cos, tile_sin = _angle(-turn * ROWS)
    carried, columns = _begin(starts + own, has_x, has_y, pairs, SUMMARY), gates + 2 * width
    zeros = tl.zeros((ROWS, CHANNELS), tl.float32)
    d_bias_x, d_bias_y, d_gain_x, d_gain_y = zeros, zeros, zeros, zeros
    for start in tl.range(0, span, ROWS, num_stages=STAGES):
        t = after - 1 - start - k
        in_x, in_y, row = (t < length) & has_x, (t < length) & has_y, sequence * length + t
        at_gate, at_d_gate, narrow = (
            projected + row * columns + c,
            d_projected + row * columns + c,
            row * width + c,
        )
        goes_on, angles = t + 1 < length, (cos, sin, tile_cos, tile_sin)
        next_x, next_y = _decays(
            at_gate + columns, bias_x, bias_y, goes_on & has_x, goes_on & has_y, pairs, TURNS
        )
        open_x = _open(d_mixed + narrow, at_gate + gates + width, in_x, of_x[0])
        open_y = _open(d_mixed + narrow + pairs, at_gate + gates + width + pairs, in_y, of_y[0])
        x, y, carried = _advance(
            next_x, next_y, open_x[0] * of_x[1], open_y[0] * of_y[1], carried, angles, TURNS, ROWS
        )
        if not SUMMARY:
            decay_x, decay_y = _decays(at_gate, bias_x, bias_y, in_x, in_y, pairs, TURNS)
            state, value, d_value = hidden + narrow, at_gate + gates, at_d_gate + gates
            x, gained_x = _close(x * (1 - decay_x), open_x, of_x[1], state, value, d_value, in_x, width)
            y, gained_y = _close(
                y * (1 - decay_y), open_y, of_y[1], state + pairs, value + pairs, d_value + pairs, in_y, width
            )
            if TURNS:
                tl.store(at_d_gate, x + y, in_x)
                d_bias_x, d_gain_x, d_gain_y = d_bias_x + x + y, d_gain_x + gained_x, d_gain_y + gained_y
            else:
                d_bias_x, d_bias_y = d_bias_x + x, d_bias_y + y
                _store_pair(at_d_gate, x, y, in_x, in_y, pairs)
    _store_pair(ends + own, carried[0], carried[1], has_x, has_y, pairs)
    if SUMMARY:
        _store_pair(decays + own, carried[2], carried[3], has_x, has_y, pairs)
    elif TURNS:
        d_vectors = d_vectors_by_span + tl.program_id(0).to(tl.int64) * (pairs + width) + c
        tl.store(d_vectors, _total(d_bias_x), has_x)
        _store_pair(d_vectors + gates, _total(d_gain_x), _total(d_gain_y), has_x, has_y, pairs)
    else:
        _store_pair(d_vectors_by_span + own, _total(d_bias_x), _total(d_bias_y), has_x, has_y, pairs)


@jit
def _total(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tile, 0)[None, :]
