"""Whether variant scores mean something: a change that stops a gene must rank below one that keeps its protein.

The changes are drawn evenly from all single-base ones of each kind, and scored as `dogma variants` scores them.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dogma_evaluator.genomic.estimates import UNKNOWN, Doubles, Estimate, estimate
from dogma_evaluator.genomic.markov import Markov
from dogma_model.effects import FLANK, Change, ReadForks, log_likelihood_ratios
from dogma_model.reading import Fork
from dogma_protocol.bases import BASES, reverse_complement

CHANGES = 192  # Of each kind.
_FEWEST_CODONS = 150  # Random DNA has a stop in every 21.
_MARGIN = 10  # Codons at each end, where an open frame may not be the gene yet, or a stop does no harm.
_STANDARD_CODE = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"  # Bacteria's too.
_CODONS = map(bytes, itertools.product(b"TCAG", repeat=3))
_AMINO_ACIDS = {codon: acid for codon, acid in zip(_CODONS, _STANDARD_CODE, strict=True) if acid != "*"}


class Gene(NamedTuple):
    """Whole codons, from `start` to `end` of the coding strand."""

    strand: bytes
    start: int
    end: int


class Trial(NamedTuple):
    """The first half of the changes are nonsense, and the second synonymous."""

    changes: list[Change]
    genes: list[int]


def open_frames(sequences: Sequence[bytes]) -> Iterator[Gene]:
    """Long runs of codons without a stop. One that overlaps a longer one is more likely its shadow than a gene."""
    for forward in sequences:
        found, taken = [], np.zeros(len(forward), bool)
        sides = (forward, taken), (reverse_complement(forward), taken[::-1])
        for (strand, marks), offset in itertools.product(sides, range(3)):
            protein = "".join(
                _AMINO_ACIDS.get(strand[at : at + 3], "*") for at in range(offset, len(strand) - 2, 3)
            )
            for run in re.finditer(f"[^*]{{{_FEWEST_CODONS},}}", protein):
                found.append((Gene(strand, offset + 3 * run.start(), offset + 3 * run.end()), marks))
        for gene, marks in sorted(found, key=lambda each: each[0].start - each[0].end):
            if marks[gene.start : gene.end].mean() < 0.5:
                marks[gene.start : gene.end] = True
                yield gene


def draw(genes: Sequence[Gene], count: int = CHANGES) -> Trial | None:
    codons = [
        (number, at)
        for number, gene in enumerate(genes)
        for at in range(gene.start + 3 * _MARGIN, gene.end - 3 * _MARGIN, 3)
    ]
    random, trial = np.random.RandomState(0), Trial([], [])
    for is_nonsense in (True, False):
        ways = {codon: _ways(codon, is_nonsense) for codon in _AMINO_ACIDS}
        options = [ways.get(genes[number].strand[at : at + 3], []) for number, at in codons]
        if not (weights := np.array(list(map(len, options)))).any():
            return None
        for chosen in random.choice(len(codons), count, p=weights / weights.sum()):
            (number, at), (offset, base) = codons[chosen], options[chosen][random.randint(weights[chosen])]
            strand, at = genes[number].strand, at + offset
            before, after = strand[max(at - FLANK, 0) : at], strand[at + 1 : at + 1 + FLANK]
            trial.changes.append(Change(before, strand[at : at + 1], base, after))
            trial.genes.append(number)
    return trial


def auroc(read: ReadForks, trial: Trial) -> Estimate:
    """The chance that a nonsense change has a lower ratio than a synonymous one. The interval resamples genes."""
    ratios = log_likelihood_ratios(read, trial.changes).mean(1)
    if not np.isfinite(ratios).all():
        return UNKNOWN
    nonsense, synonymous = ratios.reshape(2, -1)
    wins = (np.sign((synonymous - nonsense[:, None]).round(6)) + 1) / 2
    # As in DeLong's method, each change counts by the share of the other kind that it is rightly ranked against.
    rows = np.zeros((2, len(wins), 4))
    rows[0, :, 0], rows[0, :, 1], rows[1, :, 2], rows[1, :, 3] = wins.mean(1), 1, wins.mean(0), 1
    return estimate(rows.reshape(-1, 4), lambda s: s[0] / s[1] + s[2] / s[3] - wins.mean(), trial.genes)


def by_markov(sequences: Sequence[bytes]) -> ReadForks:
    """It is counted on the very DNA that it is asked about, since an evaluator sees no training data."""
    halves = [each[: len(each) // 2] for each in sequences], [each[len(each) // 2 :] for each in sequences]
    # Its order is chosen on bases that it did not count, or it would only recite.
    model = Markov("dna", sequences, halves[1], Markov("dna", *halves).order)

    def read(forks: Sequence[Fork]) -> NDArray[np.float64]:
        openings = [fork.opening[-model.order - 1 :] for fork in forks]
        ways = (
            model.nats([o + fork[side] for o, fork in zip(openings, forks, strict=True)]) for side in (1, 2)
        )
        nats: Doubles = np.column_stack(list(ways)) - model.nats(openings)[:, None]
        return nats

    return read


def _ways(codon: bytes, is_nonsense: bool) -> list[tuple[int, bytes]]:
    """The place in the codon, and the base to put there."""
    wanted = None if is_nonsense else _AMINO_ACIDS[codon]
    return [
        (at, base)
        for at, base in itertools.product(range(3), (bytes([each]) for each in BASES))
        if (other := codon[:at] + base + codon[at + 1 :]) != codon and _AMINO_ACIDS.get(other) == wanted
    ]
