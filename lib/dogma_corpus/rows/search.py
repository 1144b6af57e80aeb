"""Streams a training table past everything that is held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from dogma_corpus.overlap.detectors import MAX_HELD_OUT, Reference
from dogma_corpus.overlap.flanks import without_flanks
from dogma_corpus.overlap.homology import LOWEST_SCORE
from dogma_corpus.overlap.views import Places
from dogma_corpus.pieces import Piece
from dogma_corpus.rows import fields, profiles, whole
from dogma_corpus.rows.passages import Passages
from dogma_corpus.rows.profiles import Profile
from dogma_corpus.rows.tables import Stretch, Table
from dogma_corpus.rows.words import Hashes
from dogma_protocol.contract import Detector
from dogma_protocol.messages import Overlap

MAX_HELD_OUT_WORDS = MAX_HELD_OUT // 2
_PROFILED_WORDS = 1 << 20  # Of a training table. They tell its ids and labels.

THRESHOLDS: dict[str, float] = {
    "rowExcessOdds": whole.EXCESS_ODDS,
    "fieldWords": profiles.FEWEST_WORDS,
    "sideFieldWords": fields.SIDE_WORDS,
    "containedFieldWords": fields.CONTAINED_WORDS,
}


class HeldTable:
    def __init__(self, table: Table, detectors: Sequence[Detector]) -> None:
        self.table, self._detectors = table, detectors
        self.profile = profiles.profile(self._within_limit())
        self.fields = fields.fields_of(
            self.profile, declared=bool(table.fields), near="homology" in detectors
        )

    @cached_property
    def bases(self) -> Reference | None:
        """Its cells of DNA, named by their rows, less the flanks that a whole column shares."""
        found = []
        for column in self.profile.columns.values():
            cores = without_flanks([bases for _, bases in column.bases])
            found += [Piece(str(row), 0, core) for (row, _), core in zip(column.bases, cores, strict=True)]
        return Reference(found, self._detectors) if found else None

    def texts(self) -> Iterator[Piece]:
        """What `dna` and `text` sources must not overlap: each cell of a column that holds no ids or labels."""
        content = whole.content_of(self.profile).columns
        kept = {field.column.name for field in self.fields} | (content if len(content) == 1 else set())
        names = self.table.describe(range(self.profile.size)) if kept else {}
        for stretch in self.table.read() if kept else ():
            for cells in (cells for name, cells in stretch.columns.items() if name in kept):
                for row, text in zip(cells.rows.tolist(), cells.texts, strict=True):
                    if text.strip():
                        yield Piece(names[row][0], 0, text.strip().encode(errors="replace"))

    def _within_limit(self) -> Iterator[Stretch]:
        size = 0
        for stretch in self.table.read():
            if (size := size + _words_in(stretch)) > MAX_HELD_OUT_WORDS:
                raise next(iter(self.table.files)).refusal(
                    f"the held-out table passes {MAX_HELD_OUT_WORDS:,} words and numbers, which is more than "
                    "the detector indexes. Hold out less, or name the `fields` to compare."
                )
            yield stretch


@dataclass
class Matches:
    """What one training table overlaps."""

    table: Table
    pairs: dict[HeldTable, Places] = field(default_factory=dict)  # Each a training row, then a held-out row.
    passages: dict[int, Overlap] = field(default_factory=dict)  # By training row, with prompts and shards.

    @cached_property
    def rows(self) -> list[int]:
        return sorted({*self.passages, *chain.from_iterable(p[:, 0].tolist() for p in self.pairs.values())})

    def overlaps(self, most: int | None = None) -> list[Overlap]:
        """Every pair or, given `most`, one for each of the first training rows."""
        rows = self.rows[:most]
        names, found = self.table.describe(rows), list[tuple[int, Overlap]]()
        for held, pairs in self.pairs.items():
            wanted = pairs[np.isin(pairs[:, 0], rows)].tolist()
            held_names = held.table.describe(held_row for _, held_row in wanted)
            found += [(row, whole_overlap(held_names[held_row], names[row])) for row, held_row in wanted]
        found += [(r, self.passages[r].replace(train_id=names[r][0])) for r in rows if r in self.passages]
        found.sort(key=lambda item: item[0])
        return [overlap for _, overlap in found] if most is None else [*dict(found[::-1]).values()][::-1]


def whole_overlap(held: tuple[str, int], train: tuple[str, int]) -> Overlap:
    """Of two rows or files, each given by its name and size."""
    spans = {"eval_start": 0, "eval_end": held[1], "train_start": 0, "train_end": train[1]}
    return Overlap.model_validate({"eval_id": held[0], "train_id": train[0], "identity": 1.0, **spans})


def search(
    table: Table,
    held_tables: Sequence[HeldTable],
    passages: Passages | None = None,
    min_score: int = LOWEST_SCORE,
    *,
    every: bool = False,
) -> Matches:
    """With `every`, all held-out DNA that overlaps is named too."""
    stretches, opening, size = table.read(), list[Stretch](), 0
    for stretch in stretches:
        opening.append(stretch)
        if (size := size + _words_in(stretch)) >= _PROFILED_WORDS:
            break
    profile, matches = profiles.profile(opening), Matches(table)
    pairings = [_Pairing(held, table, profile) for held in held_tables]
    keys = {comparison.train: list[Hashes]() for pairing in pairings for comparison in pairing.comparisons}
    for stretch in chain(opening, stretches):
        for key, hashes in keys.items():
            hashes.append(key.of_stretch(stretch))
        for pairing in pairings:
            pairing.add(stretch, min_score, every)
        if passages:
            matches.passages |= dict(passages.find(stretch))
    rows = {key: np.concatenate(hashes) for key, hashes in keys.items()}
    matches.pairs = {pairing.held: pairs for pairing in pairings if len(pairs := pairing.pairs(rows))}
    return matches


class _Pairing:
    """A training table beside one held-out table. A `rowKey` that both have decides alone."""

    def __init__(self, held: HeldTable, table: Table, profile: Profile) -> None:
        self.held, self._table = held, table
        by_key = whole.declared(held.profile, profile, held.table.row_key or table.row_key)
        self.comparisons = {by_key} if by_key else whole.inferred(held.profile, profile)
        self._searches = [] if by_key else [fields.Search(each, profile) for each in held.fields]
        self._bases = None if by_key else held.bases
        self._homologues: list[tuple[int, int]] = []

    def add(self, stretch: Stretch, min_score: int, every: bool) -> None:
        for each in self._searches:
            each.add(stretch)
        if self._bases:
            cells = (cell for column in stretch.columns.values() for cell in profiles.bases_in(column))
            found = self._bases.find_in((Piece(str(row), 0, b) for row, b in cells), min_score, every=every)
            self._homologues += {(int(finding.train.id), int(finding.held.id)) for finding in found}

    def pairs(self, rows: dict[whole.Key, Hashes]) -> Places:
        found = [
            comparison.matches(self.held.profile, rows[comparison.train]) for comparison in self.comparisons
        ]
        found += [match for each in self._searches for match in each.matches()]
        homologues = np.array(self._homologues, np.int64).reshape(-1, 2)
        pairs = np.unique(np.concatenate([homologues, *(np.stack([t, h], 1) for h, t in found)]), axis=0)
        ours, theirs = self._table.possible_headers(), self.held.table.possible_headers()
        return pairs[~(np.isin(pairs[:, 0], ours) & np.isin(pairs[:, 1], theirs))]


def _words_in(stretch: Stretch) -> int:
    return sum(len(cells.words.words) for cells in stretch.columns.values())
