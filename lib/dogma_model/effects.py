"""The effect of a change to DNA: how much likelier a model finds the sequence with it than without."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma_model.reading import Fork, scored
from dogma_protocol import bases

FLANK = 128  # Bases on each side. Together they are as long as a default training sequence.
ReadForks = Callable[[Sequence[Fork]], NDArray[np.float64]]


class Change(NamedTuple):
    """On the forward strand. Only `before` and `after` may hold ambiguity codes."""

    before: bytes
    ref: bytes
    alt: bytes
    after: bytes


def log_likelihood_ratios(read: ReadForks, changes: Sequence[Change]) -> NDArray[np.float64]:
    """In nats, by change and strand: forward, then reverse. Negative where the change makes DNA less likely.

    Every base costs about 1.3 nats, so a plain ratio would call any deletion good and any insertion bad. The
    reference's loss is therefore scaled to the number of bases that the change leaves.
    """
    forks = [_fork(strand) for change in changes for strand in (change, _reversed(change))]
    ref_nats, alt_nats = read(forks).T
    ref_bases, alt_bases = np.array([[scored(f.first), scored(f.second)] for f in forks]).reshape(-1, 2).T
    per_base = np.where(ref_bases > 0, ref_nats / np.maximum(ref_bases, 1), math.log(4))
    ratios: NDArray[np.float64] = ref_nats - alt_nats + per_base * (alt_bases - ref_bases)
    return ratios.reshape(-1, 2)


def _reversed(change: Change) -> Change:
    before, ref, alt, after = map(bases.reverse_complement, change)
    return Change(after, ref, alt, before)


def _fork(change: Change) -> Fork:
    opening = bases.tokens(change.before)
    ways = (bases.tokens(change.before + allele + change.after) for allele in (change.ref, change.alt))
    return Fork(opening, *(way[len(opening) :] for way in ways))
