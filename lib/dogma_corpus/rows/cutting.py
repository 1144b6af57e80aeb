"""Copies a file without some of its rows. In a text file, every other byte stays."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from xopen import xopen

from dogma_corpus.formats import InputFile, codec_of, head, only_member, sniff
from dogma_corpus.rows import reading
from dogma_corpus.rows.layouts import Layout, layout_of
from dogma_corpus.rows.tables import Table
from dogma_protocol.messages import Overlap

LONGEST_SEQUENCE = 100_000
_ROWS_PER_FILE = 5
_ARRAYS = (".npy", ".npz", ".pt", ".pkl", ".h5", ".hdf5", ".safetensors", ".bin", ".arrow", ".feather")


def require_short(table: Table, cut: Iterable[int], example: Overlap) -> None:
    """One shared gene must not cost a chromosome."""
    for file, rows in table.by_file(cut):
        if table.files[file].form == "sequences":
            for name, size in table.describe(rows.values()).values():
                if size > LONGEST_SEQUENCE:
                    raise file.refusal(
                        f"{name} overlaps held-out data (such as {example.eval_id}), and is too long to be left "
                        "out whole. Declare the source `kind: dna`, from which only the overlap is cut; or, if "
                        "your contract does, set `overlapDetector: exact`."
                    )


def require_unpaired(file: InputFile, table: Table, beside: Sequence[InputFile], example: Overlap) -> None:
    """Another file may hold these rows' labels or translations, which would shift by each row cut."""
    layout, size = table.files[file], table.sizes[file]
    are_shards = layout.names or layout.form in ("json", "parquet") or sniff(head(file)) == "fasta"
    own = {each.shown for each in table.files} if are_shards else {file.shown}
    # Among many short files, some are equally long by chance.
    for other in (
        other for other in beside if other.shown not in own and size >= _ROWS_PER_FILE * len(beside)
    ):
        if theirs := layout_of(other):
            is_paired = sum(1 for _ in islice(reading.rows(other, theirs), size + 1)) == size
        else:
            is_paired = other.name.lower().endswith(_ARRAYS)
        if is_paired:
            raise file.refusal(
                f"has rows that overlap held-out data ({example.train_id} is like {example.eval_id}). They cannot "
                f"be cut out, since {other.shown} may be paired with it row by row. Remove them from both; "
                "`dogma data overlap` lists them."
            )


def copy_without(file: InputFile, layout: Layout, cut: Set[int], target: Path) -> None:
    """`cut` counts rows from 0. The copy is compressed as the file is."""
    with _like(file, target) as copy:
        if layout.form == "parquet":
            _parquet(file, cut, copy)
            return
        kept = _json(file, layout, cut) if layout.form == "json" else _lines(file, layout, cut)
        copy.writelines(text.encode(errors="surrogateescape") for text in kept)


@contextmanager
def _like(file: InputFile, target: Path) -> Iterator[IO[bytes]]:
    if (codec := codec_of(file)) == "zip":
        member = zipfile.ZipInfo(only_member(file) or "")  # Its date is fixed, so the bytes are too.
        member.compress_type = zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(target, "w") as archive, archive.open(member, "w", force_zip64=True) as copy:
            yield copy
    else:
        with xopen(target, "wb", format=codec, threads=0) if codec else target.open("wb") as copy:
            yield copy


def _lines(file: InputFile, layout: Layout, cut: Set[int]) -> Iterator[str]:
    spans = (row for number, row in enumerate(reading.rows(file, layout)) if number in cut)
    span = next(spans, None)
    with reading.opened(file) as text:
        for number, line in enumerate(text):
            if span and number >= span.end:
                span = next(spans, None)
            if not span or number < span.start:
                yield line


def _json(file: InputFile, layout: Layout, cut: Set[int]) -> Iterator[str]:
    """A value goes with the separator before it, or if it is the first, with the one after it."""
    done, is_first = 0, True
    with reading.opened(file) as text:
        for number, row in enumerate(reading.rows(file, layout)):
            before, value = text.read(row.start - done), text.read(row.end - row.start)
            done = row.end
            if not number:
                yield before
            if number not in cut:
                yield value if is_first else before + value
                is_first = False
        yield from text


def _parquet(file: InputFile, cut: Set[int], copy: IO[bytes]) -> None:
    with reading.parquet_file(file) as parquet:
        from pyarrow.parquet import ParquetWriter

        kept, done = np.ones(parquet.metadata.num_rows, bool), 0
        kept[list(cut)] = False
        with ParquetWriter(copy, parquet.schema_arrow) as writer:
            for batch in parquet.iter_batches(use_threads=False):
                writer.write_batch(batch.filter(kept[done : done + batch.num_rows]))
                done += batch.num_rows
