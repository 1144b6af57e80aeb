import numpy as np
import pytest

from dogma_corpus.shards import Shard
from dogma_trainer.batches import read_sequences
from dogma_trainer.mixture import Portion


def test_repeats_are_drawn_by_their_weight():
    symbols = np.frombuffer(b"A" * 5000 + b"C" * 5000, np.uint8)
    shard = Shard("g", "dna", "real", symbols, np.array([10_000]), np.array([0, 5000]), 0.25)
    batch = read_sequences([Portion(shard, 0, 10_000)] * 2000, 32, 1, 0)
    assert (batch[:, 1:] == ord("A")).mean() == pytest.approx(0.2, abs=0.03)
