"""One split on disk, as trainers and evaluators find it.

    index.json              {"format": 1, "sources": [{"name", "kind", "provenance"}]}
    <source>/symbols.bin    the records end to end: upper-case ACGT, or UTF-8
    <source>/ends.bin       where each record ends in symbols.bin; little-endian int64
    <source>/records.jsonl  a line for each record: {"id", "start"}, its place in what was read
    <source>/repeats.bin    under `repeatWeight`: where soft-masked stretches start and end in symbols.bin, in turn

A source of kind `files` holds the user's own files instead.
"""

import json
from array import array
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dogma_protocol.corpora import Kind
from dogma_protocol.messages import Provenance
from dogma_protocol.records import Record, Stored

REPEATS = "repeats.bin"


class IndexedSource(Record):
    name: str
    kind: Kind
    provenance: Provenance
    fields: list[str] | None = None  # For `files`, as corpus.yaml names them.
    row_key: list[str] | None = None
    repeat_weight: float | None = None


class Index(Stored):
    sources: list[IndexedSource]


@dataclass(frozen=True)
class Shard:
    """A source's records, memory-mapped. Nothing may be read across the end of a record."""

    name: str
    kind: Kind
    provenance: Provenance
    symbols: NDArray[np.uint8]
    ends: NDArray[np.int64]
    repeats: NDArray[np.int64] | None = None
    repeat_weight: float = 1

    def weight_of(self, start: int, end: int) -> float:
        """Of a window: 1 without repeats, and `repeat_weight` if it is all repeats."""
        if self.repeats is None:
            return 1
        edges = edges_within(self.repeats, start, end)
        return float(self.repeat_weight ** (int((edges[1::2] - edges[::2]).sum()) / (end - start)))


def edges_within(edges: NDArray[np.int64], start: int, end: int) -> NDArray[np.int64]:
    """Of stretches that are given by their starts and ends in turn, what lies between those two places."""
    first, last = int(edges.searchsorted(start, "right")), int(edges.searchsorted(end))
    return edges[first - first % 2 : last + last % 2].clip(start, end)


def read_index(split: Path) -> Index:
    return Index.from_bytes((split / "index.json").read_bytes(), str(split / "index.json"))


def write_index(split: Path, sources: list[IndexedSource]) -> None:
    split.mkdir(parents=True, exist_ok=True)
    (split / "index.json").write_bytes(Index(sources=sources).to_bytes())


def open_shards(split: Path) -> list[Shard]:
    """The `dna` and `text` sources of a split. None is empty."""
    return [
        Shard(
            source.name,
            source.kind,
            source.provenance,
            np.memmap(split / source.name / "symbols.bin", np.uint8, "r"),
            np.memmap(split / source.name / "ends.bin", "<i8", "r"),
            np.fromfile(split / source.name / REPEATS, "<i8") if source.repeat_weight else None,
            source.repeat_weight or 1,
        )
        for source in read_index(split).sources
        if source.kind != "files"
    ]


class ShardWriter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._folder = folder
        self._symbols = (folder / "symbols.bin").open("wb")
        self._records = (folder / "records.jsonl").open("w", encoding="utf-8")
        self._ends = array("q")

    def add(self, record_id: str, start: int, symbols: bytes) -> None:
        self._symbols.write(symbols)
        self._ends.append(self._symbols.tell())
        self._records.write(json.dumps({"id": record_id, "start": start}) + "\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._symbols.close()
        self._records.close()
        np.asarray(self._ends, "<i8").tofile(self._folder / "ends.bin")
