"""Finds held-out text, such as a question, in any field of a training row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.overlap.detectors import GRAM_WORDS
from dogma_corpus.overlap.views import Places
from dogma_corpus.rows import words
from dogma_corpus.rows.profiles import LONG, ColumnProfile, Profile, is_worded
from dogma_corpus.rows.tables import Stretch
from dogma_corpus.rows.words import Runs, Words

SIDE_WORDS = 8  # Of a field beside the main one. Short answers recur without any leak.
CONTAINED_WORDS = 6  # Of text that is looked for inside longer text.
NEAR_SHARE, PASSAGE_GRAMS = 0.75, 4  # Of a field's grams, either of which makes a near-duplicate.
MOST_ROWS, MOST_MAIN_ROWS = 2, 20  # That may hold one text before it is boilerplate.
_LEAST_NOVELTY = 1 / 3
_FEWEST_FOR_A_TEMPLATE = 5
_QUESTION = re.compile(
    r"(.*[._])?(question|prompt|query|problem|text|sentence\d?|user\.content|human\.value)"
)
_ANSWER = re.compile(r"answer|label|categor|class|intent|output|response|target|option|choice|assistant|gpt")


class Field:
    """The texts of one held-out column that say something of their own."""

    def __init__(self, column: ColumnProfile, *, is_main: bool, is_question: bool, near: bool) -> None:
        self.column, self.is_main, self.is_question, self._near = column, is_main, is_question, near
        text, lengths = column.text, np.diff(column.text.bounds)
        self.rows = column.rows[column.worded]
        telling = column.counts[column.worded] <= MOST_ROWS
        if not is_main:
            telling &= (lengths >= SIDE_WORDS) | ((lengths == 1) & (text.letters >= LONG))
        self.telling = np.flatnonzero(telling)
        self._equal_cells = self.telling[np.argsort(text.cells[self.telling])]
        self._equal = text.cells[self._equal_cells]
        long = telling & (lengths >= CONTAINED_WORDS) & (np.maximum(lengths, text.letters) >= LONG)
        cells, starts, ends = _grams(text, np.flatnonzero(long))
        hashes = words.of_runs(text.words, starts, ends)
        self._grams_in = np.bincount(cells, minlength=len(lengths))
        # Grams that several held-out cells hold are a template's.
        distinct, which = np.unique(hashes, return_inverse=True)
        holders = np.unique(_packed(*Runs(distinct, ends - starts).find(text))) >> 32
        rare = np.flatnonzero(np.bincount(holders, minlength=len(distinct))[which] <= MOST_ROWS)
        rare = rare[np.argsort(hashes[rare])]
        self._gram_cells, self._runs = cells[rare], Runs(hashes[rare], (ends - starts)[rare])
        self._rare_in = np.bincount(self._gram_cells, minlength=len(lengths))

    def find(self, text: Words) -> tuple[Places, Places, NDArray[np.bool_]]:
        """Pairs of a held-out and a training cell, and whether the one is nearly all in the other."""
        places, equals = words.equal_pairs(self._equal, text.cells)
        hits = np.unique(_packed(*self._runs.find(text)))
        pairs, shared = np.unique(
            _packed(self._gram_cells[hits >> 32], hits & 0xFFFFFFFF), return_counts=True
        )
        ours, theirs = pairs >> 32, pairs & 0xFFFFFFFF
        needed = self._rare_in[ours] * (NEAR_SHARE if self._near else 1)
        copied = (shared >= needed) & (2 * shared >= self._grams_in[ours])
        kept = copied | (self._near & (shared >= PASSAGE_GRAMS))
        return (
            np.append(self._equal_cells[places], ours[kept]),
            np.append(equals, theirs[kept]),
            np.append(np.ones(len(equals), bool), copied[kept]),
        )


def fields_of(table: Profile, *, declared: bool, near: bool) -> list[Field]:
    """A column whose values mostly recur holds labels or boilerplate. The main field is the longest."""
    varied = [
        c for c in table.columns.values() if len(c.worded) and not c.is_id and c.novelty >= _LEAST_NOVELTY
    ]
    inputs = [column for column in varied if not _ANSWER.search(column.name)]
    longest = max(inputs, key=lambda column: int(column.text.letters.sum()), default=None)
    fields = []
    for column in varied:
        is_question = declared or bool(_QUESTION.fullmatch(column.name) and not _ANSWER.search(column.name))
        fields.append(
            Field(column, is_main=is_question or column is longest, is_question=is_question, near=near)
        )
    return fields


@dataclass
class Search:
    """One field's matches in one training table. What is boilerplate shows only once all are in."""

    held: Field
    train: Profile
    _found: dict[str, list[tuple[Places, Places, NDArray[np.bool_]]]] = field(default_factory=dict)

    def add(self, stretch: Stretch) -> None:
        for name, cells in stretch.columns.items():
            if is_worded(cells.words).any():
                ours, theirs, copied = self.held.find(cells.words)
                if len(ours):
                    self._found.setdefault(name, []).append((ours, cells.rows[theirs], copied))

    def matches(self) -> Iterator[tuple[Places, Places]]:
        """Pairs of a held-out and a training row."""
        for name, found in self._found.items():
            ours, rows, copied = map(np.concatenate, zip(*found, strict=True))
            column = self.train.columns.get(name)
            usual = len(column.cells) / column.distinct if column else 1
            if column and usual >= 2 and self._holds_labels(column, len(np.unique(ours))):
                continue
            holders = np.bincount(np.unique(_packed(ours, rows)) >> 32)[ours]
            kept = holders <= usual * np.where(copied & self.held.is_main, MOST_MAIN_ROWS, MOST_ROWS)
            yield self.held.rows[ours[kept]], rows[kept]

    def _holds_labels(self, column: ColumnProfile, found: int) -> bool:
        """Whether a training column whose values recur holds labels, not questions with several answers each."""
        held = self.held
        if held.is_question or not held.is_main:
            return not held.is_question
        # Labels would have recurred in the held-out rows, were there enough of those.
        could_be = held.column.novelty < 1 or len(held.column.cells) ** 2 < 10 * column.distinct
        return could_be and 2 * found > len(held.telling)


def _packed(first: Places, second: Places) -> Places:
    return first << 32 | second


def _grams(text: Words, cells: Places) -> tuple[Places, Places, Places]:
    """Tiles each cell, less the words with which all begin and end, in grams: their cells, starts and ends."""
    starts, ends = text.bounds[cells], text.bounds[cells + 1]
    if len(cells) >= _FEWEST_FOR_A_TEMPLATE:
        shortest = int((ends - starts).min())
        before, after = (
            next((n for n in range(shortest) if np.ptp(text.words[edges + step * n])), 0)
            for edges, step in ((starts, 1), (ends - 1, -1))
        )
        enough = ends - starts - before - after >= CONTAINED_WORDS
        starts, ends = starts + before * enough, ends - after * enough
    counts = -((starts - ends) // GRAM_WORDS)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    first, last = np.repeat(starts, counts), np.repeat(ends, counts)
    stops = np.minimum(first + GRAM_WORDS * (steps + 1), last)
    return np.repeat(cells, counts), np.maximum(stops - GRAM_WORDS, first), stops
