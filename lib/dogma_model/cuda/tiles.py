"""How each kernel's work is cut up. The tiles are the best of a sweep on an H100."""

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
EXPAND, EXPAND_DEPTH = Tile(128, 128, 4, 3), 64
NORM_WIDTHS = 256, 512, 1024, 2048  # Those whose tiles are compiled ahead.
_SCANS_THAT_FILL_A_GPU = 64 * 1280
# Whole tiles, and whole turns, so that a state leaves a span at the angle at which it came.
_SHORTEST_SPAN = math.lcm(PERIOD, SCAN.rows, SCAN_BACKWARD.rows, 16)
_PARTS_OF_GRADIENT, _PARTS_FROM_WIDTH = 8, 1024  # For less, cuBLAS cuts the product up by itself.


def norm(width: int, convolves: bool) -> Tile:
    channels = max(1 << (width - 1).bit_length(), NORM_WIDTHS[0])
    return Tile(
        32 if convolves else 8, channels, min(max(channels // 512, 1), 16), 3 if channels <= 4096 else 1
    )


def norm_backward(width: int, convolves: bool) -> Tile:
    return norm(width, convolves)


def parts_of_gradient(rows: int, width: int) -> int:
    return math.gcd(rows, _PARTS_OF_GRADIENT) if width >= _PARTS_FROM_WIDTH else 1


def spans(sequences: int, length: int, width: int) -> tuple[int, int]:
    """Into how many spans time is cut, and their length. Cutting costs a second read, so a wide batch has one."""
    wanted = max(_SCANS_THAT_FILL_A_GPU // (sequences * width), 1)
    span = -(-length // (wanted * _SHORTEST_SPAN)) * _SHORTEST_SPAN
    return -(-length // span), span
