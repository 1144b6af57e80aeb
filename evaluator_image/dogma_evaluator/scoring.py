"""Held-out likelihood, in blocks whose size no candidate can choose."""

import itertools
import math
import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.shards import Shard
from dogma_model.backend import Backend, Bytes
from dogma_model.base import BOUNDARY
from dogma_protocol.messages import BlockScores

BLOCK_BYTES = 512
REPORTED_BLOCKS = 512  # For each split.
_BLOCKS_PER_BATCH = 32
_BLOCKS_PER_GROUP = 1024  # Sorted by length, so that short records are not padded to a whole block.
_LARGEST_RECORD_SHARE = 1 / 8  # Of its source. A source needs several blocks for its noise to show.
_BYTES_COUNTED_AT_ONCE = 1 << 20
_LARGEST_LOG = 200  # Beyond this a perplexity is no usable measurement anyway.


@dataclass(frozen=True)
class BlockLosses:
    """Consecutive blocks of one source, in its order: the same blocks for every model."""

    nats: NDArray[np.float64]
    sizes: NDArray[np.int64]


def blocks_of(shard: Shard) -> Iterator[Bytes]:
    """Every byte once. A block never spans two records."""
    symbols, start = np.asarray(shard.symbols), 0
    for end in map(int, np.asarray(shard.ends)):
        for first in range(start, end, BLOCK_BYTES):
            yield symbols[first : min(first + BLOCK_BYTES, end)]
        start = end


def as_batch(blocks: Sequence[Bytes]) -> Bytes:
    batch_bt = np.full((len(blocks), max(map(len, blocks)) + 1), BOUNDARY, np.uint8)
    for row, block in enumerate(blocks):
        batch_bt[row, 1 : len(block) + 1] = block
    return batch_bt


def score(backend: Backend, shard: Shard) -> Iterator[BlockLosses]:
    """Each block starts from an empty state. Boundaries are not scored."""
    remaining = blocks_of(shard)
    while blocks := list(itertools.islice(remaining, _BLOCKS_PER_GROUP)):
        sizes = np.array([len(block) for block in blocks])
        nats, order = np.empty(len(blocks)), np.argsort(sizes, kind="stable")
        for first in range(0, len(blocks), _BLOCKS_PER_BATCH):
            rows = order[first : first + _BLOCKS_PER_BATCH]
            losses_bt = backend.losses(as_batch([blocks[row] for row in rows]))
            scored_bt = np.arange(losses_bt.shape[1]) < sizes[rows, None]
            nats[rows] = losses_bt.sum(1, np.float64, where=scored_bt)
        _release_pages(shard)
        yield BlockLosses(nats, sizes)


def perplexities(
    backend: Backend, split: str, shards: Sequence[Shard], advance: Callable[[int], None]
) -> tuple[dict[str, float], BlockScores]:
    """`<split>Perplexity` over all bytes, `<split>Perplexity.<kind>` over each kind's, and the former's blocks."""
    nats: dict[str, float] = {}
    sizes: Counter[str] = Counter()
    starts, strata = _reported_blocks(shards)
    merged, done = np.zeros((2, len(starts))), 0
    for shard in shards:
        for losses in score(backend, shard):
            for name in (f"{split}Perplexity", f"{split}Perplexity.{shard.kind}"):
                nats[name] = nats.get(name, 0) + float(losses.nats.sum())
                sizes[name] += int(losses.sizes.sum())
            places = starts.searchsorted(done + np.arange(len(losses.sizes)), "right") - 1
            np.add.at(merged.T, places, np.column_stack([losses.nats, losses.sizes]))
            done += len(places)
            advance(int(losses.sizes.sum()))
    means = {name: total / sizes[name] for name, total in nats.items()}
    values = {name: math.exp(mean) if mean < _LARGEST_LOG else math.inf for name, mean in means.items()}
    return values, BlockScores(totals=merged[0].tolist(), sizes=merged[1].tolist(), strata=strata)


def guessing(split: str, shards: Sequence[Shard]) -> dict[str, float]:
    """The same perplexities for an even guess: among the four bases, or among the bytes that the text uses."""
    used = np.zeros(256, bool)
    sizes: Counter[str] = Counter()
    for shard in shards:
        sizes[shard.kind] += len(shard.symbols)
        for start in range(0, len(shard.symbols) if shard.kind == "text" else 0, _BYTES_COUNTED_AT_ONCE):
            used[shard.symbols[start : start + _BYTES_COUNTED_AT_ONCE]] = True
            _release_pages(shard)
    choices = {kind: 4 if kind == "dna" else max(int(used.sum()), 2) for kind in sizes}
    overall = math.prod(choices[kind] ** (size / sizes.total()) for kind, size in sizes.items())
    return {f"{split}Perplexity": overall} | {f"{split}Perplexity.{kind}": n for kind, n in choices.items()}


def _reported_blocks(shards: Sequence[Shard]) -> tuple[NDArray[np.int64], list[int]]:
    """The first block of each run that is reported as one, and how many runs start in each source.

    A record's blocks err together, so a run that would start inside one starts with it, unless it is large.
    """
    counts = [-(-np.diff(shard.ends, prepend=0) // BLOCK_BYTES) for shard in shards]
    total = sum(int(blocks.sum()) for blocks in counts)
    runs = min(total, REPORTED_BLOCKS)
    even, origin, starts = -(-np.arange(runs) * total // runs), 0, []
    for blocks in counts:
        ends = origin + blocks.cumsum()
        own = even[(origin <= even) & (even < ends[-1])]
        records = ends.searchsorted(own, "right")
        whole = blocks[records] <= _LARGEST_RECORD_SHARE * blocks.sum()
        starts.append(np.unique(np.where(whole, ends[records] - blocks[records], own)))
        origin = int(ends[-1])
    return np.concatenate(starts), [len(own) for own in starts if len(own)]


def _release_pages(shard: Shard) -> None:
    """Pages that have been read would count toward peak memory, and make it grow with the split."""
    for array in (shard.symbols, shard.ends):
        if isinstance(mapping := array.base, mmap.mmap):
            mapping.madvise(mmap.MADV_DONTNEED)
