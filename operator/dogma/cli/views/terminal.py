"""The terminal. Results go to standard output, progress to standard error, and text stays text."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from dogma_protocol.wording import visible

if TYPE_CHECKING:
    from rich.progress import Progress

_PIPE_WIDTH = 10_000


class Advance(Protocol):
    def __call__(self, done: float, total: float | None, note: str = "") -> None: ...


@cache
def console(*, stderr: bool = False) -> Console:
    # A pipe has no width, and `grep` needs a row on one line.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def text(value: object, style: str = "") -> Text:
    """Nobody's text can drive the terminal."""
    return Text(visible(str(value), "\n"), style=style)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="bold", show_header=any(headings))
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return grid


def notice(message: str, style: str = "") -> None:
    console(stderr=True).print(text(message, style), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)


def show(output: str, as_json: Callable[[], Any], as_text: Callable[[], Iterable[RenderableType]]) -> None:
    if output == "json":
        print_json(as_json())
        return
    for part in as_text():
        print_result(part)


def print_result(part: RenderableType) -> None:
    if console().is_terminal:
        console().print(part)
        return
    with console().capture() as captured:
        console().print(part)
    # Tables are padded to their widest row, which in a file is only noise.
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def progress_bars() -> "Progress":
    """Bars with a `note` beside each. Without a terminal they draw nothing."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    title, note = (
        TextColumn("  {task.description}", markup=False),
        TextColumn("{task.fields[note]}", markup=False),
    )
    return Progress(
        *(title, BarColumn(), note, TimeElapsedColumn()),
        console=screen,
        transient=True,
        redirect_stdout=False,
        disable=not screen.is_terminal,
    )


@contextmanager
def stages(*, announced: bool = True) -> Iterator[Callable[[str], Advance]]:
    """One bar at a time, for the stage begun last. Without a terminal, a line as each begins, if `announced`."""
    with progress_bars() as bars:

        def begin(title: str) -> Advance:
            for earlier in bars.task_ids:
                bars.remove_task(earlier)
            if announced and bars.disable:
                notice(f"{title}...")
            bar = bars.add_task(visible(title), total=None, note="")
            return lambda done, total, note="": bars.update(bar, completed=done, total=total, note=note)

        yield begin
