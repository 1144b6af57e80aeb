"""Results of any number, written as they come: a tab-separated table, or a JSON array."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic.alias_generators import to_camel

from dogma.cli.views.terminal import progress_bars, text

_FLUSH_SECONDS = 0.2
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
            lines[:] = ["\t".join(text(cell).plain for cell in line.split("\t")) for line in lines]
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
        yield "\t".join(names)
        yield from map(tabbed, rows)
        return
    yield "["
    before = None
    for row in rows:
        if before:
            yield f"{before},"
        before = "  " + json.dumps(dict(zip(names, row, strict=True)))
    yield from filter(None, [before, "]"])


def tabbed(row: Row) -> str:
    return "\t".join(map(_cell, row))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6f}"
    shown = "NA" if value is None else str(value)
    return shown if shown.isprintable() else ascii(shown)[1:-1]
