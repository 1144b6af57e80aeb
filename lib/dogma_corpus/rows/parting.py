"""Parts a source's tables among the splits: what decides for each row, and the files that result."""

import re
import tempfile
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from hashlib import sha256
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.files import InputFile
from dogma_corpus.rows import cutting, reading
from dogma_corpus.rows.layouts import Layout
from dogma_corpus.rows.tables import Files, is_named
from dogma_corpus.spec import SourceSpec
from dogma_protocol.errors import BadInputError

_CLOCK_SLACK = timedelta(days=2)  # A time without a zone may be anywhere's.
_UNIX_TIME = re.compile(r"(\d{10})(\d{3}|\d{6}|\d{9}|\.\d*)?")
_DIGEST_BYTES = 16


@dataclass
class Rows:
    """Those of a source, through all its files in order."""

    layouts: dict[InputFile, Layout]
    counts: dict[InputFile, int] = field(default_factory=dict)
    sizes: "array[int]" = field(default_factory=lambda: array("q"))
    digests: bytearray = field(default_factory=bytearray)
    groups: list[str] = field(default_factory=list)
    days: "array[int]" = field(default_factory=lambda: array("q"))  # As ordinals.
    newest: datetime | None = None

    def units(self) -> Iterator[tuple[int, bytes, str | None]]:
        for number, size in enumerate(self.sizes):
            content = bytes(self.digests[number * _DIGEST_BYTES : (number + 1) * _DIGEST_BYTES])
            yield size, content, self.groups[number] if self.groups else None


def read(spec: SourceSpec, files: Sequence[InputFile]) -> Rows:
    source = Files(files)
    if source.opaque and (unread := [file for file in source.opaque if file.path.stat().st_size]):
        raise unread[0].refusal("has no rows that can be read, so it cannot be split. Narrow the `path`.")
    rows, keys = Rows(source.layouts), list(map(reading.column_name, spec.row_key or ()))
    spellings: dict[str, str] = {}
    for file, layout in source.layouts.items():
        for number, cells in enumerate(_cells(file, layout, rows.counts)):
            rows.sizes.append(sum(map(len, cells.values())))
            rows.digests += _mark({n: c for n, c in cells.items() if is_named(n, keys)} if keys else cells)
            try:
                if spec.group_by:
                    group = _cell({"file": file.name} | cells, spec.group_by, "groupBy")
                    rows.groups.append(spellings.setdefault(group, group))
                if spec.time_column:
                    time = _time_of(_cell(cells, spec.time_column, "timeColumn"))
                    rows.days.append(time.toordinal())
                    rows.newest = max(time, rows.newest or time)
            except BadInputError as error:
                row = next(islice(reading.rows(file, layout), number, None))
                raise file.refusal(str(error), row.line or row.start + 1) from None
    if not rows.sizes:
        raise files[0].refusal(f"the source {spec.name} has no rows. Give it data, or remove it.")
    if not (spec.group_by or spec.time_column or keys):
        _require_unpaired(source, rows)
    return rows


def write(rows: Rows, fates: NDArray[np.int64], kept: int, scratch: Path) -> Iterator[tuple[int, InputFile]]:
    """Each file's part for each fate below `kept`.

    Under a time split each day has a folder, so that a day keeps its bytes, and is stored once, as more arrive.
    """
    days = np.array(rows.days) if rows.days else np.zeros(len(fates), np.int64)
    parts, done = np.where(fates < kept, days * kept + fates, -1), 0
    for file, count in rows.counts.items():
        own, done = parts[done : done + count], done + count
        found, folder = np.unique(own).tolist(), Path(tempfile.mkdtemp(dir=scratch))
        if len(found) > 1:
            cutting.copy_in_parts(file, rows.layouts[file], own, folder)
        for part in (part for part in found if part >= 0):
            name = f"{date.fromordinal(part // kept)}/{file.name}" if rows.days else file.name
            yield (
                part % kept,
                replace(file, name=name, path=folder / str(part) if len(found) > 1 else file.path),
            )


def marks(source: Files) -> Iterator[bytes]:
    """A digest of each row, however it was saved."""
    return (_mark(cells) for file, layout in source.layouts.items() for cells in _cells(file, layout, {}))


def _mark(cells: dict[str, str]) -> bytes:
    content = "\0".join(f"{name}={cell}" for name, cell in sorted(cells.items()))
    return sha256(content.encode(errors="replace")).digest()[:_DIGEST_BYTES]


def _cells(file: InputFile, layout: Layout, counts: dict[InputFile, int]) -> Iterator[dict[str, str]]:
    """Those of each row that are filled in."""
    for batch in reading.batches({file: layout}, counts):
        rows: list[dict[str, str]] = [{} for _ in range(batch.size)]
        for name, column in batch.columns.items():
            for row, cell in zip(column.rows, map(str.strip, column.cells), strict=True):
                if cell:
                    rows[row][name] = f"{rows[row][name]} {cell}" if name in rows[row] else cell
        yield from rows


def _cell(cells: dict[str, str], column: str, key: str) -> str:
    if cell := cells.get(reading.column_name(column)):
        return cell
    raise BadInputError(
        f"the row has no `{column}` (it has: {', '.join(list(cells)[:10])}). Fill it in, or correct `{key}`."
    )


def _time_of(cell: str) -> datetime:
    try:
        if unix := _UNIX_TIME.fullmatch(cell):
            time = datetime.fromtimestamp(int(unix[1]), UTC)
        else:
            time = datetime.fromisoformat(cell.upper().replace("/", "-").replace(" UTC", "Z"))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInputError(
            f"{cell[:30]!a} is not a time. Write it like 2031-05-17 or 2031-05-17T09:30:00Z, or as Unix time."
        ) from None
    if time > datetime.now(UTC) + _CLOCK_SLACK:
        raise BadInputError(
            f"{time:%F} is in the future, and would be the test split until then. Correct it."
        )
    return time


def _require_unpaired(source: Files, rows: Rows) -> None:
    """Inputs and their labels may be two tables, whose rows would go separate ways."""
    by_size: dict[int, InputFile] = {}
    for table in source.tables:
        first = next(iter(table.files))
        if (other := by_size.setdefault(sum(rows.counts[file] for file in table.files), first)) != first:
            raise first.refusal(
                f"may be paired with {other.shown} row by row. Join them, or name a column of both in `groupBy`."
            )
