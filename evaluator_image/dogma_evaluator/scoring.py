"""Held-out likelihood, in a context whose length no candidate can choose."""

import itertools
import math
import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.shards import Shard
from dogma_model.backend import Backend, Bytes, as_batch
from dogma_protocol.contract import OF_SOURCE
from dogma_protocol.messages import BlockScores

BLOCK_BYTES = 512
REPORTED_BLOCKS = 512  # For each split.
NAMED_SOURCES = 64  # The largest of each split. The rest are reported as one.
_BATCHES_PER_GROUP = 32  # Sorted by length, so that short records are not padded to a whole block.
_LARGEST_RECORD_SHARE = 1 / 8  # Of its source. A source needs several blocks for its noise to show.
_BYTES_COUNTED_AT_ONCE = 1 << 20
_LARGEST_LOG = 200  # Beyond this a perplexity is no usable measurement anyway.


@dataclass(frozen=True)
class BlockLosses:
    """Consecutive blocks of one source, in its order: the same blocks for every model."""

    nats: NDArray[np.float64]
    sizes: NDArray[np.int64]


def blocks_of(shard: Shard, length: int = BLOCK_BYTES) -> Iterator[Bytes]:
    """Every byte once. A block never spans two records."""
    symbols, start = np.asarray(shard.symbols), 0
    for end in map(int, np.asarray(shard.ends)):
        for first in range(start, end, length):
            yield symbols[first : min(first + length, end)]
        start = end


def score(backend: Backend, shard: Shard, context: int = BLOCK_BYTES) -> Iterator[BlockLosses]:
    """Each stretch of `context` bytes starts from an empty state. Boundaries are not scored.

    A longer stretch is still reported in blocks, or a small split would have too few to show its noise.
    """
    remaining, per_batch = blocks_of(shard, context), max(backend.scored_positions // context, 1)
    while stretches := list(itertools.islice(remaining, per_batch * _BATCHES_PER_GROUP)):
        lengths, starts = np.array(list(map(len, stretches))), np.arange(0, context, BLOCK_BYTES)
        sizes = (lengths[:, None] - starts).clip(0, BLOCK_BYTES)
        nats, order = np.zeros(sizes.shape), np.argsort(lengths, kind="stable")
        for first in range(0, len(stretches), per_batch):
            rows = order[first : first + per_batch]
            losses_bt = backend.losses(as_batch([stretches[row] for row in rows]))
            for block, start in enumerate(range(0, losses_bt.shape[1], BLOCK_BYTES)):
                part_bt = losses_bt[:, start : start + BLOCK_BYTES]
                scored_bt = np.arange(part_bt.shape[1]) < sizes[rows, block, None]
                nats[rows, block] = part_bt.sum(1, np.float64, where=scored_bt)
        _release_pages(shard)
        yield BlockLosses(nats[sizes > 0], sizes[sizes > 0])


def perplexities(
    backend: Backend,
    split: str,
    shards: Sequence[Shard],
    advance: Callable[[int], None],
    context: int = BLOCK_BYTES,
) -> tuple[dict[str, float], BlockScores]:
    """`<split>Perplexity` over all bytes, the same over each kind's and each source's, and the former's blocks."""
    nats: dict[str, float] = {}
    sizes: Counter[str] = Counter()
    starts, strata = _reported_blocks(shards, context)
    merged, done = np.zeros((2, len(starts))), 0
    named = {shard.name for shard in sorted(shards, key=lambda each: -len(each.symbols))[:NAMED_SOURCES]}
    for shard in shards:
        parts = ("", f".{shard.kind}", OF_SOURCE + (shard.name if shard.name in named else "(others)"))
        for losses in score(backend, shard, context):
            for name in (f"{split}Perplexity{part}" for part in parts):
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


def _reported_blocks(shards: Sequence[Shard], context: int) -> tuple[NDArray[np.int64], list[int]]:
    """The first block of each run that is reported as one, and how many runs start in each source.

    A record's blocks err together, so a run that would start inside one starts with it, unless it is large.
    """
    stretches = (np.divmod(np.diff(shard.ends, prepend=0), context) for shard in shards)
    counts = [whole * -(-context // BLOCK_BYTES) - (-rest // BLOCK_BYTES) for whole, rest in stretches]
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
