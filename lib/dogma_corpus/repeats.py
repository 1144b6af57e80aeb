"""Soft-masked bases, which a genome's file writes in lower case. They are noted as it is read, by record."""

from array import array
from pathlib import Path

import numpy as np

from dogma_corpus.pieces import read_pieces
from dogma_corpus.shards import REPEATS, edges_within


class Repeats:
    def __init__(self) -> None:
        self.edges: dict[str, array[int]] = {}  # Starts and ends in turn.
        self.bases = 0

    def note(self, record: str, offset: int, written: bytes) -> None:
        is_lower = np.frombuffer(written, np.uint8) >= ord("a")
        self.bases += int(is_lower.sum())
        edges = offset + np.flatnonzero(np.diff(is_lower, prepend=False, append=False))
        self.edges.setdefault(record, array("q")).extend(edges.tolist())

    def write(self, shard: Path) -> None:
        """For whatever splitting and cutting have left of the records."""
        done = 0
        with (shard / REPEATS).open("wb") as file:
            for piece in read_pieces(shard):
                edges = np.frombuffer(self.edges[piece.id], np.int64)
                within = edges_within(edges, piece.start, piece.start + len(piece.symbols))
                file.write((within - piece.start + done).astype("<i8").tobytes())
                done += len(piece.symbols)
