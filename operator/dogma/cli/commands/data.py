"""`dogma data`: build, compare and describe corpora."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dogma.cli.options import output_option, selected_store, store_option

if TYPE_CHECKING:
    from dogma_corpus.reading import Readable
    from dogma_protocol.contract import Detector


@click.group()
@store_option
def data() -> None:
    """Build, compare and describe corpora."""
    # Loading Numba makes many lasting objects. Sweeping them over and over costs a third of a small build.
    gc.set_threshold(500_000)


@data.command()
@click.argument("file", metavar="CORPUS.yaml", type=click.Path(path_type=Path))
@store_option
@output_option
def build(file: Path, output: str) -> None:
    """Build a corpus, free of overlap with its held-out data, and register it."""
    from dogma.cli.views import corpora as views
    from dogma_corpus.build import build as build_corpus

    with views.steps() as step:
        built = build_corpus(file, selected_store(), step)
    views.show_corpus(built.registration, built.corpus, built.report, output)


@data.command()
@click.argument("train_file")
@click.argument("eval_file")
@click.option(
    "--detector",
    type=click.Choice(["homology", "exact"], case_sensitive=False),
    default="homology",
    show_default=True,
    help="What counts as overlap.",
)
@click.option(
    "--kind",
    type=click.Choice(["dna", "text"], case_sensitive=False),
    help="Compare both files as sources of this kind. Default: row by row, and FASTA, FASTQ or GenBank as `dna`.",
)
@click.option(
    "--field",
    "fields",
    metavar="NAME",
    multiple=True,
    help="A column or JSON field to compare; repeatable. Default: all but ids and labels.",
)
@click.option(
    "--row-key",
    metavar="NAME",
    multiple=True,
    help="Rows overlap exactly when they agree in this column; repeatable.",
)
@store_option
@output_option
def overlap(
    train_file: str,
    eval_file: str,
    detector: "Detector",
    kind: "Readable | None",
    fields: tuple[str, ...],
    row_key: tuple[str, ...],
    output: str,
) -> None:
    """Find what two files (or quoted globs) share. Exits 1 if they overlap."""
    from dogma.cli.views import corpora as views
    from dogma_corpus.compare import Side, compare

    train, held_out = Side(train_file, kind, fields, row_key), Side(eval_file, kind, fields, row_key)
    with views.steps() as step:
        result = compare(train, held_out, detector, step)
    views.show_overlaps(result, held_out.records, output)
    if result.count:
        raise click.exceptions.Exit(1)


@data.command("list")
@store_option
@output_option
def list_corpora(output: str) -> None:
    """List the registered corpora."""
    from dogma.cli.views import corpora as views
    from dogma_protocol import corpora

    store = selected_store()
    registrations = [corpora.require(store, reference) for reference in corpora.references(store)]
    views.show_corpora([(r, corpora.load(store, r.digest)) for r in registrations], store.uri, output)


@data.command()
@click.argument("reference", metavar="NAME[:VERSION]")
@store_option
@output_option
def show(reference: str, output: str) -> None:
    """Describe a corpus: its sources, its splits, and what its build removed."""
    from dogma.cli.views import corpora as views
    from dogma_corpus.report import BuildReport
    from dogma_protocol import blobs, corpora

    store = selected_store()
    registration = corpora.require(store, reference if ":" in reference else f"{reference}:{corpora.LATEST}")
    report = blobs.load(store, registration.report, BuildReport) if registration.report else None
    views.show_corpus(registration, corpora.load(store, registration.digest), report, output, detail=True)
