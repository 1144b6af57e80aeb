"""Labelled tasks on a frozen model: a linear classifier over its embeddings, and over two baselines."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.suite.stored import LabelledTask
from dogma_evaluator.genomic.estimates import UNKNOWN, Doubles, Estimate, estimate
from dogma_model.backend import Floats

Embed = Callable[[Sequence[bytes]], Floats]  # One row of features for each sequence.

SEGMENTS = 6
_PENALTIES = np.logspace(-4, 2, 13)
_CODES = bytes.maketrans(b"ACGT", bytes(range(4)))


def codes(bases: bytes) -> NDArray[np.int64]:
    """A, C, G and T as 0 to 3."""
    return np.frombuffer(bases.translate(_CODES), np.uint8).astype(np.int64)


def pool(states_tc: Floats) -> Floats:
    """The mean over all positions, then over each sixth: a mean alone forgets where a signal lies."""
    length = len(states_tc)
    starts = np.arange(SEGMENTS) * length // SEGMENTS
    sizes = np.maximum(np.diff(starts, append=length), 1)  # reduceat gives an empty segment its first row.
    return np.append(states_tc.mean(0), np.add.reduceat(states_tc, starts) / sizes[:, None]).astype(
        np.float32
    )


def gc_content(sequences: Sequence[bytes]) -> Floats:
    return np.array([[(s.count(b"G") + s.count(b"C")) / len(s)] for s in sequences], np.float32)


def kmer_frequencies(sequences: Sequence[bytes]) -> Floats:
    """3-mers, pooled just as a model's states are, and the 4-mers of the whole sequence."""
    one_hot, rows = np.eye(4**3, dtype=np.float32), []
    for sequence in sequences:
        words = np.convolve(codes(sequence), 4 ** np.arange(4))[: len(sequence)]
        rows.append(np.append(pool(one_hot[words % 4**3]), np.bincount(words, minlength=4**4) / len(words)))
    return np.array(rows, np.float32)


BASELINES: dict[str, Embed] = {"GC content": gc_content, "k-mers": kmer_frequencies}


def accuracy(task: LabelledTask, embed: Embed) -> Estimate:
    """Balanced: the mean over labels of the share that is recognised, so that guessing gives 1 / labels."""
    features = np.asarray(embed(task.sequences), np.float64)
    if not np.isfinite(features).all():
        return UNKNOWN
    targets = np.eye(task.labels.max() + 1)[task.labels]
    guesses = _ridge(features[~task.scored], targets[~task.scored], features[task.scored]).argmax(1)
    truths = targets[task.scored]
    hits = truths * (guesses == task.labels[task.scored])[:, None]

    def balanced(sums: Doubles) -> float:
        recognised, present = sums.reshape(2, -1)
        return float((recognised / present).mean())

    return estimate(np.hstack([hits, truths]), balanced, task.groups[task.scored])


def _ridge(known: Doubles, targets: Doubles, asked: Doubles) -> Doubles:
    """Least squares with all labels weighted alike. Leave-one-out error on `known` picks the penalty."""
    weights = targets @ (1 / targets.mean(0)) / targets.shape[1]
    centre, spread = np.average(known, 0, weights), known.std(0)
    spread[spread < 1e-6 * (1 + np.abs(centre))] = np.inf  # What never varies is only rounding.
    roots = np.sqrt(weights)[:, None]
    inputs, outputs = roots * (known - centre) / spread, roots * (targets - 1 / targets.shape[1])
    wide = inputs.shape[1] > len(inputs)
    squares, axes = np.linalg.eigh(inputs @ inputs.T if wide else inputs.T @ inputs)
    kept = squares > 1e-9 * len(inputs)
    squares, axes = squares[kept], axes[:, kept]
    left = axes if wide else inputs @ axes / np.sqrt(squares)
    projected, squared = left.T @ outputs, left**2

    def error(penalty: float) -> float:
        shrunk = squares / (squares + penalty)
        leverage = squared @ shrunk + weights / len(weights)
        residuals = outputs - left @ (shrunk[:, None] * projected)
        return float(((residuals / np.maximum(1 - leverage, 1e-9)[:, None]) ** 2).sum())

    penalty = min(_PENALTIES * len(inputs), key=error)
    scores: Doubles = (
        (asked - centre) / spread @ (inputs.T @ (left @ (projected / (squares + penalty)[:, None])))
    )
    return scores
