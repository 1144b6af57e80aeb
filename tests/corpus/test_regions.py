import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma_corpus.pieces import Piece
from dogma_corpus.regions import Listing, Region, Regions, RegionSplits
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta

GENOME = {"chr1": dna(1, 4000) + "N" * 100 + dna(2, 4000), "chr2": dna(3, 30_000), "chrM": dna(4, 900) + "NN"}
SPANS = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 9)), max_size=5)


def spans(bench, built, split):
    pieces = bench.pieces(built, split)
    assert all(GENOME[piece.id].startswith(piece.symbols.decode(), piece.start) for piece in pieces)
    return [(piece.id, piece.start, piece.start + len(piece.symbols)) for piece in pieces]


def test_named_chromosomes_and_regions_are_held_out_and_only_the_chosen_rest_is_trained_on(bench):
    bench.write("track name=x\r\n1\t3900\t4300\tpeak\t0\t-\r\nMT 800 902\r\nchr9\t0\t5\r\n", "held.bed")
    bench.write(gzip.compress(b"chr1\t100\t900\nchr1\t500\t1000\nchr1\t4200\t5000\n"), "used.bed.gz")
    source = bench.source("g", fasta(**GENOME), holdOut={"test": 2, "validation": "held.bed"})
    built = bench.build(source | {"regions": "used.bed.gz"})
    assert spans(bench, built, "test") == [("chr2", 0, 30_000)]
    assert spans(bench, built, "validation") == [
        ("chr1", 3900, 4000),
        ("chr1", 4100, 4300),
        ("chrM", 800, 900),
    ]
    assert spans(bench, built, "train") == [("chr1", 100, 1000), ("chr1", 4300, 5000)]
    assert "1 regions of held.bed are on records that g lacks" in built.report.warnings[0]
    assert spans(bench, bench.build(source), "train") == [
        ("chr1", 0, 3900),
        ("chr1", 4300, 8100),
        ("chrM", 0, 800),
    ]


def test_a_chromosome_over_the_cap_is_still_never_trained_on(bench):
    built = bench.build(
        bench.source("g", fasta(**GENOME), holdOut={"test": "chr2"}), split={"maxSymbols": 9000}
    )
    assert 0 < built.corpus.sources[0].symbols["test"] <= 9000
    assert {name for name, *_ in spans(bench, built, "train")} == {"chr1", "chrM"}


def test_regions_alone_are_split_as_a_source_is(bench):
    built = bench.build(bench.source("g", fasta(**GENOME), regions=["chr2"]))
    assert (
        sum(built.corpus.sources[0].symbols.values()) == 30_000 and len(built.corpus.sources[0].symbols) == 3
    )
    assert built.report.sources[0].outside == 8900


@pytest.mark.parametrize(
    ("fields", "bed", "words"),
    [
        ({"holdOut": {"test": "chr3"}}, "", "no record chr3: the source g has chr1, chr2, chrM"),
        ({"regions": "r.bed"}, "NC_000001.11\t0\t9\n", "names none of the records"),
        ({"regions": "r.bed"}, "chr1\t0\t9\nchr1\t0\t8101\n", r"r\.bed:2: .*chr1 has 8,100 bases"),
        ({"regions": "r.bed"}, "chrom\tstart\tend\n", r"r\.bed:1: is no line of BED"),
        ({"regions": "r.bed"}, "chr1\t4010\t4020\n", "only N"),
        ({"regions": "absent.bed"}, "", "no file matches"),
        ({"holdOut": {"test": "chr1"}, "split": "train"}, "", "cannot stand beside"),
    ],
)
def test_regions_that_do_not_fit_the_genome_are_refused(bench, fields, bed, words):
    bench.write(bed, "r.bed")
    with pytest.raises(BadInputError, match=words):
        bench.build(bench.source("g", fasta(**GENOME), **fields))


@given(SPANS, SPANS, SPANS, st.integers(0, 20))
def test_each_base_goes_to_the_first_split_that_names_it(test, validation, used, start):
    named = {"test": test, "validation": validation, "train": used}
    regions = {
        s: Regions([Listing([Region("r", at, at + size) for at, size in each])]) for s, each in named.items()
    }
    used = regions.pop("train")
    parts = RegionSplits(regions, used).parts(Piece("r", start, b"A" * 25))
    assert [split for piece, split in parts for _ in piece.symbols] == [
        next((s for s, each in named.items() if any(at <= place < at + size for at, size in each)), None)
        for place in range(start, start + 25)
    ]
