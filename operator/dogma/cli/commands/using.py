"""Commands that put a model to work: `score`, `variants`, `embed` and `export`."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dogma.cli import sources
from dogma.cli.options import F, output_option, output_with, place_options
from dogma_protocol.errors import BadInputError
from dogma_protocol.extras import needing
from dogma_protocol.wording import counted

if TYPE_CHECKING:
    from dogma.inference import Effect, Embedding, Model, Record

_MODEL = "MODEL is a pointer, a candidate whose checkpoint is kept, or a folder."
_VARIANT_FLANK = 128  # `dogma_model.effects.FLANK`, which `--help` cannot afford to import.


def _model_argument(command: F) -> F:
    help_text = "The candidate's pointer, if several have such a candidate."
    return click.argument("model")(click.option("--pointer", metavar="NAME", help=help_text)(command))


def _region_options(command: F) -> F:
    flank = click.option(
        "--flank",
        metavar="BASES",
        type=click.IntRange(0, 1 << 30),
        default=0,
        help="How much the model reads before each region. Default: 0.",
    )
    help_text = "Take these regions of FILE, each on its own strand, in place of its records."
    return click.option("--regions", metavar="BED", help=help_text)(flank(command))


@click.command(epilog=_MODEL)
@_model_argument
@click.argument("file", metavar="FILE|-")
@click.option("--both-strands", is_flag=True, help="Give the mean of the two strands.")
@_region_options
@click.option(
    "--bin",
    "bin_size",
    metavar="BASES",
    type=click.IntRange(1, 1 << 40),
    help="Give a row for each stretch of this length. Default with `-o bedgraph`: 1.",
)
@place_options
@output_with("bedgraph")
def score(
    model: str,
    pointer: str | None,
    file: str,
    both_strands: bool,
    regions: str | None,
    flank: int,
    bin_size: int | None,
    output: str,
) -> None:
    """Give the likelihood of each record of a FASTA, FASTQ or GenBank file.

    In a table, an id that a spreadsheet would run as a formula gets a ' before it. -o json gives it
    unchanged.
    """
    from dogma.cli.views import rows

    loaded = _load(model, pointer)
    from dogma.inference import Bin, Score

    with rows.screen() as screen, _records(file, regions, flank) as (records, positions):
        advance = screen.begin("Scoring", positions * (1 + both_strands))
        if output != "bedgraph" and bin_size is None:
            found = loaded.score(records, both_strands=both_strands, advance=advance)
            screen.write(rows.lines(output, Score._fields, found))
            return
        bins = loaded.track(records, bin_size=bin_size or 1, both_strands=both_strands, advance=advance)
        screen.write(
            map(rows.tabbed, bins) if output == "bedgraph" else rows.lines(output, Bin._fields, bins)
        )


@click.command(epilog=_MODEL)
@_model_argument
@click.argument("file", metavar="VCF|-")
@click.option("--reference", metavar="FASTA", required=True, help="The genome that the VCF refers to.")
@click.option(
    "--flank",
    metavar="BASES",
    type=click.IntRange(1, 1 << 24),
    default=_VARIANT_FLANK,
    show_default=True,
    help="How much the model reads on each side.",
)
@click.option("--ranked", is_flag=True, help="Put the lowest ratios first, not the VCF's order.")
@place_options
@output_with("vcf")
def variants(
    model: str, pointer: str | None, file: str, reference: str, flank: int, ranked: bool, output: str
) -> None:
    """Give each ALT allele's log-likelihood ratio. The lower it is, the more the change disrupts.

    An indel is moved to its leftmost place. Symbolic alleles, breakends and ambiguous bases keep their row,
    with a note and no ratio. `chr1` matches `1`.

    The reference needs no index, but is unpacked to TMPDIR. --ranked holds all rows in memory.
    """
    from dogma.cli.views import rows

    if file == reference == "-":
        raise BadInputError(
            "Only one of the VCF and the reference can be standard input. Name the other's file."
        )
    loaded = _load(model, pointer)
    from dogma.inference import Effect, sequences, vcf

    with rows.screen() as screen, sequences.opened_alone(file) as opened:
        calls = vcf.Vcf(opened, sequences.Named(reference), flank)
        advance = screen.begin("Scoring", calls.positions)
        found: Iterable[Effect] = loaded.variants(
            calls.variants(), calls.reference, flank=flank, advance=advance
        )
        if output != "vcf":
            screen.write(rows.lines(output, Effect._fields, sorted(found, key=_rank) if ranked else found))
            return
        sites: Iterable[tuple[vcf.Site, list[Effect]]] = calls.with_effects(found)
        if ranked:
            sites = sorted(sites, key=lambda site: min(map(_rank, site[1]), default=math.inf))
        screen.write(calls.annotated_header(rows.tabbed([_title(loaded, model)]), flank))
        screen.write(vcf.annotated(*site) for site in sites)


@click.command(epilog=_MODEL)
@_model_argument
@click.argument("file", metavar="FILE|-")
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="NAME.parquet; or NAME.npy, whose ids go to NAME.ids.txt.",
)
@click.option(
    "--segments",
    type=click.IntRange(1, 1024),
    default=1,
    show_default=True,
    help="Average over this many equal parts of each record, which keeps where a signal lies.",
)
@click.option(
    "--both-strands/--one-strand",
    default=None,
    help="Append the other strand's embedding. Default: if the model trained on both.",
)
@_region_options
@place_options
@output_option
def embed(
    model: str,
    pointer: str | None,
    file: str,
    out: Path,
    segments: int,
    both_strands: bool | None,
    regions: str | None,
    flank: int,
    output: str,
) -> None:
    """Write a vector for each record: the mean of the model's last layer."""
    from dogma.cli.views import rows
    from dogma.cli.views.terminal import notice, show, table

    loaded = _load(model, pointer)
    import numpy as np

    from dogma.inference import arrays

    write, strands = arrays.writer_for(out), 1 + loaded.embeds_both(both_strands)
    size, count, incomplete = loaded.embedding_size(segments, both_strands), 0, 0

    def tallied(embeddings: "Iterable[Embedding]") -> "Iterator[Embedding]":
        nonlocal count, incomplete
        for embedding in embeddings:
            count, incomplete = count + 1, incomplete + bool(np.isnan(embedding.vector).any())
            yield embedding

    with rows.screen() as screen, _records(file, regions, flank) as (records, positions):
        advance = screen.begin("Embedding", positions * strands)
        found = loaded.embed(records, segments=segments, both_strands=both_strands, advance=advance)
        files = list(map(str, write(tallied(found), size)))
    if incomplete:
        notice(
            f"NaN stands in {counted(incomplete, 'embedding')}, where a record or a segment has no A, C, G or T."
        )
    show(
        output,
        lambda: {"records": count, "dimensions": size, "files": files},
        lambda: [table(["RECORDS", "DIMENSIONS", "FILES"], [(count, size, ", ".join(files))])],
    )


@click.command(epilog=_MODEL)
@_model_argument
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@place_options
@output_option
def export(model: str, pointer: str | None, folder: Path, output: str) -> None:
    """Write a Hugging Face folder, which loads and fine-tunes without DOGMA."""
    from dogma.cli.views.terminal import show, table

    loaded = _load(model, pointer)
    files, origin = loaded.export(folder), loaded.origin
    described = {"candidate": origin and origin.candidate, "checkpoint": origin and origin.checkpoint}
    show(
        output,
        lambda: described | {"folder": str(folder), "files": files},
        lambda: [table(["MODEL", "FOLDER", "FILES"], [(_title(loaded, model), folder, len(files))])],
    )


def _load(name: str, pointer: str | None) -> "Model":
    from dogma_model.startup import lasting_imports

    with needing("train", "Using a model"), lasting_imports():
        from dogma.inference import Model, finding
    return Model(finding.find(name, lambda: sources.stored(pointer), pointer))


@contextmanager
def _records(file: str, bed: str | None, flank: int) -> "Iterator[tuple[Iterable[Record], int]]":
    """With how much there is to read. All is checked first, so that bad input leaves no half a result."""
    from dogma.inference import Regions, sequences

    if bed is not None:
        regions = Regions(sequences.Named(file), bed, flank)
        yield regions, sum(len(record.before) + len(record.letters) for record in regions)
    elif flank:
        raise BadInputError("--flank has no effect without --regions: a record is read whole. Leave it out.")
    else:
        with sequences.opened(file) as files:
            yield sequences.checked(files)


def _rank(effect: "Effect") -> float:
    return math.inf if effect.log_likelihood_ratio is None else effect.log_likelihood_ratio


def _title(loaded: "Model", given: str) -> str:
    return f"{origin.candidate} {origin.checkpoint}" if (origin := loaded.origin) else given
