"""A source's files as tables. Files with the same columns are one table, however it was sharded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dogma_corpus.files import InputFile
from dogma_corpus.overlap.views import Places
from dogma_corpus.rows import reading, words
from dogma_corpus.rows.layouts import Layout, layout_of
from dogma_corpus.rows.words import Words


class Cells(NamedTuple):
    """A stretch of one column."""

    rows: Places  # Counted through the whole table.
    texts: Sequence[str]
    words: Words


class Stretch(NamedTuple):
    rows: range
    columns: dict[str, Cells]


@dataclass(eq=False)
class Table:
    files: dict[InputFile, Layout]
    fields: Sequence[str] = ()
    row_key: Sequence[str] = ()
    sizes: dict[InputFile, int] = field(default_factory=dict)  # In rows, of each file that has been read.

    def read(self) -> Iterator[Stretch]:
        done = 0
        for batch in reading.batches(self.files, self.sizes):
            columns = {
                name: Cells(
                    done + np.array(column.rows, np.int64), column.cells, words.of_cells(column.cells)
                )
                for name, column in batch.columns.items()
                if not self.fields or is_named(name, [*self.fields, *self.row_key])
            }
            yield Stretch(range(done, done + batch.size), columns)
            done += batch.size

    def by_file(self, rows: Iterable[int]) -> Iterator[tuple[InputFile, dict[int, int]]]:
        """The files that hold these rows, each with the rows' numbers in it and in the table."""
        ordered, done = np.unique(np.fromiter(rows, np.int64)), 0
        for file, size in self.sizes.items():
            first, last = np.searchsorted(ordered, [done, done + size])
            if last > first:
                yield file, {row - done: row for row in ordered[first:last].tolist()}
            done += size

    def describe(self, rows: Iterable[int]) -> dict[int, tuple[str, int]]:
        """The name and the size of each row."""
        described = {}
        for file, wanted in self.by_file(rows):
            layout, prefix = self.files[file], f"{file.label}/" if file.label else ""
            for number, row in zip(range(max(wanted) + 1), reading.rows(file, layout), strict=False):
                if number in wanted:
                    described[wanted[number]] = prefix + reading.name_of(row, number, layout), row.size
        return described

    def possible_headers(self) -> list[int]:
        """The rows that may be their file's header."""
        starts = np.cumsum([0, *self.sizes.values()])[:-1].tolist()
        return [
            start
            for start, (file, size) in zip(starts, self.sizes.items(), strict=True)
            if size > 1 and self.files[file].may_have_header
        ]


@dataclass
class Files:
    """What a source of `kind: files` has in one split."""

    files: Sequence[InputFile]
    fields: Sequence[str] = ()
    row_key: Sequence[str] = ()

    @cached_property
    def layouts(self) -> dict[InputFile, Layout]:
        return {file: layout for file in self.files if (layout := layout_of(file))}

    @property
    def opaque(self) -> list[InputFile]:
        return [file for file in self.files if file not in self.layouts]

    @cached_property
    def tables(self) -> list[Table]:
        alike: dict[frozenset[str], dict[InputFile, Layout]] = defaultdict(dict)
        for file, layout in self.layouts.items():
            alike[reading.first_columns(file, layout)][file] = layout
        fields, row_key = (list(map(reading.column_name, names)) for names in (self.fields, self.row_key))
        return [Table(files, fields, row_key) for columns, files in alike.items() if columns]

    def require_named_columns(self) -> None:
        """A misspelt name would leave nothing to compare."""
        for key, names in (("fields", self.fields), ("rowKey", self.row_key)):
            for file, layout in self.layouts.items() if names else ():
                with closing(reading.batches({file: layout}, {})) as batches:
                    known = list(next(batches, reading.Batch(0, {})).columns)
                for name in names if known else ():
                    if not any(is_named(column, [reading.column_name(name)]) for column in known):
                        problem = f"there is no field `{name}` (it has: {', '.join(known[:10])})."
                        raise file.refusal(f"{problem} Name the right ones in `{key}`.")
            if names and not self.layouts:
                raise self.files[0].refusal(f"has no rows that can be read. Remove `{key}`.")


def is_named(column: str, names: Iterable[str]) -> bool:
    """A name stands for all that is nested in it."""
    return any(column == name or column.startswith(f"{name}.") for name in names)
