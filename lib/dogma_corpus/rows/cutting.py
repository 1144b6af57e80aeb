"""Copies a file without some of its rows, or in parts. In a text file, a row keeps its bytes."""

import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from dogma_corpus.files import InputFile, codec_of, head, only_member
from dogma_corpus.formats import sniff
from dogma_corpus.rows import reading
from dogma_corpus.rows.layouts import Layout, layout_of
from dogma_corpus.rows.tables import Table
from dogma_protocol.messages import Overlap

LONGEST_SEQUENCE = 100_000
_ROWS_PER_FILE = 5
_OPEN_PARTS, _BUFFERED_CHARACTERS = 128, 16 << 20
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


def without_rows(
    file: InputFile, table: Table, cut: Set[int], beside: Sequence[InputFile], example: Overlap, scratch: Path
) -> InputFile:
    """A copy in `scratch`. `cut` counts the file's rows from 0, and `beside` are all the files of its split."""
    _require_unpaired(file, table, beside, example)
    copy = replace(file, path=Path(tempfile.mkdtemp(dir=scratch)) / "cut")
    _copy_without(file, table.files[file], cut, copy.path)
    return copy


def _require_unpaired(file: InputFile, table: Table, beside: Sequence[InputFile], example: Overlap) -> None:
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


def _copy_without(file: InputFile, layout: Layout, cut: Set[int], target: Path) -> None:
    """The copy is compressed as the file is."""
    with _like(file, target) as copy:
        if layout.form == "parquet":
            with reading.parquet_file(file) as parquet:
                parts = np.zeros(parquet.metadata.num_rows, np.int64)
            parts[list(cut)] = -1
            _parquet(file, parts, {0: copy})
            return
        kept = _json(file, layout, cut) if layout.form == "json" else _lines(file, layout, cut)
        copy.writelines(text.encode(errors="surrogateescape") for text in kept)


def copy_in_parts(file: InputFile, layout: Layout, parts: NDArray[np.int64], folder: Path) -> None:
    """Writes each row to `folder/PART`, under the file's header. A row whose part is below 0 is left out."""
    wanted = np.unique(parts[parts >= 0]).tolist()
    if layout.form == "parquet":
        for first in range(0, len(wanted), _OPEN_PARTS):
            with ExitStack() as stack:
                some = wanted[first : first + _OPEN_PARTS]
                _parquet(file, parts, {n: stack.enter_context(_like(file, folder / str(n))) for n in some})
        return
    # Through plain drafts, since a year of days is too many files to keep open, each with its compressor.
    waiting: dict[int, list[str]] = defaultdict(list)

    def flush() -> None:
        while waiting:
            part, texts = waiting.popitem()
            with (folder / f"{part}.draft").open("ab") as draft:
                draft.write("".join(texts).encode(errors="surrogateescape"))

    size = 0
    for part, text in (_json_parts if layout.form == "json" else _line_parts)(file, layout, parts.tolist()):
        if part >= 0:
            waiting[part].append(text)
        if (size := size + len(text)) > _BUFFERED_CHARACTERS:
            size = 0
            flush()
    flush()
    for part in wanted:
        with (folder / f"{part}.draft").open("rb") as draft, _like(file, folder / str(part)) as copy:
            shutil.copyfileobj(draft, copy)
        (folder / f"{part}.draft").unlink()


def _line_parts(file: InputFile, layout: Layout, parts: list[int]) -> Iterator[tuple[int, str]]:
    """Blank lines go with the row before them."""
    starts = zip((row.start for row in reading.rows(file, layout)), parts, strict=True)
    coming, present, everyone = next(starts, None), None, set(parts)
    with reading.opened(file) as text:
        for number, line in enumerate(text):
            if coming and number == coming[0]:
                present, coming = coming[1], next(starts, None)
            yield from ((part, line) for part in (everyone if present is None else [present]))


def _json_parts(file: InputFile, layout: Layout, parts: list[int]) -> Iterator[tuple[int, str]]:
    done, opening, begun = 0, "", set[int]()
    with reading.opened(file) as text:
        for row, part in zip(reading.rows(file, layout), parts, strict=True):
            before, value = text.read(row.start - done), text.read(row.end - row.start)
            opening, done = opening if done else before, row.end
            yield part, (("," if part in begun else opening) + value if layout.skipped else value + "\n")
            begun.add(part)
        closing = text.read() if layout.skipped else ""
    yield from ((part, closing) for part in begun)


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


def _parquet(file: InputFile, parts: NDArray[np.int64], copies: dict[int, IO[bytes]]) -> None:
    with reading.parquet_file(file) as parquet, ExitStack() as stack:
        from pyarrow.parquet import ParquetWriter

        writers = {
            n: stack.enter_context(ParquetWriter(copy, parquet.schema_arrow)) for n, copy in copies.items()
        }
        done = 0
        for batch in parquet.iter_batches(use_threads=False):
            here, done = parts[done : done + batch.num_rows], done + batch.num_rows
            for part in writers.keys() & set(np.unique(here).tolist()):
                writers[part].write_batch(batch.filter(here == part))
