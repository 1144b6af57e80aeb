"""`dogma init --dna`."""

import gzip

import pytest
from click.testing import CliRunner

from dogma.cli.commands.running import init
from dogma.local import dna_project, manifests
from dogma_corpus import spec
from dogma_protocol.errors import BadInputError


@pytest.fixture(autouse=True)
def genomes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    (tmp_path / "E. coli #1.fna.gz").write_bytes(gzip.compress(b">a: b\nACGTacgt\n>c\nACGU\n"))
    for name in ("no.fa", "old/No.fa"):
        (tmp_path / name).write_text(">x\nACGT\n")


def run(*arguments):
    return CliRunner().invoke(init, arguments, catch_exceptions=False)


@pytest.mark.parametrize("folder", [[], ["a project"]])
def test_each_file_becomes_a_source_that_is_found_from_the_project(tmp_path, folder):
    files = ["E. coli #1.fna.gz", "no.fa", "old/No.fa"]
    assert run(*folder, "--dna", *files).exit_code == 0
    project = tmp_path.joinpath(*folder)
    sources = spec.load(project / "corpus.yaml")[0].sources
    assert [(s.name, s.weight) for s in sources] == [("E.-coli-1", 12e-6), ("no", 4e-6), ("No-2", 4e-6)]
    assert [(project / s.path[0]).resolve() for s in sources] == [tmp_path / name for name in files]
    assert sources[0].origin == "E. coli #1.fna.gz: a: and 1 more"
    assert len(manifests.read([project / "corpus.yaml", project / "loop.yaml"], "default").loops) == 1


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [
        (">p\nMKVLE\n", [], "protein"),
        ("", [], "holds no DNA"),
        (">x\nACGT", ["b.fa"], "no file matches b.fa"),
        (">x\nACGT", ["./a.fa"], "twice"),
    ],
)
def test_a_wrong_file_is_refused_and_nothing_is_written(tmp_path, content, more, cause):
    (tmp_path / "a.fa").write_text(content)
    with pytest.raises(BadInputError, match=cause):
        run("--dna", "a.fa", *more)
    assert not list(tmp_path.glob("*.yaml"))


@pytest.mark.parametrize(("least", "is_long"), [(12, True), (13, False)])
def test_a_large_genome_keeps_its_training_records_whole(tmp_path, monkeypatch, least, is_long):
    monkeypatch.setattr(dna_project, "_LONG_RECORDS_FROM", least)
    run("--dna", "no.fa", "E. coli #1.fna.gz")
    assert spec.load(tmp_path / "corpus.yaml")[0].split.long_records is is_long


def test_a_project_that_was_edited_is_not_overwritten(tmp_path):
    (tmp_path / "loop.yaml").write_text("mine")
    with pytest.raises(BadInputError, match="exists and differs"):
        run("--dna", "no.fa")
    assert (tmp_path / "loop.yaml").read_text() == "mine"
