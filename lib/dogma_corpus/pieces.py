"""The unit in which data streams through a build or an audit."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

BLOCK = 1024  # The mean size of the blocks in which a long record is split.
MAX_PIECE = 1 << 20  # Longer records are cut, so that memory does not depend on the input.
BATCH_SYMBOLS = 1 << 19
_BATCH_PIECES = 1 << 13

Advance = Callable[[int], None]  # Told how many more symbols are done.
Step = Callable[[str, int | None], Advance]  # Begins a named step of so many symbols, if that is known.


def unobserved(name: str, total: int | None) -> Advance:
    return lambda _: None


class Piece(NamedTuple):
    """An unbroken stretch of a record, which begins `start` symbols into it."""

    id: str
    start: int
    symbols: bytes

    def part(self, start: int, end: int) -> "Piece":
        return Piece(self.id, self.start + start, self.symbols[start:end])


def read_pieces(shard: Path, prefix: str = "") -> Iterator[Piece]:
    """Streams a shard. Mapping it would count all of it towards the process's memory."""
    with (
        (shard / "symbols.bin").open("rb") as symbols,
        (shard / "ends.bin").open("rb") as ends,
        (shard / "records.jsonl").open(encoding="utf-8") as records,
    ):
        done = 0
        for line in records:
            record, end = json.loads(line), int.from_bytes(ends.read(8), "little")
            yield Piece(prefix + record["id"], record["start"], symbols.read(end - done))
            done = end


def batches(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece.symbols)
        if size >= BATCH_SYMBOLS or len(batch) >= _BATCH_PIECES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
