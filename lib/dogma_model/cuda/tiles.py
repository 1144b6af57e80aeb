"""How each kernel's work is cut up. The tiles are the best of a sweep on an H100 or an H200."""

import math
from typing import NamedTuple

from dogma_model.turning_recurrence import PERIOD


class Tile(NamedTuple):
    rows: int
    channels: int
    warps: int
    stages: int = 0  # Of a loop's loads that are under way at once, for a kernel that takes it.

    def grid(self, rows: int, channels: int = 1) -> tuple[int, int]:
        return -(-rows // self.rows), -(-channels // self.channels)


# A scan's channels are pairs.
SCAN, SCAN_BACKWARD, CARRY = Tile(4, 64, 2, 3), Tile(4, 64, 2, 3), Tile(256, 8, 4)
TAPS, TAPS_BACKWARD = Tile(8, 128, 1), Tile(32, 64, 1)
EXPAND, EXPAND_DEPTH = Tile(128, 128, 4, 3), 64
NORM_WIDTHS = 256, 1024, 2048  # One for each of the norms' tiles.
_SCANS_THAT_FILL_A_GPU = 64 * 1280
# Whole tiles, and whole turns, so that a state leaves a span at the angle at which it came.
_SHORTEST_SPAN = 4 * math.lcm(PERIOD, SCAN.rows, SCAN_BACKWARD.rows)


def norm(width: int) -> Tile:
    return Tile(4, 256, 4) if width <= 256 else Tile(1, 2048, 4)


def norm_backward(width: int) -> Tile:
    return Tile(2, 256, 2) if width <= 256 else Tile(1, 1024, 2) if width <= 1024 else Tile(1, 2048, 4)


def spans(sequences: int, length: int, width: int) -> tuple[int, int]:
    """Into how many spans time is cut, and their length. Cutting costs a second read, so a wide batch has one."""
    wanted = max(_SCANS_THAT_FILL_A_GPU // (sequences * width), 1)
    span = -(-length // (wanted * _SHORTEST_SPAN)) * _SHORTEST_SPAN
    return -(-length // span), span
