"""Ways of writing a sequence that add to its bases: an alignment's gaps, and overlapping k-mers."""

from itertools import pairwise

_FEWEST_KMERS, _OVERLAPPING_BASES = 3, 10


def without_gaps(sequence: str) -> str:
    """An alignment's gaps are no part of the molecule."""
    return sequence.replace("-", "").replace(".", "").replace("~", "")


def without_kmers(sequence: str) -> str:
    """Spaced k-mers that overlap, as DNABERT reads them, spell each base once. Other text stays as it is."""
    kmers = sequence.upper().split() if " " in sequence else []
    if len(kmers) < _FEWEST_KMERS or len(set(map(len, kmers))) > 1:
        return sequence
    for step in range(1, size := len(kmers[0])):
        # Blocks that only abut must not pass by chance.
        if (size - step) * (len(kmers) - 1) >= _OVERLAPPING_BASES and all(
            before[step:] == after[:-step] for before, after in pairwise(kmers)
        ):
            return kmers[0] + "".join(kmer[-step:] for kmer in kmers[1:])
    return sequence
