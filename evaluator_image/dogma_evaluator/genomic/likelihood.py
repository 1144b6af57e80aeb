"""What a model's predictions of DNA say about it. No measurement here depends on a seed of the contract."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.shards import Shard
from dogma_evaluator.genomic.estimates import Doubles, Estimate, estimate, exp_of_mean
from dogma_evaluator.genomic.tasks import codes
from dogma_model.backend import Floats
from dogma_protocol.bases import reverse_complement

# Both take sequences of one length, and read each from an empty state.
Losses = Callable[[Sequence[bytes]], Floats]  # Nats, by sequence and position.
Predict = Callable[[Sequence[bytes]], Floats]  # The probabilities of A, C, G and T, by sequence and position.

EXTRAPOLATION = 16
RECALLED_BASES = 64
_CONFIDENCE_BINS = 10


def record_lengths(shards: Sequence[Shard]) -> NDArray[np.int64]:
    return np.concatenate([np.diff(shard.ends, prepend=0) for shard in shards])


def usual_length(shards: Sequence[Shard]) -> int:
    """The N50: records of at least this length hold half of the bases."""
    lengths = np.sort(record_lengths(shards))[::-1]
    return int(lengths[lengths.cumsum().searchsorted(lengths.sum() / 2)])


def windows(shards: Sequence[Shard], length: int, most: int) -> list[bytes]:
    """Evenly spaced and disjoint. None crosses the end of a record, beyond which bases are unrelated."""
    rooms = [np.diff(shard.ends, prepend=0) // length for shard in shards]
    total = sum(int(room.sum()) for room in rooms)
    chosen, found = np.linspace(0, total - 1, min(most, total)).astype(np.int64), []
    for shard, room in zip(shards, rooms, strict=True):
        filled = room.cumsum()
        own = chosen[(chosen >= 0) & (chosen < filled[-1])]
        records = filled.searchsorted(own, "right")
        starts = shard.ends[records] - (filled[records] - own) * length
        found += [shard.symbols[start : start + length].tobytes() for start in starts]
        chosen -= filled[-1]
    return found


def perplexity(losses: Losses, sequences: Sequence[bytes]) -> Estimate:
    return exp_of_mean(_means(losses(sequences)))


def composition_perplexity(sequences: Sequence[bytes]) -> float:
    """What a model scores that knows how often each base occurs in these very sequences, and no more."""
    counts = np.bincount(codes(b"".join(sequences)))
    shares = counts[counts > 0] / counts.sum()
    return float(np.exp(-shares @ np.log(shares)))


def strand_ratio(losses: Losses, sequences: Sequence[bytes]) -> Estimate:
    """Each sequence's perplexity on its worse strand over that on its better one. At best 1."""
    forward, reverse = losses(sequences), losses([reverse_complement(bases) for bases in sequences])
    return exp_of_mean(np.abs(_means(forward) - _means(reverse)))


def length_ratio(losses: Losses, sequences: Sequence[bytes]) -> Estimate:
    """The perplexity of each sequence's second half, read whole over read in pieces of 1/16 of it."""
    half, piece = len(sequences[0]) // 2, len(sequences[0]) // EXTRAPOLATION
    whole = losses(sequences)[:, half:].reshape(-1, piece)
    cut = losses([bases[at : at + piece] for bases in sequences for at in range(half, len(bases), piece)])
    # A piece starts cold, which would flatter the whole, so only its second half is compared.
    return exp_of_mean(_means((whole - cut)[:, piece // 2 :]))


def retention_ratio(losses: Losses, sequences: Sequence[bytes]) -> Estimate:
    """The perplexity of 64 bases that also came before a gap, over that when others came before it.

    Each sequence gives its first 64 bases to be recalled, and the rest as the gap of a distant one.
    """
    count = len(sequences)
    targets = [bases[:RECALLED_BASES] for bases in sequences]
    gaps = [sequences[(n + count // 3) % count][RECALLED_BASES:] for n in range(count)]
    others = [targets[(n + count // 2) % count] for n in range(count)]
    seen, unseen = (
        losses([b"".join(parts) for parts in zip(firsts, gaps, targets, strict=True)])
        for firsts in (targets, others)
    )
    return exp_of_mean(_means((seen - unseen)[:, -RECALLED_BASES:]))


def calibration(predict: Predict, sequences: Sequence[bytes]) -> Estimate:
    """1 minus the expected calibration error of the likeliest base, in ten equally full bins."""
    shares = predict(sequences)
    confidence, right = shares.max(2), shares.argmax(2) == np.array([codes(bases) for bases in sequences])
    edges = np.quantile(confidence, np.linspace(0, 1, _CONFIDENCE_BINS + 1)[1:-1])
    bins: NDArray[np.intp] = np.searchsorted(edges, confidence)
    gaps = [np.bincount(b, gap, _CONFIDENCE_BINS) for b, gap in zip(bins, confidence - right, strict=True)]
    rows = np.column_stack([gaps, [len(bases) for bases in sequences]])
    return estimate(rows, lambda sums: 1 - np.abs(sums[:-1]).sum() / sums[-1])


def _means(losses_bt: Floats) -> Doubles:
    means: Doubles = losses_bt.mean(1, np.float64)
    return means
