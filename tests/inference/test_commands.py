"""The commands, in this process, on a real store."""

import csv
import json

import numpy as np
import pytest
from click.testing import CliRunner
from pyarrow.parquet import read_table

from dogma.cli.commands import using
from dogma.inference import load
from dogma_model import checkpoint
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.store.folder import FolderStore
from tests.inference.support import GENOME
from tests.serving.support import Shop

FASTA = f">chr1 first\n{GENOME}\n>empty\n>chr2\nacgunnacgu\n"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DOGMA_STORE", raising=False)
    (tmp_path / "genome.fa").write_text(FASTA)
    shop = Shop(FolderStore(tmp_path / ".dogma"))
    shop.promote()
    return shop


def run(line, **options):
    name, *arguments = line.split()
    result = CliRunner().invoke(getattr(using, name), arguments, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_model_is_a_pointer_a_candidate_or_a_folder(shop, tmp_path):
    checkpoint.save(*shop.models.values(), tmp_path / "dna")
    first = run("score dna genome.fa")
    shop.promote()
    assert run("score evolve-1 genome.fa") == run("score ./dna genome.fa") == first
    assert run("score dna genome.fa") == run("score evolve-2 - --pointer dna", input=FASTA) != first
    for name, cause in (("dan", "has the pointers: dna"), ("a/b", "no folder a/b"), (".", "not a built-in")):
        with pytest.raises(DogmaError, match=cause):
            load(name)


def test_the_table_the_json_and_the_track_agree(shop):
    header, *rows = (line.split("\t") for line in run("score dna genome.fa --both-strands").splitlines())
    found = json.loads(run("score dna genome.fa --both-strands -o json"))
    assert header == [*found[0]] == ["id", "length", "scored", "logLikelihood", "bitsPerBase"]
    assert [row[:3] for row in rows] == [["chr1", "700", "700"], ["empty", "0", "0"], ["chr2", "10", "8"]]
    assert (rows[1][3], found[1]["logLikelihood"]) == ("NA", None)
    assert float(rows[0][3]) == pytest.approx(found[0]["logLikelihood"])
    track = [line.split("\t") for line in run("score dna genome.fa --both-strands -o bedgraph").splitlines()]
    assert [row[1] for row in track if row[0] == "chr2"] == [*"01236789"]
    assert np.mean([float(row[3]) for row in track[:700]]) == pytest.approx(found[0]["bitsPerBase"], abs=1e-4)


def test_an_input_that_is_too_large_to_keep_is_read_again(shop, monkeypatch):
    kept = run("score dna genome.fa")
    monkeypatch.setattr("dogma.inference.sequences._KEPT_BYTES", 1000)
    assert run("score dna genome.fa") == kept


def test_a_fault_at_the_end_of_a_file_leaves_no_half_result(shop, tmp_path):
    (tmp_path / "genome.fa").write_text(f"{FASTA}>protein\nMKVLE\n")
    result = CliRunner().invoke(using.score, ["dna", "genome.fa"])
    assert isinstance(result.exception, BadInputError) and "genome.fa:6" in str(result.exception)
    assert result.stdout == ""


def test_variants_are_ranked_in_a_table_and_in_a_vcf(shop, tmp_path):
    lines = [
        f"1 {at + 1} v{at} {GENOME[at]} {'A,*' if GENOME[at] != 'A' else 'C,*'}" for at in range(0, 700, 99)
    ]
    (tmp_path / "calls").write_text("\n".join(lines))
    found = json.loads(run("variants dna calls --reference genome.fa --ranked -o json"))
    ratios = [row["logLikelihoodRatio"] for row in found]
    assert ratios == [*sorted(ratios[:8]), *[None] * 8]
    ranked = run("variants dna calls --reference genome.fa --ranked -o vcf").splitlines()
    assert ranked[2] == f"##dogmaModel=evolve-1 {shop.client.live().checkpoint}"
    assert [line.split("\t")[2] for line in ranked[4:]] == [row["id"] for row in found[:8]]


def test_embeddings_are_the_same_in_both_formats(shop, tmp_path):
    described = json.loads(run("embed dna genome.fa --out e.npy --segments 2 -o json"))
    run("embed dna genome.fa --out e.parquet --segments 2")
    assert described == {"records": 3, "dimensions": 32, "files": ["e.npy", "e.ids.txt"]}
    table, expected = read_table("e.parquet").to_pydict(), list(load("dna").embed(FASTA, segments=2))
    assert (tmp_path / "e.ids.txt").read_text().split() == table["id"] == ["chr1", "empty", "chr2"]
    for vectors in (np.load("e.npy"), table["embedding"]):
        np.testing.assert_array_equal(vectors, [each.vector for each in expected])
    for out in ("e.csv", "nowhere/e.npy"):
        with pytest.raises(BadInputError, match=out):
            run(f"embed dna genome.fa --out {out}")


def test_an_export_has_its_past_on_its_card_and_scores_as_its_source(shop, tmp_path):
    live = shop.promote()
    assert json.loads(run("export dna out -o json"))["checkpoint"] == live.checkpoint
    assert run("score out genome.fa") == run("score dna genome.fa")
    card = (tmp_path / "out/README.md").read_text()
    assert card.count("| passed |") == 8 and live.checkpoint in card and "it was the live model" in card
    assert card.index("| evolve-2 | Promoted |") < card.index("| evolve-1 | Promoted |")
    assert all(f"| data:1 | {s.name} |" in card for s in shop.corpus.sources_in("train"))
    with pytest.raises(BadInputError, match="holds files already"):
        run("export evolve-1 out")
    shop.request("rollback")
    run("export evolve-2 withdrawn")
    assert "Verdict: Withdrawn. At export it was **not**" in (tmp_path / "withdrawn/README.md").read_text()


def test_an_id_in_a_table_is_no_formula_and_opens_no_quotation(shop):
    fasta = '>=1+1\nACGT\n>"a\nACGT\n>b-c\nACGT\n'
    table = csv.DictReader(run("score dna -", input=fasta).splitlines(), delimiter="\t")
    assert [row["id"] for row in table] == ["'=1+1", "'\"a", "b-c"]
    assert json.loads(run("score dna - -o json", input=fasta))[0]["id"] == "=1+1"


@pytest.mark.parametrize("text", ["id,sequence\n1,ACGT\n", ">x\nAC!T\n"])
def test_a_refusal_advises_no_setting_that_the_command_lacks(shop, text):
    with pytest.raises(BadInputError) as refusal:
        run("score dna -", input=text)
    assert "kind" not in str(refusal.value)
