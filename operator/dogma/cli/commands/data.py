"""`dogma data`: build, compare, describe and delete corpora."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dogma.cli.options import output_option, place_options, settings, store_option
from dogma_protocol.errors import BadInputError

if TYPE_CHECKING:
    from dogma_corpus.reading import Readable
    from dogma_protocol.contract import Detector
    from dogma_protocol.store import Store


@click.group()
@store_option
def data() -> None:
    """Build, compare, describe and delete corpora."""
    # Loading Numba makes many lasting objects. Sweeping them over and over costs a third of a small build.
    gc.set_threshold(500_000)


@data.command()
@click.argument("file", metavar="CORPUS.yaml", type=click.Path(path_type=Path))
@click.option("--shared", is_flag=True, help="For every namespace that has no corpus of this name.")
@place_options
@output_option
def build(file: Path, shared: bool, output: str) -> None:
    """Build a corpus, free of overlap with its held-out data, and register it.

    It belongs to the namespace that the file or -n names. Without one it is shared, unless that would change the
    data of another namespace.
    """
    from dogma.cli.views import corpora as views
    from dogma.local import corpora

    written = corpora.read_one(file)
    store, selected = _place()
    is_named = settings().namespace or (settings().through_cluster and not shared)
    namespace = written.namespace or (selected if is_named or (written.is_resource and not shared) else None)
    if shared and namespace:
        raise BadInputError(f"--shared cannot stand beside the namespace {namespace}. Keep one of them.")
    if not (shared or namespace):
        written.require_no_followers(store)
    with views.steps() as step:
        built = written.build(store, namespace, step)
    views.show_corpus(built.registration, built.corpus, built.report, output)
    views.show_retained(written.retain(store, namespace))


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
@place_options
@output_option
def list_corpora(output: str) -> None:
    """List the corpora of a namespace, and those that are shared."""
    from dogma.cli.views import corpora as views
    from dogma_protocol import corpora

    store, namespace = _place()
    registrations = corpora.visible(store, namespace)
    views.show_corpora([(r, corpora.load(store, r.digest)) for r in registrations], store.uri, output)


@data.command()
@click.argument("reference", metavar="NAME[:VERSION]")
@place_options
@output_option
def show(reference: str, output: str) -> None:
    """Describe a corpus: its sources, its splits, and what its build removed."""
    from dogma.cli.views import corpora as views
    from dogma_corpus.versions import report_of
    from dogma_protocol import corpora

    store, namespace = _place()
    found = corpora.require(store, reference, namespace)
    views.show_corpus(found, corpora.load(store, found.digest), report_of(store, found), output, detail=True)


@data.command()
@click.argument("references", metavar="NAME:VERSION...", nargs=-1, required=True)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@place_options
@output_option
def delete(references: tuple[str, ...], dry_run: bool, output: str) -> None:
    """Erase versions' bytes, and name the models that were trained on them. What is in use is refused."""
    from dogma.cli.views import corpora as views
    from dogma.tools import erasure

    store, namespace = _place()
    doomed = [erasure.find(store, reference, namespace) for reference in dict.fromkeys(references)]
    models = erasure.models_trained_on(store, doomed)
    views.show_erasure(erasure.delete(store, doomed, dry_run=dry_run), models, dry_run, output)


def _place() -> "tuple[Store, str]":
    from dogma.cli import sources

    reader = sources.stored()
    return reader.store, reader.namespace
