"""Streams a file's rows in batches, column by column, as text."""

import csv
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from io import TextIOWrapper
from itertools import chain, count, groupby, islice, zip_longest
from typing import Any, NamedTuple, TextIO

from dogma_corpus import formats, notations
from dogma_corpus.files import HEAD, MAX_LINE, InputFile, codec_of, decompressed, head
from dogma_corpus.rows.layouts import Layout
from dogma_protocol.extras import needing

TEXT = "text"  # The one column of a file of lines.
_BATCH_ROWS, _BATCH_CHARACTERS = 8192, 4 << 20
_PARQUET_ROWS = 1024
_LONGEST_NAME = 256
_LONGEST_QUOTED_LINES = 10_000
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_NOT_IN_A_NAME = re.compile(r"[^\w.#]+")
# Numbers stay as they were written, as they do in a table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


class Row(NamedTuple):
    """`start` and `end` count lines from 0; in JSON characters, and in Parquet rows."""

    start: int
    end: int
    size: int
    value: Any
    line: int | None = None  # In JSON, where `start` does not tell it.


class Column(NamedTuple):
    """Cells, and the row of each. A row may have none in a column, or several."""

    rows: Sequence[int]
    cells: Sequence[str]


@dataclass(frozen=True)
class Batch:
    size: int
    columns: dict[str, Column]


def batches(files: Mapping[InputFile, Layout], sizes: dict[InputFile, int]) -> Generator[Batch]:
    """Notes in `sizes` how many rows each file has."""
    for _, alike in groupby(files.items(), lambda item: (item[1].form == "delimited", item[1].names)):
        kept: list[Any] = []
        size = 0
        for file, layout in alike:
            number = 0
            for number, row in enumerate(rows(file, layout), 1):  # noqa: B007 - the last is the count
                kept.append(row.value)
                if (size := size + row.size) >= _BATCH_CHARACTERS or len(kept) == _BATCH_ROWS:
                    yield _batch(kept, layout)
                    kept, size = [], 0
            sizes[file] = number
        if kept:
            yield _batch(kept, layout)


def first_columns(file: InputFile, layout: Layout) -> frozenset[str]:
    with closing(rows(file, layout)) as each:
        return frozenset(_batch([row.value for row in islice(each, 1)], layout).columns)


def rows(file: InputFile, layout: Layout) -> Generator[Row]:
    if layout.form == "parquet":
        yield from _parquet(file)
    elif layout.form == "sequences":
        yield from _sequences(file)
    else:
        with opened(file) as text:
            if layout.form == "json":
                yield from _json(file, text, layout.skipped)
            elif layout.form == "delimited":
                yield from islice(_delimited(_lines(file, text), layout.delimiter), layout.skipped, None)
            else:
                yield from _plain(_lines(file, text), joined=layout.form == "paragraphs")


def name_of(row: Row, number: int, layout: Layout) -> str:
    """Its id, or else where it stands."""
    cells = dict(zip(map(column_name, layout.names), row.value, strict=False)) if layout.names else row.value
    if isinstance(cells, dict) and isinstance(name := cells.get("id"), str) and name:
        return name.encode(errors="replace").decode()[:_LONGEST_NAME]
    if layout.form == "parquet" or (layout.form == "json" and layout.skipped):
        return f"row {number + 1}"
    return f"line {row.line or row.start + 1}"


@contextmanager
def opened(file: InputFile) -> Iterator[TextIO]:
    """Keeps line ends, marks and bad bytes, so that writing the text back gives the same bytes."""
    with decompressed(file) as stream:
        yield TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")


@contextmanager
def parquet_file(file: InputFile) -> Iterator[Any]:
    with needing("parquet", f"{file.shown}: reading Parquet"):
        import pyarrow.parquet
    try:
        with decompressed(file) as stream:
            source = pyarrow.BufferReader(stream.read()) if codec_of(file) else file.path
            with pyarrow.parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as parquet:
                yield parquet
    except pyarrow.ArrowException as error:
        raise file.refusal(f"broken Parquet: {error} Fetch it again.") from error


@lru_cache(1 << 12)
def column_name(written: str) -> str:
    """`User ID` and `user_id` are one column."""
    return _NOT_IN_A_NAME.sub("_", written.strip().casefold()).strip("_")


def _batch(values: list[Any], layout: Layout) -> Batch:
    everyone = range(len(values))
    if layout.form != "delimited":
        columns: dict[str, Column] = {}
        _flatten("", everyone, values, columns)
        return Batch(len(values), columns)
    names = chain(map(column_name, layout.names), (f"#{n + 1}" for n in count(len(layout.names))))
    columns = {}
    for name, cells in zip(names, zip_longest(*values, fillvalue=""), strict=False):
        _add(columns, name, everyone, cells)
    return Batch(len(values), columns)


def _flatten(name: str, owners: Sequence[int], values: Sequence[Any], columns: dict[str, Column]) -> None:
    """Nested keys join with dots. A list of plain values is one cell, and a turn of a chat goes by its role."""
    if not (kinds := set(map(type, values))):
        return
    if not kinds & {dict, list, tuple}:
        _add(columns, name or TEXT, owners, values if kinds == {str} else list(map(_text, values)))
        return
    if kinds == {dict} and _are_alike(values):
        for key in values[0]:
            _flatten(_below(name, key), owners, [value[key] for value in values], columns)
        return
    parts: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for owner, value in zip(owners, values, strict=True):
        for key, item in _members(name, value):
            parts[key][0].append(owner)
            parts[key][1].append(item)
    for key, part in parts.items():
        _flatten(key, *part, columns)


def _are_alike(objects: Sequence[dict[str, Any]]) -> bool:
    keys = objects[0].keys()
    return all(other.keys() == keys for other in objects)


def _members(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, dict):
        return ((_below(name, key), item) for key, item in value.items())
    if not isinstance(value, list | tuple):
        return [(name, value)]
    if not name:
        return ((f"#{number + 1}", item) for number, item in enumerate(value))
    if not any(isinstance(item, dict | list | tuple) for item in value):
        return [(name, " ; ".join(map(_text, value)))]
    roles = (item.get("role") or item.get("from") if isinstance(item, dict) else None for item in value)
    return (
        (_below(name, r) if isinstance(r, str) else name, item) for r, item in zip(roles, value, strict=True)
    )


def _below(name: str, key: str) -> str:
    key = "n" if key.isdigit() else column_name(key)  # Numbers as keys index a list.
    return f"{name}.{key}" if name else key


def _text(value: Any) -> str:
    if isinstance(value, bytes):  # Such as an image.
        return " ".join(re.findall("." * 8, hashlib.sha256(value).hexdigest())) + " binary content"
    return "" if value is None else str(value)


def _add(columns: dict[str, Column], name: str, owners: Sequence[int], cells: Sequence[str]) -> None:
    if known := columns.get(name):
        owners, cells = [*known.rows, *owners], [*known.cells, *cells]
    columns[name] = Column(owners, cells)


def _lines(file: InputFile, text: TextIO) -> Iterator[str]:
    number = 0
    while line := text.readline(MAX_LINE):
        number += 1
        if len(line) == MAX_LINE:
            raise file.refusal(f"the line is over {MAX_LINE >> 20} MiB. Break it up.", number)
        yield line.lstrip("\ufeff") or "\n"


def _plain(lines: Iterator[str], *, joined: bool) -> Iterator[Row]:
    """A paragraph's lines are cells too, in case they are records that only look like one."""
    kept: list[str] = []
    for number, line in enumerate(chain(lines, [""])):
        if not (line := line.strip()):
            if kept:
                text = "\n".join(kept)
                parts = [{TEXT: each} for each in kept] if len(kept) > 1 else []
                yield Row(number - len(kept), number, 2 * len(text), {TEXT: text, "line": parts})
                kept = []
        elif joined:
            kept.append(line)
        else:
            yield Row(number, number + 1, len(line), line)


def _delimited(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """A quote that never closes properly is part of its cell, as in files that do not quote at all."""
    returned: list[str] = []  # Last first.
    number = width = 0

    def continued(taken: list[str]) -> Iterator[str]:
        yield taken[0]
        while len(taken) < _LONGEST_QUOTED_LINES and (
            line := returned.pop() if returned else next(lines, "")
        ):
            taken.append(line)
            yield line

    csv.field_size_limit(MAX_LINE)
    while line := returned.pop() if returned else next(lines, ""):
        taken, cells = [line], None
        if '"' in line:
            with suppress(csv.Error):
                cells = next(
                    csv.reader(continued(taken), delimiter=delimiter, skipinitialspace=True, strict=True)
                )
            if cells is None or (len(taken) > 1 and width and len(cells) != width):
                returned += taken[:0:-1]
                taken, cells = [line], None
        cells = cells or line.rstrip("\r\n").split(delimiter)
        if cells[0].strip() or "".join(cells).strip():
            width = len(cells)
            yield Row(
                number, number + len(taken), len(line) if len(taken) == 1 else sum(map(len, taken)), cells
            )
        number += len(taken)


def _json(file: InputFile, text: TextIO, opening: int) -> Iterator[Row]:
    """Values one after another, or those of the array that the first `opening` characters open."""
    buffer, origin, at, ended = text.read(HEAD), 0, 0, False
    line, counted = 1, 0
    if opening:
        at = _after_gap(buffer, 0)
        for _ in range(opening):  # The opening was measured with each line end as one character.
            at += 1 + buffer.startswith("\r\n", at)
    while True:
        at = _after_gap(buffer, at)
        line, counted = line + buffer.count("\n", counted, at), at
        if opening and buffer.startswith("]", at):
            # What follows may hold more rows, which would be missed.
            if "[" in buffer[at:] + text.read(HEAD):
                raise file.refusal("holds several arrays of JSON. Give each a file of its own.")
            return
        try:
            value, end = _DECODER.raw_decode(buffer, at)
        except RecursionError:
            raise file.refusal("the JSON nests too deeply. Flatten it.") from None
        except json.JSONDecodeError as error:
            if ended and at == len(buffer) and not opening:
                return
            if ended or len(buffer) - at > MAX_LINE:
                raise file.refusal(f"broken JSON: {error.msg}. Repair or remove the record.", line) from None
        else:
            if end < len(buffer) or ended:
                yield Row(origin + at, origin + end, end - at, value, line)
                at = end
                continue
        more = text.read(max(_BATCH_CHARACTERS // 4, len(buffer) - at))
        buffer, origin, at, counted, ended = buffer[at:] + more, origin + at, 0, 0, not more


def _after_gap(buffer: str, at: int) -> int:
    gap = _BETWEEN_VALUES.match(buffer, at)
    assert gap is not None
    return gap.end()


def _sequences(file: InputFile) -> Iterator[Row]:
    """A long record is several cells."""
    first, parts = formats.Part(None, 0, ""), list[dict[str, str]]()
    for part in chain(formats.parse(file, formats.sniff(head(file))), [formats.Part(None, 1 << 62, "")]):
        if parts and not part.continues:
            size = sum(len(each["part"]) for each in parts)
            yield Row(first.line - 1, part.line - 1, size, {"id": first.id, "sequence": parts})
            parts = []
        first = first if parts else part
        parts.append({"part": notations.without_gaps(part.text)})


def _parquet(file: InputFile) -> Iterator[Row]:
    numbers = count()
    with parquet_file(file) as parquet:
        import pyarrow

        for batch in parquet.iter_batches(_PARQUET_ROWS, use_threads=False):
            # As text, a 32-bit float has the digits that it was written with.
            columns = [
                column.cast("string") if pyarrow.types.is_primitive(column.type) else column
                for column in batch.columns
            ]
            size = batch.nbytes // max(batch.num_rows, 1)
            for cells in zip(*(column.to_pylist() for column in columns), strict=True):
                number = next(numbers)
                yield Row(number, number + 1, size, dict(zip(batch.schema.names, cells, strict=True)))
