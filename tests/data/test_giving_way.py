"""Held-out data that gives way: to what models were trained on, and to long training records."""

from tests.corpus.support import dna, fasta, reverse_complement
from tests.corpus.tables import delimited, tickets

GENE = dna("gene", 1500)


def test_a_new_held_out_species_leaves_out_what_old_models_have_seen(bench):
    train = bench.source("old", fasta(r=dna(1, 5000) + GENE + dna(2, 5000)), split="train")
    species = fasta(r=dna(3, 8000) + reverse_complement(GENE) + dna(4, 8000))
    old, test = bench.build(train, version="old"), bench.source("new", species, split="test")
    suite = {"unseen": [{"name": "far", "path": bench.write(species).name, "origin": "a test"}]}
    assert bench.audit(old, bench.build(train, test, suite=suite)).count
    new = bench.build(train, test, suite=suite, trainedOn="corpus:old")
    assert bench.audit(old, new).count == 0 and new.corpus.train == old.corpus.train
    assert 15_900 < sum(map(len, bench.texts(new, "test"))) <= 16_000
    assert [each.split for each in new.report.sources[1].removed] == ["test"]


def test_new_held_out_rows_do_too(bench):
    old = bench.build(bench.source("a", delimited(tickets(1, 30)), "files", split="train"), version="old")
    test = bench.source("b", delimited(tickets(2, 20) + tickets(1, 3)), "files", split="test")
    new = bench.build(test, trainedOn=["corpus:old"])
    assert bench.audit(old, new).count == 0 and new.report.sources[0].removed[0].rows == 3


def test_with_long_records_repeats_are_cut_from_the_held_out_side(bench):
    repeat = dna("repeat", 300)
    chromosomes = {name: "".join(dna(f"{name} {n}", 2000) + repeat for n in range(20)) for name in ("a", "b")}
    source = bench.source("genome", fasta(**chromosomes), holdOut={"test": "b"})
    assert len(bench.texts(bench.build(source), "train")) == 20
    built = bench.build(source, split={"longRecords": True})
    assert bench.texts(built, "train") == [chromosomes["a"]]
    assert bench.audit(built, built).count == 0 and sum(map(len, bench.texts(built, "test"))) > 38_000


def test_long_records_cost_a_small_genome_no_more_than_its_usual_shares(bench):
    built = bench.build(bench.source("phage", fasta(r=dna(5, 90_000))), split={"longRecords": True})
    assert sum(map(len, bench.texts(built, "train"))) > 75_000
