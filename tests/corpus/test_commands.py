import json
import subprocess
import sys

import pytest

from tests.corpus.support import dna, fasta, jsonl, prose, reverse_complement
from tests.laptop.conftest import Laptop
from tests.support.commands import InProcess


@pytest.fixture
def data(bench):
    def run(*arguments):
        return InProcess(bench.folder).dogma("data", *arguments, "--store", "store", exits=None)

    return run


def test_build_list_and_show_describe_a_corpus(bench, data):
    assert json.loads(data("list", "-o", "json").stdout) == []
    file = bench.describe(
        bench.source("genome", fasta(a=dna(1, 9000) + "NN", b=dna(2, 998)), weight=3, origin="[red]\x1b[2J"),
        bench.source("answers", jsonl("one", "two", "three"), "text", provenance="synthetic"),
        version="1",
    )
    built = json.loads(
        Laptop(bench.folder).dogma("data", "build", file, "--store=store", "-o", "json").stdout
    )
    assert built["realShare"] == 0.75
    assert [(s["name"], s["records"], s["symbols"]) for s in built["sources"]] == [
        ("genome", 2, 10_000),
        ("answers", 3, 11),
    ]
    assert json.loads(data("show", "corpus:1", "-o", "json").stdout) == built
    assert built["digest"][7:19] in data("list").stdout
    shown = data("show", "corpus").stdout
    assert r"origin [red]\x1b[2J" in shown and "left out 2 N" in shown


def test_overlap_exits_1_on_a_finding_and_0_without(bench, data):
    train = bench.write(fasta(chr=dna(1, 2000)))
    leaky = bench.write(fasta(clean=dna(2, 300), leak=reverse_complement(dna(1, 2000)[500:800])))
    done = data("overlap", train, leaky, "-o", "json")
    (found,) = json.loads(done.stdout)["overlaps"]
    assert (done.returncode, found["evalId"], found["trainId"], found["trainStart"]) == (
        1,
        "leak",
        "chr",
        500,
    )
    assert "1 of 2 eval records overlap" in data("overlap", train, leaky).stdout
    assert data("overlap", train, leaky, "--detector", "exact").returncode == 0


def test_overlap_names_a_text_record_by_its_id_or_its_line(bench, data):
    train = bench.write(jsonl(prose(1, 20), prose(2, 20)))
    held_out = bench.write(jsonl({"id": "q7", "question": prose(2, 20).upper()}))
    (found,) = json.loads(data("overlap", train, held_out, "-o", "json").stdout)["overlaps"]
    assert (found["evalId"], found["trainId"]) == ("q7", "line 2")


def test_bad_input_exits_2(bench, data):
    good = bench.write(fasta(r=dna(1, 99)))
    for arguments in [
        ("build", "absent.yaml"),
        ("show", "../../absent:1"),
        ("overlap", good, "absent.fa"),
        ("overlap", bench.write(""), good),
    ]:
        assert data(*arguments).returncode == 2, arguments


def test_the_commands_and_the_shard_reader_import_nothing_slow():
    for module, slow in [
        ("dogma.cli.commands.data", "{'numpy', 'pydantic', 'rich'}"),
        ("dogma_corpus.shards", "{'numba', 'Bio'}"),
    ]:
        subprocess.run(
            [sys.executable, "-c", f"import sys, {module}; assert not {slow} & set(sys.modules)"], check=True
        )
