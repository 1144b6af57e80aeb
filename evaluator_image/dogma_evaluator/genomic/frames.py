"""Tells memorised motifs from a learnt rule: that a gene holds no stop codon in its own reading frame.

Two sequences end in the same spacer and the same stop codon, and differ only in whether the codons before
the spacer put that stop in frame. The codons are a real gene's, shuffled, so no stretch was ever seen.
A model of motifs no longer than the spacer cannot tell the two apart, whatever it has memorised.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from dogma_evaluator.genomic.estimates import UNKNOWN, Estimate, exp_of_mean
from dogma_evaluator.genomic.likelihood import Losses
from dogma_protocol.bases import reverse_complement

STOPS = (b"TAA", b"TAG", b"TGA")
SPACER_BASES = 12
CODONS = 40
_FRAMES, _PAIRS = 64, 256
_STOP = re.compile(b"|".join(STOPS))


def frame_ratio(losses: Losses, sequences: Sequence[bytes]) -> Estimate:
    """How likely a stop is in frame, over how likely out of frame. 1 without the rule, and lower with it."""
    frames = sorted(_open_frames(sequences), key=len, reverse=True)[:_FRAMES]
    if not frames:
        return UNKNOWN
    random, inside, outside = np.random.RandomState(0), [], []
    groups = np.arange(_PAIRS) % len(frames)
    for frame in (frames[group] for group in groups):
        gene = b"".join(frame[n] for n in random.permutation(len(frame))[:CODONS])
        ending, shift = _spacer(random) + STOPS[random.randint(3)], random.randint(1, 3)
        # The stop has one position in both, so that counting positions does not help.
        inside.append(gene[2:] + ending)
        outside.append(gene[2 - shift : -shift] + ending)
    stop_inside, stop_outside = (losses(side)[:, -3:].sum(1) for side in (inside, outside))
    return exp_of_mean(stop_outside - stop_inside, groups=groups)


def _open_frames(sequences: Sequence[bytes]) -> Iterator[list[bytes]]:
    """Runs of codons without a stop, on either strand. In a compact genome the longest are genes."""
    strands = (strand for bases in sequences for strand in (bases, reverse_complement(bases)))
    for strand, offset in itertools.product(strands, range(3)):
        codons = (strand[at : at + 3] for at in range(offset, len(strand) - 2, 3))
        for stopped, run in itertools.groupby(codons, STOPS.__contains__):
            if not stopped and len(frame := list(run)) >= CODONS:
                yield frame


def _spacer(random: np.random.RandomState) -> bytes:
    """Random bases that favour no frame."""
    while _STOP.search(spacer := bytes(b"ACGT"[n] for n in random.randint(4, size=SPACER_BASES))):
        pass
    return spacer
