import random
from fractions import Fraction

import pytest

from benchmarks.overlap.inputs import mutate
from tests.corpus.support import dna, fasta, jsonl, prose, reverse_complement

HELD_OUT = ("validation", "test")


def genome(bench, name, bases, **fields):
    return bench.source(name, fasta(**{name: bases}), **fields)


def warned(built, words):
    return any(words in warning for warning in built.report.warnings)


def test_every_base_goes_to_exactly_one_split_in_about_the_shares_asked(bench):
    bases = dna(1, 400_000)
    shares = {"validation": 0.1, "test": 0.2, "sealed": 0.3}
    built = bench.build(genome(bench, "g", bases), split=shares | {"blockSymbols": 256})
    pieces = sorted(piece for split in (*shares, "train") for piece in bench.pieces(built, split))
    assert "".join(piece.symbols.decode() for piece in pieces) == bases
    for split, share in shares.items():
        assert built.corpus.sources[0].symbols[split] / len(bases) == pytest.approx(share, abs=0.04)


def test_a_later_version_trains_on_nothing_that_the_first_held_out(bench):
    bases, texts = dna(1, 300_000), [prose(n, 30) for n in range(300)]
    first = bench.build(genome(bench, "g", bases), bench.source("t", jsonl(*texts[:200]), "text"))
    second = bench.build(
        bench.source("renamed", jsonl(*reversed(texts)), "text"),
        genome(bench, "g", dna(2, 17) + bases),
        genome(bench, "more", dna(3, 50_000)),
        split={"validation": 0.1, "test": 0.1, "sealed": 0.05},
    )
    assert bench.audit(second, first).count == 0
    reseeded = bench.build(genome(bench, "g", bases), split={"seed": 2})
    assert bench.audit(reseeded, first).count > 0


def test_the_held_out_digest_ignores_training_data_weights_order_and_sealed_data(bench):
    held = [genome(bench, split, dna(split, 900), split=split) for split in HELD_OUT]
    first = bench.build(*held, genome(bench, "a", dna(1, 900), split="train"))
    second = bench.build(
        genome(bench, "b", dna("test", 900), split="sealed"),
        *(source | {"weight": 3} for source in held[::-1]),
    )
    assert first.corpus.held_out == second.corpus.held_out


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (fasta(r=dna(1, 200)), "dna"),
        (fasta(r=dna(1, 5000)), "dna"),
        ("".join(prose(n, 6) + "\n" for n in range(4)), "text"),
        (jsonl("one", "two", "three"), "text"),
        (jsonl(prose(1, 500)), "text"),
    ],
    ids=lambda value: str(len(value)),
)
def test_a_tiny_source_still_fills_every_split(bench, content, kind):
    built = bench.build(bench.source("s", content, kind))
    assert set(built.corpus.sources[0].symbols) == {"train", *HELD_OUT}


def test_what_cannot_be_split_is_trained_on_and_says_so(bench):
    built = bench.build(bench.source("s", "x,y\n", "files"), genome(bench, "g", "ACGTTGCA"))
    assert all(set(source.symbols) == {"train"} for source in built.corpus.sources)
    assert warned(built, "all went to train") and warned(built, "no validation or test data")


def test_a_corpus_of_held_out_data_alone_is_legal_and_says_so(bench):
    built = bench.build(*(bench.source(split, f"{split},1\n", "files", split=split) for split in HELD_OUT))
    assert built.corpus.real_share() is None and warned(built, "no training data")
    assert bench.audit(built, built).count == 0


def test_the_real_share_counts_only_what_is_trained_on(bench):
    built = bench.build(
        genome(bench, "a", dna(1, 900), weight=13),
        genome(bench, "b", dna(2, 900), weight=7, provenance="synthetic"),
        genome(bench, "c", dna(3, 900), weight=50, split="test"),
    )
    assert built.corpus.real_share() == Fraction(13, 20)


def test_a_group_stays_together_and_follows_a_members_split(bench):
    sources = [genome(bench, f"s{n}", dna(n, 9000), group=f"species {n // 2}") for n in range(10)]
    sources[0]["split"] = "sealed"
    splits = [tuple(source.symbols) for source in bench.build(*sources).corpus.sources]
    assert splits[0::2] == splits[1::2] and splits[1] == ("sealed",)
    assert set(splits) == {("train",), ("validation",), ("test",), ("sealed",)}


def test_group_by_keeps_chromosomes_and_authors_whole(bench):
    chromosomes = fasta(**{f"chr{n}": dna(n, 9000) for n in range(6)})
    posts = jsonl(*({"id": f"a{n % 6}", "author": n % 6, "text": prose(n, 20)} for n in range(60)))
    for source in (
        bench.source("s", chromosomes, groupBy="id"),
        bench.source("s", posts, "text", groupBy="author"),
    ):
        built = bench.build(source)
        ids = [{piece.id for piece in bench.pieces(built, split)} for split in ("train", *HELD_OUT)]
        assert all(ids) and sum(map(len, ids)) == 6


def test_the_cap_sets_the_surplus_aside_and_keeps_every_source(bench):
    sources = genome(bench, "g", dna(1, 400_000)), bench.source("t", jsonl("one", "two", "three"), "text")
    free, capped = bench.build(*sources), bench.build(*sources, split={"maxSymbols": 8000})
    assert capped.corpus.train == free.corpus.train
    for split in HELD_OUT:
        assert len(capped.corpus.sources_in(split)) == 2
        assert sum(map(len, bench.texts(capped, split))) <= 8000
    assert capped.report.sources[0].set_aside == 400_000 - sum(capped.corpus.sources[0].symbols.values())
    assert warned(capped, "capped at 8,000")


def test_related_strains_get_a_clean_split_and_a_report(bench):
    bases = dna(1, 60_000)
    strain = reverse_complement(mutate(bases.encode(), 0.95, random.Random(1)).decode())
    built = bench.build(genome(bench, "a", bases), genome(bench, "b", strain))
    for source in built.report.sources:
        assert sum(removal.symbols for removal in source.removed if removal.split == "train") > 1000
        assert {overlap.strand for removal in source.removed for overlap in removal.overlaps} == {"-"}
    assert bench.audit(built, built).count == 0


def test_only_the_overlapping_span_is_cut_and_positions_survive(bench):
    leak, left, right = dna(1, 300), dna(2, 500), dna(3, 500)
    built = bench.build(
        genome(bench, "a", left + leak + right, split="train"), genome(bench, "b", leak, split="test")
    )
    assert bench.pieces(built, "train") == [("a", 0, left.encode()), ("a", 800, right.encode())]


def test_held_out_splits_do_not_overlap_each_other(bench):
    shared = dna(1, 300)
    splits = (*HELD_OUT, "sealed", "train")
    sealed_too = dna("sealed", 300)
    built = bench.build(
        *(
            bench.source(s, fasta(a=shared, b=dna(s, 300), c=sealed_too * (s == "train")), split=s)
            for s in splits
        )
    )
    assert bench.texts(built, "test") == [shared, dna("test", 300)]
    assert all(bench.texts(built, split) == [dna(split, 300)] for split in splits if split != "test")


def test_an_emptied_source_is_said_loudly_and_leaves_the_real_share(bench):
    built = bench.build(
        genome(bench, "a", dna(1, 900), split="train"),
        genome(bench, "b", dna(1, 900), split="test"),
        genome(bench, "c", dna(2, 900), split="train", provenance="synthetic"),
    )
    assert warned(built, "source a EMPTY in train") and built.corpus.real_share() == 0


def test_another_corpus_can_be_excluded(bench):
    other = bench.build(genome(bench, "b", dna(1, 300), split="test"), name="other", version="1")
    source = genome(bench, "a", dna(2, 500) + dna(1, 300), split="train")
    assert bench.audit(bench.build(source), other).count == 1
    built = bench.build(source, exclude=["other:1"])
    assert bench.audit(built, other).count == 0
    assert built.report.excluded == {"other:1": other.registration.digest}


@pytest.mark.shared
def test_five_real_strains_build_clean(bench, shared_data):
    paths = sorted([*shared_data.glob("genomes/saureus_*"), *shared_data.glob("genomes/ecoli_*")])
    built = bench.build(*(bench.source(path.name, path=str(path)) for path in paths))
    assert len(paths) == 5 and all(source.removed for source in built.report.sources)
    assert all(kept.symbols["train"] > 0.6 * sum(kept.symbols.values()) for kept in built.corpus.sources)
    assert bench.audit(built, built).count == 0


def test_a_source_is_gone_through_as_often_as_its_weight_and_size_say(bench):
    built = bench.build(
        genome(bench, "a", dna(1, 9000), split="train", weight=3),
        genome(bench, "b", dna(2, 100), split="train"),
        genome(bench, "c", dna(3, 100), split="test"),
    )
    assert built.corpus.repeats(12_000) == {"a": 1, "b": 30}
    assert warned(built, "source b is small for its weight") and not warned(built, "source a is small")


def test_a_group_is_one_however_it_is_spelt(bench):
    def build(spellings):
        posts = (
            {"id": f"a{n % 30}", "by": spellings(n % 30)[n // 30], "text": prose(n, 20)} for n in range(120)
        )
        return bench.build(bench.source("s", jsonl(*posts), "text", groupBy="by"), split={"test": 0.3})

    numbers = build(lambda n: [n] * 4)
    assert build(lambda n: [n, float(n), str(n), f"{n}.0"]).corpus == numbers.corpus
    assert build(lambda n: [float(n)] * 4).corpus == numbers.corpus
    built = build(lambda n: [f"Lab é{n}", f"lab é{n}", f"Lab  é{n} ", f"Lab e\u0301{n}"])
    assert (
        sum(len({piece.id for piece in bench.pieces(built, split)}) for split in ("train", *HELD_OUT)) == 30
    )


def test_synthetic_data_is_held_out_only_if_asked_or_if_nothing_is_real(bench):
    made = bench.source("made", jsonl(*(prose(n, 20) for n in range(99))), "text", provenance="synthetic")
    real, shares = genome(bench, "real", dna(1, 50_000)), {"sealed": 0.1}
    built = bench.build(made, real, split=shares)
    assert set(built.corpus.sources[0].symbols) == {"train"} and warned(
        built, "No `text` source is in the test"
    )
    assert set(bench.build(made | {"split": "test"}, real).corpus.sources[0].symbols) == {"test"}
    assert len(bench.build(made, split=shares).corpus.sources[0].symbols) == 4


def test_synthetic_records_of_a_held_out_group_are_not_used(bench):
    real, made = (
        bench.source(
            name, jsonl(*({"id": n, "text": prose((name, n), 20)} for n in range(99))), "text", groupBy="id"
        )
        | {"provenance": name}
        for name in ("real", "synthetic")
    )
    built = bench.build(real, made)
    assert set(built.corpus.sources[1].symbols) == {"train"} and built.report.sources[1].set_aside
    trained, tested = ({piece.id for piece in bench.pieces(built, split)} for split in ("train", "test"))
    assert tested and not trained & tested
