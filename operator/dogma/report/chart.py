"""Lays out J over the rounds, and a training curve. What is drawn is bounded by the picture, not by history."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from dogma.report.figures import Point, Series

WIDE, NARROW, HEIGHT = 1100, 340, 300
LEFT, MARGIN, STRIP, TOP, BOTTOM = 58, 14, 18, 48, 256
_PIXELS_A_TICK, _PIXELS_A_FULL_MARK = 80, 9
_ROOM_ABOVE_LIVE = 1.5  # In spans of the live model's J.
_GRAIN = 5  # Of dense marks of one phase within this many pixels, one is drawn.

Scale = Callable[[float], float]


@dataclass(frozen=True)
class Mark:
    point: Point
    x: float
    y: float
    is_above: bool
    whisker: tuple[float, float] | None


@dataclass(frozen=True)
class Chart:
    series: Series
    width: int
    marks: list[Mark]
    live_path: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    is_dense: bool


@dataclass(frozen=True)
class Curve:
    width: int
    path: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def curve(points: list[tuple[float, float]], width: int) -> Curve:
    """The first steps of training are far above all the rest, so the scale leaves out the highest twentieth."""
    losses, last = sorted(loss for _, loss in points), points[-1][0] or 1
    low, high = _padded(losses[0], losses[-1 - len(losses) // 20])
    x_of, y_of = _scales(0, last, low, high, width)
    return Curve(
        width,
        "M" + "L".join(f"{x_of(done)} {y_of(loss)}" for done, loss in points if loss <= high),
        [(x_of(value), label) for value, label in _ticks(0, last, width // (2 * _PIXELS_A_TICK) + 1)],
        [(y_of(value), label) for value, label in _ticks(low, high, 6)],
    )


def lay_out(series: Series, width: int = WIDE) -> Chart:
    positions = [*(p.position for p in series.points), *(step.position for step in series.live)]
    first, last = min(positions) - 0.5, max(positions) + 0.5
    low, high = _range_of(series)
    x_of, y_of = _scales(first, last, low, high, width)
    is_dense = len(series.points) > width // _PIXELS_A_FULL_MARK
    marks: dict[object, Mark] = {}
    for number, point in enumerate(series.points):
        is_above, whisker = point.objective > high, None
        if not (is_dense or is_above or point.against is None or point.low is None or point.high is None):
            whisker = y_of(point.against + point.low), y_of(point.against + point.high)
        x, y = x_of(point.position), STRIP if is_above else y_of(point.objective)
        key = (point.phase, x // _GRAIN, y // _GRAIN) if is_dense else number
        marks[key] = Mark(point, x, y, is_above, whisker)

    path, is_open = [], False
    for step in series.live:
        path += [f"H{x_of(step.position)}"] * is_open
        if step.objective is not None:
            y = y_of(step.objective)
            path.append(f"V{y}" if is_open else f"M{x_of(step.position)} {y}")
        is_open = step.objective is not None
    return Chart(
        series,
        width,
        sorted(marks.values(), key=lambda mark: mark.point.phase != "Rejected"),
        "".join(path + [f"H{width - MARGIN}"] * is_open),
        [(x_of(value), label) for value, label in _ticks(first, last, width // _PIXELS_A_TICK, least_step=1)],
        [(y_of(value), label) for value, label in _ticks(low, high, 6)],
        is_dense,
    )


def _scales(first: float, last: float, low: float, high: float, width: int) -> tuple[Scale, Scale]:
    def x_of(position: float) -> float:
        return round(LEFT + (position - first) / (last - first) * (width - MARGIN - LEFT), 1)

    def y_of(value: float) -> float:
        return round(BOTTOM - (min(max(value, low), high) - low) / (high - low) * (BOTTOM - TOP), 1)

    return x_of, y_of


def _range_of(series: Series) -> tuple[float, float]:
    """Around the live model's J, since one failed probe costs more than a hundred rounds gain."""
    live = [step.objective for step in series.live if step.objective is not None]
    values = [*live, *(point.objective for point in series.points)]
    if len(set(live)) > 1:
        ceiling = max(live) + _ROOM_ABOVE_LIVE * (max(live) - min(live))
        values = [value for value in values if value <= ceiling]
    top = max(values)
    for point in series.points:
        if point.objective <= top and not (point.against is None or point.low is None or point.high is None):
            values += [point.against + point.low, point.against + point.high]
    return _padded(min(values), max(values))


def _padded(low: float, high: float) -> tuple[float, float]:
    margin = max((high - low) * 0.07, abs(high) * (1e-9 if high > low else 0.01), 1e-12)
    return low - margin, high + margin


def _ticks(low: float, high: float, most: int, least_step: float = 0) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten, with as many digits as tell them apart."""
    rough = max((high - low) / most, least_step)
    power = math.floor(math.log10(rough))
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10.0**power) >= rough)
    values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    decimals = max(-math.floor(math.log10(step)), 0)
    is_plain = max(abs(low), abs(high)) < 1e8 and decimals <= 7
    return [(value, f"{value:,.{decimals}f}" if is_plain else f"{value:.4g}") for value in values]
