import itertools
import math
import random

import numpy as np
import pytest

from dogma_compare import blocks
from dogma_compare.results import bits_per_byte
from dogma_evaluator.genomic.markov import Markov
from tests.model.support import random_dna, write_split


def chain(seed, count):
    """Each base repeats the one three back, nine times in ten."""
    chance, made = random.Random(seed), []
    for _ in range(count):
        bases = chance.choices(b"ACGT", k=3)
        while len(bases) < 500:
            bases.append(bases[-3] if chance.random() < 0.9 else chance.choice(b"ACGT"))
        made.append(bytes(bases))
    return made


def test_it_finds_a_chains_order_and_its_entropy():
    model = Markov("dna", chain(0, 60), chain(1, 40))
    entropy = -(0.925 * math.log(0.925) + 0.075 * math.log(0.025))
    assert 3 <= model.order <= 4
    assert model.nats(chain(2, 40)).sum() / 20_000 == pytest.approx(entropy, rel=0.06)
    assert Markov("dna", chain(0, 60), chain(1, 40), order=2).nats(chain(2, 40)).sum() / 20_000 > 2 * entropy


@pytest.mark.parametrize(("kind", "alphabet", "length"), [("dna", b"ACGT", 5), ("text", range(256), 2)])
def test_all_blocks_of_a_length_have_probability_one_together(kind, alphabet, length):
    model = Markov(kind, chain(0, 2), chain(1, 2), order=3)
    every = [bytes(each) for each in itertools.product(alphabet, repeat=length)]
    assert np.exp(-model.nats(every)).sum() == pytest.approx(1)


def test_a_sample_is_spread_over_all_sources_and_cuts_no_character(tmp_path):
    sources = {
        "first": ("dna", "real", [b"A" * 51_200]),
        "second": ("dna", "real", [random_dna(51_200)]),
        "words": ("text", "real", [("x" + "é" * 300).encode()]),
    }
    sample = blocks.sample(write_split(tmp_path, sources), 5120)
    assert [set(block) == {ord("A")} for block in sample["dna"]] == [True] * 5 + [False] * 5
    assert [block.decode() for block in sample["text"]] == ["x" + "é" * 255, "é" * 44]


def test_intervals_cover_the_truth_and_are_withheld_for_few_blocks():
    random, sizes = np.random.default_rng(0), np.full(100, 512.0)
    figures = [bits_per_byte(random.normal(512 * math.log(2), 20, 100), sizes) for _ in range(60)]
    assert 52 <= sum(figure.low < 1 < figure.high for figure in figures) < 60
    assert bits_per_byte(sizes[:5] * math.log(2), sizes[:5]).to_json() == {"value": pytest.approx(1)}
