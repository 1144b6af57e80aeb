"""Cells as hashed words, so that case, accents, quotes, punctuation and a number's spelling do not count."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.jit import helper, kernel
from dogma_corpus.overlap.views import Bytes, Places

Hashes = NDArray[np.uint64]

DIGITS = 12  # Of a fraction. Saving a table again may change those beyond.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MARKS = re.compile("[\u0300-\u036f\u200b-\u200d\u2018\u2019\ufeff]")
_PUNCTUATION = re.compile("[\u00a1\u00ab\u00bb\u00bf\u2000-\u206f\u3000-\u3003]")
_LETTER, _DIGIT, _SIGN, _SPACE, _SILENT, _WIDE, _END = range(7)
_CLASSES = np.full(256, _LETTER, np.uint8)
_CLASSES[:128] = _SPACE
_CLASSES[list(b"abcdefghijklmnopqrstuvwxyz")] = _LETTER
_CLASSES[list(b"0123456789")] = _DIGIT
_CLASSES[list(b"+-*/<=>^%&#@")] = _SIGN
_CLASSES[ord("'")] = _SILENT
_CLASSES[0xE3:0xEA] = _WIDE  # These begin Chinese and Japanese characters, each of which is a word.
_CLASSES[0] = _END


class Words(NamedTuple):
    words: Hashes
    bounds: Places  # Cell c is words[bounds[c] : bounds[c + 1]].
    cells: Hashes  # 0 for one without words.
    letters: Places
    digits: Places


def of_cells(cells: Sequence[str]) -> Words:
    text = "\0".join(cells) + "\0"
    if text.count("\0") != len(cells):
        text = "".join(cell.replace("\0", " ") + "\0" for cell in cells)
    if not text.isascii():
        text = _PUNCTUATION.sub(" ", _MARKS.sub("", unicodedata.normalize("NFKD", text.casefold())))
    values = np.frombuffer(bytearray(text.lower().encode(errors="backslashreplace")), np.uint8)
    return Words(*_split(values, _CLASSES, len(cells)))


def joined(parts: Sequence[Words]) -> Words:
    lengths = np.concatenate([np.diff(part.bounds) for part in parts])
    return Words(
        np.concatenate([part.words for part in parts]),
        np.append(0, np.cumsum(lengths)),
        np.concatenate([part.cells for part in parts]),
        np.concatenate([part.letters for part in parts]),
        np.concatenate([part.digits for part in parts]),
    )


def mixed(hashes: Hashes) -> Hashes:
    """Spreads hashes, so that their sums stand for sets and their order is random."""
    hashes = (hashes ^ hashes >> np.uint64(31)) * _ODD
    return (hashes ^ hashes >> np.uint64(29)) * _ODD


@helper
def _then(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state + value + np.uint64(1)) * _ODD
    return state ^ state >> np.uint64(29)


@helper
def _number(values: Bytes, at: int) -> tuple[int, np.uint64, int]:
    """If the cell at `at` is one number: where it ends, its hash and its significant digits. Else -1."""
    while values[at] == 32:
        at += 1
    negative = values[at] == 45
    at += negative or values[at] == 43
    mantissa, digits, exponent, seen, fraction = 0, 0, 0, False, False
    while 48 <= values[at] <= 57 or (not fraction and (values[at] == 46 or values[at] == 44)):
        if values[at] < 48:
            fraction = True
        elif digits < 18:
            mantissa, exponent, seen = (
                10 * mantissa + int(np.int64(values[at])) - 48,
                exponent - fraction,
                True,
            )
            digits += mantissa > 0
        elif not fraction:
            return -1, np.uint64(0), 0
        at += 1
    if seen and values[at] == 101:
        sign, power, first = 1 - 2 * (values[at + 1] == 45), 0, at + 1
        at = first = first + (values[first] == 45 or values[first] == 43)
        while 48 <= values[at] <= 57 and at < first + 3:
            power, at = 10 * power + int(np.int64(values[at])) - 48, at + 1
        seen, exponent = at > first, exponent + sign * power
    while values[at] == 32:
        at += 1
    if not seen or values[at]:
        return -1, np.uint64(0), 0
    while digits > DIGITS and exponent < 0:
        mantissa = (mantissa + 5 * (digits == DIGITS + 1)) // 10
        digits, exponent = digits - 1, exponent + 1
    while mantissa and mantissa % 10 == 0:
        mantissa, digits, exponent = mantissa // 10, digits - 1, exponent + 1
    scale = 2 * (exponent + 4096) + negative if mantissa else 0
    return at, _then(_then(_ODD, np.uint64(mantissa)), np.uint64(scale)), digits


@kernel
def _split(values: Bytes, classes: Bytes, count: int) -> tuple[Hashes, Places, Hashes, Places, Places]:
    words, bounds = np.empty(len(values), np.uint64), np.zeros(count + 1, np.int64)
    cells, letters, digits = np.zeros(count, np.uint64), np.zeros(count, np.int64), np.zeros(count, np.int64)
    at = made = 0
    for cell in range(count):
        end, word, figures = _number(values, at)
        if end >= 0:
            words[made], digits[cell] = word, figures
            at, made = end, made + 1
        word, previous = np.uint64(0), _SPACE
        while True:
            byte = values[at]
            kind = int(np.int64(classes[byte]))
            at += 1
            if kind == _SILENT:
                continue
            if byte == 45 and previous == _LETTER and classes[values[at]] == _LETTER:
                kind = _SPACE  # A hyphen.
            alone = kind >= _SIGN or previous == _SIGN or (previous == _WIDE and byte >> 6 != 2)
            if word and alone:
                words[made], word, made = word, np.uint64(0), made + 1
            if kind == _END:
                break
            if kind != _SPACE:
                word = _then(word, np.uint64(byte))
                letters[cell] += kind in (_LETTER, _WIDE)
                digits[cell] += kind == _DIGIT
            previous = previous if previous == _WIDE and byte >> 6 == 2 else kind
        bounds[cell + 1] = made
        for place in range(bounds[cell], made):
            cells[cell] = _then(cells[cell], words[place])
    return words[:made].copy(), bounds, cells, letters, digits


@kernel
def of_runs(words: Hashes, starts: Places, ends: Places) -> Hashes:
    """The hash of each run of words. That of a whole cell is the cell's."""
    hashes = np.zeros(len(starts), np.uint64)
    for run in range(len(starts)):
        for place in range(starts[run], ends[run]):
            hashes[run] = _then(hashes[run], words[place])
    return hashes


class Runs:
    """Finds known runs of words inside cells."""

    def __init__(self, hashes: Hashes, lengths: Places) -> None:
        """`hashes` are sorted."""
        self._hashes = hashes
        self._shortest, self._longest = int(lengths.min(initial=1 << 30)), int(lengths.max(initial=0))
        self._shift = 64 - min(max(len(hashes).bit_length() + 5, 12), 27)
        self._sieve = np.zeros(1 << (64 - self._shift), np.uint8)
        self._sieve[hashes >> np.uint64(self._shift)] = 1

    def find(self, text: Words) -> tuple[Places, Places]:
        """The run and the cell of each occurrence."""
        found = _sift(text.words, text.bounds, self._sieve, self._shift, self._shortest, self._longest)
        hashes, cells = np.array(found, np.int64).reshape(-1, 2).T
        runs, occurrences = equal_pairs(self._hashes, hashes.astype(np.uint64))
        return runs, cells[occurrences]


def equal_pairs(ordered: Hashes, wanted: Hashes) -> tuple[Places, Places]:
    """Every pair of places at which a sorted array and another hold the same hash."""
    firsts = np.searchsorted(ordered, wanted)
    hits = (
        np.flatnonzero(ordered[np.minimum(firsts, len(ordered) - 1)] == wanted)
        if len(ordered)
        else firsts[:0]
    )
    firsts = firsts[hits]
    counts = np.searchsorted(ordered, wanted[hits], "right") - firsts
    return np.arange(counts.sum()) + np.repeat(firsts + counts - np.cumsum(counts), counts), np.repeat(
        hits, counts
    )


@kernel
def _sift(words: Hashes, bounds: Places, sieve: Bytes, shift: int, shortest: int, longest: int) -> list[int]:
    found = []
    for cell in range(len(bounds) - 1):
        for start in range(bounds[cell], bounds[cell + 1] - shortest + 1):
            state = np.uint64(0)
            for place in range(start, min(start + longest, bounds[cell + 1])):
                state = _then(state, words[place])
                if place - start + 1 >= shortest and sieve[state >> np.uint64(shift)]:
                    found.append(int(np.int64(state)))
                    found.append(cell)
    return found
