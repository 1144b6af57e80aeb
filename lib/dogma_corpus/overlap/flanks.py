"""The adapters or vector that the sequences of a library share, which make none of them a copy of another."""

from collections.abc import Sequence

import numpy as np

SHARE = 0.8  # Of the sequences, which must agree in a flank's base.
_FEWEST_SEQUENCES, _SAMPLE = 5, 1000
_LONGEST = 16_384


def without_flanks(sequences: Sequence[bytes]) -> list[bytes]:
    """Variants of one sequence are all flank, and stay whole."""
    sample = list(dict.fromkeys(sequences))
    sample = sample[:: max(len(sample) // _SAMPLE, 1)]
    if len(sample) < _FEWEST_SEQUENCES:
        return list(sequences)
    reach = min(*map(len, sample), _LONGEST)
    before = _agreed([bases[:reach] for bases in sample])
    after = _agreed([bases[: -reach - 1 : -1] for bases in sample])
    if before + after >= reach:
        return list(sequences)
    return [bases[before : len(bases) - after] or bases for bases in sequences]


def _agreed(starts: list[bytes]) -> int:
    """For how many places most of these agree."""
    bases = np.frombuffer(b"".join(starts), np.uint8).reshape(len(starts), -1)
    shares = np.max([(bases == base).mean(0) for base in b"ACGT"], 0)
    return int(np.append(shares < SHARE, True).argmax())
