"""`report`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options
from dogma_protocol.errors import BadInputError
from dogma_protocol.wording import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

    from dogma.report.figures import Figures


@click.command()
@click.argument("pointer")
@click.argument(
    "page", metavar="[PAGE.html]", required=False, type=click.Path(dir_okay=False, path_type=Path)
)
@click.option(
    "--details",
    type=click.IntRange(0),
    default=200,
    show_default=True,
    help="How many of the newest candidates are shown in full, beside the live, previous, held and "
    "elite ones.",
)
@click.option(
    "--sealed", is_flag=True, help="Score the live model on the sealed split. The ledger counts it."
)
@click.option(
    "-f",
    "--file",
    "files",
    metavar="YAML",
    multiple=True,
    type=click.Path(path_type=Path),
    help="With --sealed: the LivePointer, whose evaluator is run.",
)
@place_options
@output_option
def report(
    pointer: str, page: Path | None, details: int, sealed: bool, files: tuple[Path, ...], output: str
) -> None:
    """Write one self-contained HTML page, by default POINTER-report.html.

    It has a row for every candidate, but at most 12 policies, 200 revisions and 200 training curves, and for
    each candidate 48 probe outputs of 2,000 characters.

    With -o json it prints the figures, and writes a page only if one is named.
    """
    from dogma.cli.views.terminal import notice, show, stages
    from dogma.report.figures import gather
    from dogma.report.page import render

    if files and not sealed:
        raise BadInputError("--file names the evaluator for --sealed. Add --sealed, or leave it out.")
    reader = sources.stored(pointer)
    view, score = reader.view(pointer), None
    page = page or (Path(f"{pointer}-report.html") if output == "text" else None)
    with _replacing(page) if page else nullcontext() as target:
        if sealed:
            from dogma.report.sealed import score as score_sealed

            reader.store.require_create_only()
            notice("Scoring the live model on the sealed split...", "dim")
            score = score_sealed(view, files)
            view = reader.view(pointer)
        with stages(announced=False) as begin:
            figures = gather(view, details, begin("Reading the ledger"))
        figures = figures.replace(sealed=score)
        if target:
            target.write(render(figures))
    show(output, lambda: figures.model_dump(mode="json"), lambda: _summary(figures, page))


@contextmanager
def _replacing(page: Path) -> Iterator[TextIO]:
    """Opened first, so that a path that cannot be written costs no look at the sealed split."""
    from dogma.report.page import SIGNATURE
    from dogma.tools.drafts import draft_of

    with draft_of(page) as draft:
        if page.exists() and not (page.is_file() and _beginning(page, len(SIGNATURE)) in (SIGNATURE, "")):
            raise BadInputError(f"{page} exists, and is not a report. Give another name.")
        with draft.open("w", encoding="utf-8") as file:
            yield file


def _beginning(path: Path, length: int) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(length)


def _summary(figures: "Figures", page: Path | None) -> Iterator["RenderableType"]:
    from dogma.cli.views.pointers import objective
    from dogma.cli.views.terminal import table, text

    if figures.sealed:
        rows = ((m.name, objective(m.test), objective(m.sealed)) for m in figures.sealed.metrics)
        yield table([figures.sealed.candidate, "TEST SPLIT", "SEALED SPLIT"], rows)
    yield text(
        f"The test split has carried {counted(figures.test_decisions, 'decision')}. "
        f"The sealed split has been looked at {counted(figures.sealed_reads, 'time')}."
    )
    yield text(f"Wrote {page}.")
