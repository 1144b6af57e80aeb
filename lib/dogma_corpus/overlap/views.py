"""A batch of pieces as a search reads it: as bytes, as runs of bases, or as bare letters."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.blocks import is_dna
from dogma_corpus.pieces import Piece

Bytes = NDArray[np.uint8]
Places = NDArray[np.int64]

SHORTEST_RUN = 24  # Of bases. No shorter one can reach a significant score.
_SKIPPED, _OTHER = 4, 5
_BASE_CODES = bytes(
    {**dict(zip(b"ACGTUacgtu", [0, 1, 2, 3, 3] * 2, strict=True))}.get(
        byte, _SKIPPED if byte in b" \t\r\n0123456789-.~" else _OTHER
    )
    for byte in range(256)
)
_IS_OTHER = bytes(code == _OTHER for code in range(256))
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


class Span(NamedTuple):
    """A stretch of the batch's piece with this number."""

    piece: int
    start: int
    end: int


class Match(NamedTuple):
    held: Span
    train: Span
    identity: float = 1.0
    reverse: bool = False


@dataclass(frozen=True)
class View:
    """Runs of values, end to end. No run crosses from one piece into the next."""

    values: Bytes
    bounds: Places  # Run r is values[bounds[r] : bounds[r + 1]].
    piece_bounds: Places
    starts: Places | None = None  # The bytes that each value came from, unless they are the same places.
    ends: Places | None = None
    word_starts: NDArray[np.bool_] | None = None  # One longer than the values.

    def spans(self, starts: Places, ends: Places) -> list[Span]:
        if self.starts is not None and self.ends is not None:
            starts, ends = self.starts[starts], self.ends[ends - 1]
        pieces = np.searchsorted(self.piece_bounds, starts, "right") - 1
        origins = self.piece_bounds[pieces]
        return list(map(Span, pieces.tolist(), (starts - origins).tolist(), (ends - origins).tolist()))


class Views:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        symbols = [piece.symbols for piece in pieces]
        joined = b"".join(symbols)
        bounds = np.cumsum([0, *map(len, symbols)], dtype=np.int64)
        self.all_dna = is_dna(joined)
        self.raw = View(_array(joined), bounds, bounds)
        codes = _array(joined.translate(_BASE_CODES))
        self.bases = View(codes, bounds, bounds) if self.all_dna else _base_runs(codes, bounds)
        self._symbols = symbols

    def letters(self) -> View:
        """The text without case, accents, spacing or punctuation: a run for each piece that is not DNA."""
        numbers = [] if self.all_dna else [n for n, s in enumerate(self._symbols) if not is_dna(s)]
        return _letters([self._symbols[n] for n in numbers], self.raw.bounds[numbers], self.raw.bounds)


def has_bases(text: bytes) -> bool:
    """Whether `Views` would find a run of bases in it."""
    return bytes(SHORTEST_RUN) in text.translate(_BASE_CODES).translate(_IS_OTHER, bytes([_SKIPPED]))


def _array(data: bytes) -> Bytes:
    # Writable like every other array here, or Numba would compile each kernel twice.
    return np.frombuffer(bytearray(data), np.uint8)


def _base_runs(codes: Bytes, bounds: Places) -> View:
    """Reads through white space, digits and gaps, as a sequence is wrapped, numbered and aligned in a document."""
    places = np.flatnonzero(codes < _SKIPPED)
    breaks = codes == _OTHER
    breaks[bounds[:-1]] = True
    runs = np.cumsum(breaks, dtype=np.int32)[places]
    lengths = np.bincount(runs)
    places = places[lengths[runs] >= SHORTEST_RUN]
    run_bounds = np.cumsum(np.append(0, lengths[lengths >= SHORTEST_RUN]))
    return View(codes[places], run_bounds, bounds, places, places + 1)


@cache
def _fold(character: str) -> bytes:
    """What is left of a character: letters, nothing, or a space where it parts words."""
    folded = ""
    for plain in unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()):
        category = unicodedata.category(plain)
        if unicodedata.combining(plain) or category == "Cf" or plain in "'\u2019":
            continue
        if category[0] not in "LNM":
            folded += " "
        else:
            folded += f" {plain} " if unicodedata.name(plain, "").startswith(_UNSPACED_SCRIPTS) else plain
    return folded.encode()


def _letters(texts: list[bytes], origins: Places, piece_bounds: Places) -> View:
    joined = b"".join(texts)
    bounds = np.cumsum([0, *map(len, texts)], dtype=np.int64)
    offsets = np.append(np.flatnonzero(np.frombuffer(joined, np.uint8) & 0xC0 != 0x80), len(joined))
    characters = np.frombuffer(joined.decode().encode("utf-32-le"), "<u4")
    present = np.flatnonzero(np.bincount(characters))
    folds = [_fold(chr(character)) for character in present]
    sizes = np.zeros(int(present.max(initial=0)) + 1, np.int64)
    sizes[present] = [len(fold) for fold in folds]

    # Each character is replaced by its fold, and `sources` remembers which one each byte came from.
    counts = sizes[characters]
    sources = np.repeat(np.arange(len(characters)), counts)
    shifts = np.cumsum(sizes)[characters] - np.cumsum(counts)
    folded = _array(b"".join(folds))[np.arange(len(sources)) + shifts[sources]]

    kept = np.flatnonzero(folded != ord(" "))
    starts, ends = offsets[sources[kept]], offsets[sources[kept] + 1]
    run_bounds = np.searchsorted(starts, bounds)
    word_starts = np.append(np.diff(kept, prepend=-2) > 1, True)
    word_starts[run_bounds] = True
    moved = np.repeat(origins - bounds[:-1], np.diff(run_bounds))
    return View(folded[kept], run_bounds, piece_bounds, starts + moved, ends + moved, word_starts)
