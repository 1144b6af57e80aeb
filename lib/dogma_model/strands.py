"""`reverseComplement`: one set of weights for both strands of DNA.

A causal prediction cannot be equivariant to reverse complementing, as those of Caduceus-PS are: it would
have to equal one made from the bases that follow. Tying a sequence to its plain complement would be causal,
but DNA has no such symmetry. So prediction is trained on both strands, and embeddings, which may read a
whole sequence, are exactly equivariant.
"""

import random
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from dogma_protocol.bases import BOUNDARY, reverse_complement


def embed_both(
    embed: Callable[[Sequence[bytes]], NDArray[np.float32]], sequences: Sequence[bytes]
) -> NDArray[np.float32]:
    """The two halves swap when the strand does. Their mean would forget which way a splice site points."""
    return np.hstack([embed(sequences), embed(list(map(reverse_complement, sequences)))])


def flip_half(batch_bt: NDArray[np.uint8], kinds: Sequence[str], seed: int, first_number: int) -> None:
    """Moves each DNA sequence to the other strand, or not, as the seed and its number in the round decide."""
    boundary = bytes([BOUNDARY])
    for row, kind in enumerate(kinds):
        if kind == "dna" and random.Random(f"strand/{seed}/{first_number + row}").getrandbits(1):
            records = batch_bt[row].tobytes().split(boundary)
            batch_bt[row] = np.frombuffer(boundary.join(map(reverse_complement, records)), np.uint8)
