import random

import pytest

from dogma_protocol import sketches
from tests.corpus.support import dna, fasta, jsonl, prose
from tests.corpus.tables import delimited


def sketch(numbers):
    return sorted(random.Random(number).getrandbits(sketches.HASH_BITS) for number in numbers)[
        : sketches.SIZE
    ]


@pytest.mark.parametrize(
    ("new", "share"),
    [(range(2000), 1), (range(500), 1), (range(400, 2400), 0.8), (range(4000), 0.5), (range(2000, 4000), 0)],
)
def test_the_share_seen_is_that_of_the_new_split(new, share):
    assert sketches.share_seen(sketch(new), sketch(range(2000))) == pytest.approx(share, abs=0.15)


def test_a_tree_without_a_stored_sketch_matches_its_full_sketch(bench):
    first, other = (
        bench.build(bench.source("s", fasta(r=dna(seed, 900)), split="test")).corpus.held_out
        for seed in (1, 2)
    )
    for key in list(bench.store.list("sketches/")):
        bench.store.delete(key)
    bare = sketches.of_test_split(bench.store, first)
    sketches.put(bench.store, first, range(1000))
    full = sketches.of_test_split(bench.store, first)
    assert len(full) == sketches.SIZE + 1 and max(full) < 2**53
    assert sketches.share_seen(bare, full) == sketches.share_seen(full, bare) == 1
    assert sketches.share_seen(sketches.of_test_split(bench.store, other), full) == 0


def built_sketch(bench, *contents, kind):
    sources = [bench.source(f"s{random.Random(c).random()}", c, kind, split="test") for c in contents]
    return sketches.of_test_split(bench.store, bench.build(*sources).corpus.held_out)


@pytest.mark.parametrize(
    ("kind", "save"),
    [
        ("dna", lambda numbers: fasta(r="".join(dna(n, 300) for n in sorted(numbers)))),
        ("text", lambda numbers: jsonl(*(prose(n, 5 + n % 30) for n in numbers))),
        ("files", lambda numbers: delimited([{"id": i, "text": prose(n, 6)} for i, n in enumerate(numbers)])),
    ],
)
def test_a_build_sketches_content_whatever_its_names_order_and_shards(bench, kind, save):
    old = built_sketch(bench, save(range(400)), kind=kind)
    same = built_sketch(bench, save(range(399, 149, -1)), save(range(150)), kind=kind)
    grown, fresh = (built_sketch(bench, save(range(start, start + 400)), kind=kind) for start in (100, 400))
    assert sketches.share_seen(same, old) > 0.95
    assert sketches.share_seen(grown, old) == pytest.approx(0.75, abs=0.15)
    assert sketches.share_seen(fresh, old) == 0
