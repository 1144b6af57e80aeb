"""Results of any number, written as they come: a tab-separated table, CSV, or a JSON array."""

import csv
import io
import itertools
import json
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic.alias_generators import to_camel

from dogma.cli.views.terminal import progress_bars
from dogma_protocol.records import Json
from dogma_protocol.wording import visible

_FLUSH_SECONDS = 0.2
_FORMULA = ("=", "+", "-", "@")  # A spreadsheet runs text that begins so.
Row = Sequence[Any]


class Screen:
    """A progress bar on standard error, and lines on standard output that never run into it."""

    def __init__(self) -> None:
        self.bars = progress_bars()
        self._bar = self.bars.add_task("Checking the input", total=None, note="")

    def begin(self, title: str, positions: int) -> Callable[[int], None]:
        """Returns where progress is told."""
        self.bars.reset(self._bar, description=title, total=positions)
        done = 0

        def advance(more: int) -> None:
            nonlocal done
            done += more
            self.bars.update(self._bar, completed=done, note=f"{min(done / max(positions, 1), 1):.0%}")

        return advance

    def write(self, lines: Iterable[str]) -> None:
        waiting, due = list[str](), 0.0
        for line in lines:
            waiting.append(line)
            if time.monotonic() >= due:
                self._flush(waiting)
                due = time.monotonic() + _FLUSH_SECONDS
        self._flush(waiting)

    def _flush(self, lines: list[str]) -> None:
        if is_shown := sys.stdout.isatty():
            self.bars.stop()
            lines[:] = [visible(line, "\t\n") for line in lines]
        # A VCF's own bytes pass through, whatever their encoding.
        sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
        lines.clear()
        if is_shown:
            self.bars.start()


@contextmanager
def screen() -> Iterator[Screen]:
    shown = Screen()
    with shown.bars:
        yield shown


def lines(output: str, fields: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    names = list(map(to_camel, fields))
    if output != "json":
        yield from map(_as_csv if output == "csv" else _as_table, itertools.chain([names], rows))
        return
    yield "["
    before = None
    for row in rows:
        if before:
            yield f"{before},"
        before = "  " + json.dumps(dict(zip(names, row, strict=True)))
    yield from filter(None, [before, "]"])


def flat_csv(records: Iterable[Json], without: Collection[str] = ()) -> Iterator[str]:
    """A column for each field that any record has, with a dot between the names of nested ones."""
    flat = [dict(_flattened({k: v for k, v in record.items() if k not in without})) for record in records]
    names = list(dict.fromkeys(name for record in flat for name in record))
    yield _as_csv(names)
    yield from (_as_csv([record.get(name) for name in names]) for record in flat)


def tabbed(row: Row) -> str:
    return "\t".join(map(_cell, row))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6f}"
    return "NA" if value is None else visible(str(value))


def _as_table(row: Row) -> str:
    """Nothing is quoted, so a quotation mark must not open a cell: a reader would swallow the rows after it."""
    return tabbed(_inert(row, (*_FORMULA, '"')))


def _as_csv(row: Row) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(_inert(row, _FORMULA))
    return line.getvalue()


def _inert(row: Row, signs: tuple[str, ...]) -> Row:
    return ["'" * c.startswith(signs) + visible(c) if isinstance(c, str) else c for c in row]


def _flattened(record: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, json.dumps(value) if isinstance(value, list) else value
