"""Tells from a file's first bytes how its rows are laid out."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from dogma_corpus import formats
from dogma_corpus.files import HEAD, InputFile, head
from dogma_corpus.formats import SEQUENCE_FORMATS
from dogma_corpus.reading import guess_kind
from dogma_protocol.errors import BadInputError

Form = Literal["delimited", "json", "lines", "paragraphs", "parquet", "sequences"]

_DELIMITERS = "\t;|,"  # The comma comes last, since it also stands in decimals and in prose.
_ROWS_JUDGED = 200
_FEWEST_PARAGRAPHS = 5
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_BINARY = re.compile(
    "[\0-\x06].{0,99}[\0-\x06]|(?:[\udc80-\udcff].{0,3}){24}", re.DOTALL
)  # One stray byte is not enough.
_JSON = re.compile(r'\{\s*"|\[\s*(?:[\[{"]|-?\d[\d.]*\s*,)')
_SCALAR = r'(?:"(?:[^"\\]|\\.)*"|[-+.\w]+)'
# An array, alone or as the first thing in an object that is no plain value.
_ARRAY = re.compile(rf'\[|\{{\s*(?:"\w+"\s*:\s*{_SCALAR}\s*,\s*)*"\w+"\s*:\s*\[(?=\s*\{{)')
_JSON_LINES = re.compile(r"[\[{].*[\]}][ \t]*\n\s*[\[{]")


@dataclass(frozen=True)
class Layout:
    form: Form
    delimiter: str = ""
    names: tuple[str, ...] = ()  # Of a delimited file's columns, if it has a header.
    skipped: int = 0  # The rows of its title and header, or the characters that open a JSON array.
    may_have_header: bool = False  # Its first row is read as data, without proof that it is.


def layout_of(file: InputFile) -> Layout | None:
    """None for an opaque file."""
    try:
        start = head(file)
    except BadInputError:  # It begins like an archive without being one.
        return None
    if start.startswith("PAR1\x15"):
        return Layout("parquet")
    if not start or _BINARY.search(start):
        return None
    if (layout := formats.sniff(start)) in SEQUENCE_FORMATS and guess_kind(file) == "dna":
        return Layout("sequences")
    if _JSON.match(start) or layout == "jsonl":
        array = None if _JSON_LINES.match(start) else _ARRAY.match(start)
        return Layout("json", skipped=array.end() if array else 0)
    declared = bool(re.search(r"\.[ct]sv(\.\w+)?$", file.name, re.IGNORECASE))
    for share in (0.9, 0.5) if declared else (0.9,):
        for delimiter in _DELIMITERS:
            if table := _delimited(start, delimiter, share, declared):
                return table
    paragraphs = re.split(r"\n\s*\n", start.strip())
    wrapped = sum("\n" in paragraph for paragraph in paragraphs)
    if wrapped >= max(_FEWEST_PARAGRAPHS, len(paragraphs) / 4):
        return Layout("paragraphs")
    return Layout("lines", may_have_header=_is_name(start.partition("\n")[0]))


def _delimited(start: str, delimiter: str, share: float, declared: bool) -> Layout | None:
    """The file as a table, if that share of its rows have one width."""
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        rows: list[list[str]] = []
        with suppress(csv.Error):
            reader = csv.reader(
                io.StringIO(start), delimiter=delimiter, skipinitialspace=True, quoting=quoting
            )
            rows.extend(islice((row for row in reader if "".join(row).strip()), _ROWS_JUDGED))
        if not rows:
            continue
        width = Counter(map(len, rows)).most_common(1)[0][0]
        # A title fills one cell, though a spreadsheet pads it to the table's width.
        titles = next((n for n, r in enumerate(rows[:9]) if len(r) == width and sum(map(bool, r)) > 1), 0)
        if width == 2 and rows[0][0] == "":  # A data frame's unnamed index.
            titles = 0
        full = [row for row in rows[titles:] if len(row) == width]
        if width < 2 or len(full) < share * (len(rows) - titles - (len(start) >= HEAD)):
            continue
        columns = list(zip(full[0], *(row for row in full if row != full[0]), strict=True))
        is_data = any(_FRACTION.fullmatch(cell) or (cell and cell in below) for cell, *below in columns)
        if not is_data and _is_header(columns):
            return Layout("delimited", delimiter, tuple(full[0]), rows.index(full[0]) + 1)
        is_prose = delimiter in ",;" and 10 * start.count(f"{delimiter} ") > 9 * start.count(delimiter)
        if declared or not is_prose or any(map(_NUMBER.fullmatch, full[0])):
            return Layout("delimited", delimiter, may_have_header=not is_data)
    return None


def _is_header(columns: list[tuple[str, ...]]) -> bool:
    """Every cell of the first row could be a name, or one stands above numbers."""
    return all(_is_name(first) for first, *_ in columns) or any(
        first and below and not _NUMBER.fullmatch(first) and all(map(_NUMBER.fullmatch, below))
        for first, *below in columns
    )


def _is_name(cell: str) -> bool:
    return len(cell.split()) <= 3 and len(cell) <= 40 and not _NUMBER.fullmatch(cell)
