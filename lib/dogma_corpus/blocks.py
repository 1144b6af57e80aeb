"""Cuts long records at places that their content chooses, so that an edit moves no distant cut."""

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.jit import kernel
from dogma_corpus.pieces import BLOCK

_WINDOW = 16  # The symbols before a place that decide whether it is a cut.
_LONGEST = 8  # In blocks. A repeat may never offer a cut.
_BREAKS = (b"\n\n", b"\n", b" ")
_SHORTEST_REACH = 256
_GEARS = np.random.RandomState(0).randint(0, 2**64, 256, np.uint64)  # RandomState's stream is frozen.


def is_dna(symbols: bytes) -> bool:
    return not symbols.translate(None, b"ACGT")


def block_ends(symbols: bytes, block: int = BLOCK) -> list[int]:
    """Where each block ends. Text is cut between paragraphs, else lines, else words."""
    values, dna = np.frombuffer(symbols, np.uint8), is_dna(symbols)
    shortest, reach = max(block // 4, _WINDOW), max(block, _SHORTEST_REACH)
    ends = [0]
    while True:
        stop = min(ends[-1] + _LONGEST * reach, len(symbols))
        cut = _next_cut(values, _GEARS, ends[-1] + shortest, stop, 2**32 // max(block - shortest, 1))
        if not dna:
            cut = _next_break(symbols, cut, reach)
        if cut + shortest > len(symbols):
            return [*ends[1:], len(symbols)]
        ends.append(cut)


def _next_break(text: bytes, at: int, reach: int) -> int:
    for mark in _BREAKS:
        if (found := text.find(mark, at, at + reach)) >= 0:
            return found + len(mark)
    while at < len(text) and text[at] & 0xC0 == 0x80:  # Inside a UTF-8 character.
        at += 1
    return at


@kernel
def _next_cut(values: NDArray[np.uint8], gears: NDArray[np.uint64], start: int, stop: int, odds: int) -> int:
    state = np.uint64(0)
    for at in range(start - _WINDOW, stop):
        state = (state << np.uint64(64 // _WINDOW)) + gears[values[at]]
        if at + 1 >= start and state >> np.uint64(32) < np.uint64(odds):
            return at + 1
    return stop
