"""Soft-masked repeats, weighed down or left out."""

import numpy as np
import pytest

from dogma_corpus.pieces import read_pieces
from dogma_corpus.shards import open_shards
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta

RECORDS = {
    name: "".join(
        dna(f"{name} {n}", 700).lower() + dna(f"{n} {name}", 900) + "N" * (n == 3) for n in range(9)
    )
    for name in ("a", "b")
}


def test_repeats_keep_their_places_through_splitting_and_cutting(bench):
    built = bench.build(bench.source("g", fasta(**RECORDS), repeatWeight=0.25), split={"test": 0.2})
    (shard,) = open_shards(folder := bench.fetch(built.corpus.train))
    pieces = list(read_pieces(folder / "g"))
    written = "".join(RECORDS[each.id][each.start : each.start + len(each.symbols)] for each in pieces)
    is_masked = shard.repeats.searchsorted(np.arange(len(written)), "right") % 2
    assert len(pieces) > 4 and is_masked.tolist() == [base.islower() for base in written]
    share = is_masked[100:2100].mean()
    assert 0 < share < 1 and shard.weight_of(100, 2100) == pytest.approx(0.25**share)


def test_a_weight_of_0_leaves_them_out(bench):
    built = bench.build(bench.source("g", fasta(**RECORDS), repeatWeight=0, split="train"))
    assert bench.texts(built, "train") == [dna(f"{n} {name}", 900) for name in RECORDS for n in range(9)]


@pytest.mark.parametrize(
    ("content", "said"), [(fasta(a=dna(1, 900)), "not soft-masked"), (fasta(**RECORDS) * 2, "two records")]
)
def test_a_weight_that_could_not_work_is_refused(bench, content, said):
    with pytest.raises(BadInputError, match=said):
        bench.build(bench.source("g", content, repeatWeight=0.5))
