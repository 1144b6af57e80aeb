"""Finds in a training table what is not held out as rows: prompts, and the records of `dna` and `text` sources."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from dogma_corpus.overlap.detectors import RECORD_LETTERS, Reference
from dogma_corpus.overlap.views import Places, has_bases
from dogma_corpus.pieces import BATCH_SYMBOLS, Piece
from dogma_corpus.rows import words
from dogma_corpus.rows.tables import Cells, Stretch
from dogma_protocol.messages import Overlap

_CLUE_WORDS = 3
_LINES_AROUND = 2


class Passages:
    def __init__(self, reference: Reference, prompts: Iterable[str], min_score: int) -> None:
        self._reference, self._min_score = reference, min_score
        text = words.of_cells(list(prompts))
        sizes = np.diff(text.bounds)
        starts = np.arange(len(text.words))
        ends = starts + np.repeat(np.where(sizes >= 2 * _CLUE_WORDS + 1, _CLUE_WORDS, 1), sizes)
        fits = ends <= np.repeat(text.bounds[1:], sizes)
        self._clues = words.Runs(
            np.sort(words.of_runs(text.words, starts[fits], ends[fits])), (ends - starts)[fits]
        )

    def find(self, stretch: Stretch) -> Iterator[tuple[int, Overlap]]:
        """By row. A column is searched as running text, since a line of prose goes on in the next."""
        gap = b"\n" if len(stretch.columns) == 1 else b"\n|\n"
        for cells in stretch.columns.values():
            kept = self._candidates(cells)
            texts = [cells.texts[cell].strip().encode(errors="replace") for cell in kept.tolist()]
            starts = np.cumsum([0, *(len(text) + len(gap) for text in texts)])
            # A short record overlaps only its equal.
            short = np.flatnonzero((cells.words.letters + cells.words.digits)[kept] < 2 * RECORD_LETTERS)
            alone = (Piece("", int(starts[cell]), texts[cell]) for cell in short)
            for finding in self._reference.find_in(
                chain(_joined(texts, starts, gap), alone), self._min_score
            ):
                overlap = finding.to_overlap()
                span = np.array([overlap.train_start, overlap.train_end])
                first, last = np.searchsorted(starts, span - [0, 1], "right") - 1
                for cell in range(first, last + 1):
                    start, end = np.clip(span - starts[cell], 0, len(texts[cell])).tolist()
                    yield int(cells.rows[kept[cell]]), overlap.replace(train_start=start, train_end=end)

    def _candidates(self, cells: Cells) -> Places:
        """Prompts alone need searching for only near a few of their words in a row, or among bases."""
        filled = cells.words.cells != 0
        if self._reference.has_records:
            return np.flatnonzero(filled)
        if not cells.words.letters.any() or not has_bases("|".join(cells.texts).encode(errors="replace")):
            near = self._clues.find(cells.words)[1][:, None] + np.arange(-_LINES_AROUND, _LINES_AROUND + 1)
            filled &= np.isin(np.arange(len(filled)), near)
        return np.flatnonzero(filled)


def _joined(texts: Sequence[bytes], starts: Places, gap: bytes) -> Iterator[Piece]:
    firsts = np.flatnonzero(np.diff(starts[:-1] // BATCH_SYMBOLS, prepend=-1)).tolist()
    for first, last in zip(firsts, [*firsts[1:], len(texts)], strict=False):
        yield Piece("", int(starts[first]), gap.join(texts[first:last]))
