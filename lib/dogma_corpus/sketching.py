"""Hashes a test split's content, whatever its names, order and shards, for `dogma_protocol.sketches`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dogma_corpus.blocks import is_dna
from dogma_corpus.files import digest_of_file
from dogma_corpus.holdings import files_of
from dogma_corpus.overlap.detectors import GRAM_WORDS
from dogma_corpus.overlap.views import Places
from dogma_corpus.pieces import batches, read_pieces
from dogma_corpus.rows import profiles, whole, words
from dogma_corpus.rows.tables import Files
from dogma_corpus.rows.words import Hashes
from dogma_corpus.shards import read_index
from dogma_protocol import sketches
from dogma_protocol.records import hex_of

_STRETCH = 32  # Bases.


def smallest_hashes(split: Path) -> list[int]:
    smallest = np.empty(0, np.uint64)
    for hashes in _hashes(split):
        short = words.mixed(hashes) >> np.uint64(64 - sketches.HASH_BITS)
        if len(smallest) == sketches.SIZE:
            short = short[short < smallest[-1]]
        smallest = np.union1d(smallest, short)[: sketches.SIZE]
    return list(map(int, smallest))


def _hashes(split: Path) -> Iterator[Hashes]:
    for source in read_index(split).sources:
        if source.kind == "files":
            yield from _of_files(files_of(split, source))
            continue
        for batch in batches(read_pieces(split / source.name)):
            yield _of_bases([piece.symbols for piece in batch if is_dna(piece.symbols)])
            text = words.of_cells([piece.symbols.decode() for piece in batch if not is_dna(piece.symbols)])
            yield _windows(text.words, text.bounds, GRAM_WORDS)


def _of_files(source: Files) -> Iterator[Hashes]:
    """A row counts by its values, without its id."""
    yield np.array([int(hex_of(digest_of_file(file))[:16], 16) for file in source.opaque], np.uint64)
    for table in source.tables:
        profile = profiles.profile(table.read())
        yield whole.content_of(profile).of_profile(profile)


def _of_bases(sequences: list[bytes]) -> Hashes:
    bases = np.frombuffer(b"".join(sequences), np.uint8).astype(np.uint64)
    return _windows(bases, np.cumsum([0, *map(len, sequences)]), _STRETCH)


def _windows(values: Hashes, bounds: Places, length: int) -> Hashes:
    """Every run of that length in a record, and the whole of each shorter record."""
    starts, sizes = np.arange(len(values)), np.diff(bounds)
    ends = np.repeat(bounds[1:], sizes)
    kept = (starts + length <= ends) | (starts == np.repeat(bounds[:-1], sizes))
    return words.of_runs(values, starts[kept], np.minimum(starts + length, ends)[kept])
