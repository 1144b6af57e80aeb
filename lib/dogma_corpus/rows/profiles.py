"""What a table's own values say of its columns: which are ids, which are labels, and how rare each value is."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.overlap.views import SHORTEST_RUN, Places
from dogma_corpus.rows import words
from dogma_corpus.rows.tables import Cells, Stretch
from dogma_corpus.rows.words import Hashes, Words

FEWEST_WORDS, FEWEST_LETTERS = 4, 10  # Of a cell that says something of its own,
LONG = 24  # unless it has this many of either.
_BITS_PER_LETTER, _BITS_PER_DIGIT = 2, 2.5
_SAMPLED_TEXTS = 32
_ID = re.compile(r"|(.*\.)?(id|idx|index|uu?id|guid|row)|unnamed.*|index_level_\d")
_CODE = re.compile(r"(?=.*\d)[\w:-]{1,64}( [\d:]+)?")
_BASES = re.compile(rf"[ACGTUNacgtun]{{{SHORTEST_RUN}}}[A-Za-z]*")


@dataclass
class ColumnProfile:
    """The cells that are not empty."""

    name: str
    rows: Places
    cells: Hashes
    spelled_bits: NDArray[np.float32]  # What each cell's length suggests that it tells.
    sample: Sequence[str]
    worded: Places  # Which cells say something of their own,
    text: Words  # and what they say.
    bases: list[tuple[int, bytes]]  # The row and the bases of each cell of DNA.

    @cached_property
    def counts(self) -> NDArray[np.int32]:
        """How often each cell's value occurs."""
        _, which, counts = np.unique(self.cells, return_inverse=True, return_counts=True)
        return counts.astype(np.int32)[which]

    @cached_property
    def distinct(self) -> int:
        return round(float((1 / self.counts).sum()))

    @cached_property
    def novelty(self) -> float:
        """The chance that one more row has a value not seen before (Good and Turing)."""
        return float((self.counts == 1).mean())

    @property
    def is_id(self) -> bool:
        return bool(_ID.fullmatch(self.name)) or self.counts_up

    @property
    def counts_up(self) -> bool:
        """Under a name that is not an id's."""
        numbers = [int(text) for text in self.sample if text.isdecimal() and len(text) < 19]
        counts = len(numbers) == len(self.sample) > 2 and all(b == a + 1 for a, b in pairwise(numbers))
        return counts and not _ID.fullmatch(self.name)

    @property
    def may_be_id(self) -> bool:
        return self.novelty > 0.9 and all(map(_CODE.fullmatch, self.sample))

    def bits(self) -> NDArray[np.float64]:
        """How unlikely another row is to have each cell's value."""
        once, twice = int((self.counts == 1).sum()), int((self.counts == 2).sum()) // 2
        seen = np.log2(len(self.cells) / self.counts)
        unseen = np.log2(len(self.cells) * max(once, 1) / (2 * twice)) if twice else np.inf
        rare = np.maximum(seen, np.minimum(self.spelled_bits, unseen))
        return np.where(self.counts == 1, rare if self.novelty > 0.1 else seen, seen)


@dataclass
class Profile:
    size: int
    columns: dict[str, ColumnProfile]


def profile(stretches: Iterable[Stretch]) -> Profile:
    parts: dict[str, list[ColumnProfile]] = defaultdict(list)
    size = 0
    for stretch in stretches:
        size = stretch.rows.stop
        for name, cells in stretch.columns.items():
            if (filled := filled_in(cells)).any():
                parts[name].append(_column(name, cells, filled))
    return Profile(size, {name: _joined(parts.pop(name)) for name in list(parts)})


def filled_in(cells: Cells) -> NDArray[np.bool_]:
    filled: NDArray[np.bool_] = (cells.words.cells != _missing()).all(0)
    return filled


def is_worded(text: Words) -> NDArray[np.bool_]:
    lengths = np.diff(text.bounds)
    return ((lengths >= FEWEST_WORDS) & (text.letters >= FEWEST_LETTERS)) | (
        np.maximum(lengths, text.letters) >= LONG
    )


def bases_in(cells: Cells) -> list[tuple[int, bytes]]:
    one_word = np.flatnonzero((np.diff(cells.words.bounds) == 1) & (cells.words.letters >= SHORTEST_RUN))
    texts = ((int(cells.rows[cell]), cells.texts[cell].strip()) for cell in one_word.tolist())
    return [(row, text.upper().encode()) for row, text in texts if _BASES.fullmatch(text.strip("Nn") or text)]


@cache
def _missing() -> Hashes:
    return words.of_cells(["", "nan", "null", "na", "n/a"]).cells[:, None]


def _column(name: str, cells: Cells, filled: NDArray[np.bool_]) -> ColumnProfile:
    text = cells.words
    worded, lengths = is_worded(text), np.diff(text.bounds)
    said = Words(
        text.words[np.repeat(worded, lengths)],
        np.append(0, np.cumsum(lengths[worded])),
        text.cells[worded],
        text.letters[worded],
        text.digits[worded],
    )
    bits = (_BITS_PER_LETTER * text.letters + _BITS_PER_DIGIT * text.digits).astype(np.float32)
    sample = [cells.texts[cell].strip()[:80] for cell in np.flatnonzero(filled)[:_SAMPLED_TEXTS].tolist()]
    places = np.flatnonzero(worded[filled])
    return ColumnProfile(
        name, cells.rows[filled], text.cells[filled], bits[filled], sample, places, said, bases_in(cells)
    )


def _joined(parts: list[ColumnProfile]) -> ColumnProfile:
    origins = np.cumsum([0, *(len(part.cells) for part in parts)])
    texts = [part.text for part in parts]
    return ColumnProfile(
        parts[0].name,
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.cells for part in parts]),
        np.concatenate([part.spelled_bits for part in parts]),
        parts[0].sample,
        np.concatenate([origin + part.worded for origin, part in zip(origins, parts, strict=False)]),
        words.joined(texts),
        [each for part in parts for each in part.bases],
    )
