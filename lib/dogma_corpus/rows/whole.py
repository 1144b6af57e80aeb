"""Finds training rows that equal held-out rows, where chance does not explain it."""

import math
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.overlap.homology import CHANCE_FINDINGS
from dogma_corpus.overlap.views import Places
from dogma_corpus.rows.profiles import Profile, filled_in
from dogma_corpus.rows.tables import Stretch, is_named
from dogma_corpus.rows.words import Hashes, mixed

EXCESS_ODDS = 1000  # Against chance, for matches that are too many though none is rare.
_OFTEN = 0.05  # A table in which this share of rows repeat has columns that depend on each other.
_FEW_VALUES = 16


class Key(NamedTuple):
    """The columns that make a row what it is. Unless they are `named`, only their values count."""

    columns: frozenset[str]
    named: bool = True

    def of(self, rows: range, columns: Iterable[tuple[str, Places, Hashes]]) -> Hashes:
        """A hash for each row, or 0 if it has none of these cells."""
        hashes = np.zeros(len(rows), np.uint64)
        for name, owners, cells in columns:
            if name in self.columns:
                salt = np.uint64(zlib.crc32(name.encode(errors="replace")) if self.named else 0)
                np.add.at(hashes, owners - rows.start, mixed(cells + salt))
        return hashes

    def of_profile(self, table: Profile) -> Hashes:
        return self.of(range(table.size), ((c.name, c.rows, c.cells) for c in table.columns.values()))

    def of_stretch(self, stretch: Stretch) -> Hashes:
        filled = ((n, cells, filled_in(cells)) for n, cells in stretch.columns.items() if n in self.columns)
        return self.of(stretch.rows, ((n, c.rows[kept], c.words.cells[kept]) for n, c, kept in filled))


@dataclass(frozen=True)
class KeyPair:
    held: Key
    train: Key
    is_declared: bool = False  # Then every match counts.

    def matches(self, held: Profile, train: Hashes) -> tuple[Places, Places]:
        """Pairs of a held-out and a training row, which name each row that overlaps at least once."""
        ours = self.held.of_profile(held)
        values, first_rows, counts = np.unique(train, return_index=True, return_counts=True)
        places = np.minimum(np.searchsorted(values, ours), len(values) - 1)
        found = (values[places] == ours) & (ours != 0)
        if found.any() and not self.is_declared:
            found &= _beyond_chance(held, self.held, ours, found, counts[values != 0])
        held_rows = np.flatnonzero(found)
        leaked, firsts = np.unique(ours[held_rows], return_index=True)
        train_rows = np.flatnonzero(np.isin(train, leaked))
        twins = held_rows[firsts[np.searchsorted(leaked, train[train_rows])]]
        return np.append(held_rows, twins), np.append(first_rows[places[held_rows]], train_rows)


def content_of(table: Profile) -> Key:
    return Key(frozenset(name for name, column in table.columns.items() if not column.is_id), named=False)


def declared(held: Profile, train: Profile, row_key: Collection[str]) -> KeyPair | None:
    """None unless both tables have the key's columns."""
    shared = held.columns.keys() & train.columns.keys()
    if row_key and all(any(is_named(column, [name]) for column in shared) for name in row_key):
        key = Key(frozenset(column for column in shared if is_named(column, row_key)))
        return KeyPair(key, key, is_declared=True)
    return None


def inferred(held: Profile, train: Profile) -> set[KeyPair]:
    """The shared columns, with and without those that may be ids. If names differ, the values alone as well."""
    ours, theirs = content_of(held), content_of(train)
    shared = frozenset(name for name in ours.columns & theirs.columns if not _is_recoded(held, train, name))
    doubtful = {name for name in shared if held.columns[name].may_be_id}
    keys = {shared, shared - doubtful, shared - {name for name in doubtful if name.endswith("id")}}
    # A column that counts up may be a measurement after all.
    keys.add(
        shared | {name for name in held.columns.keys() & train.columns.keys() if held.columns[name].counts_up}
    )
    comparisons = {KeyPair(Key(columns), Key(columns)) for columns in keys if columns}
    if "#1" in held.columns or not (ours.columns <= theirs.columns or theirs.columns <= ours.columns):
        comparisons.add(KeyPair(ours, theirs))
    return comparisons


def _is_recoded(held: Profile, train: Profile, name: str) -> bool:
    """Such as a column that names the split, or labels that are words here and numbers there."""
    ours, theirs = held.columns[name], train.columns[name]
    if ours.distinct == 1 and len(ours.cells) > 2:
        return True
    return (
        theirs.distinct <= _FEW_VALUES
        and theirs.novelty < 0.5
        and not np.isin(ours.cells, theirs.cells).any()
    )


def _beyond_chance(
    held: Profile, key: Key, hashes: Hashes, found: NDArray[np.bool_], train_counts: Places
) -> NDArray[np.bool_]:
    """The rows that are too rare to recur, or all of them if far too many recur."""
    size = int(train_counts.sum())
    bits, varied_bits = np.zeros((2, held.size))
    for column in (held.columns[name] for name in key.columns):
        told = np.bincount(column.rows, column.bits(), held.size)
        bits += told
        varied_bits += told * (column.novelty > 0.5)
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    # How often a fresh row is among the training rows, by the repeats on each side. Oversampling raises one.
    collisions = (float((counts * (counts - 1.0)).sum()) + 2) / held.size**2
    repeats = min(int(train_counts[train_counts > 1].sum()) / size, -math.expm1(-size * collisions))
    by_columns = -np.expm1(-size * np.exp2(-bits[firsts])).mean()
    if _is_excess(int(found[firsts].sum()), len(firsts), max(repeats, by_columns, 1 / (size + 1))):
        return found
    return (varied_bits if repeats >= _OFTEN else bits) >= math.log2(size * held.size / CHANCE_FINDINGS)


def _is_excess(found: int, of: int, chance: float) -> bool:
    """By Chernoff's bound, were there twice the training rows: `chance` is itself an estimate."""
    share, chance = found / of, 1 - (1 - chance) ** 2
    if share <= chance:
        return False
    pairs = ((share, chance), (1 - share, 1 - chance))
    return of * sum(seen * math.log(seen / due) for seen, due in pairs if seen) > math.log(EXCESS_ODDS)
