"""examples/nightly on a laptop, and `dogma data` around it."""

import json
import shutil

import pytest
from click.testing import CliRunner

from dogma.cli.main import dogma as command
from dogma_corpus import job
from dogma_protocol import corpora
from dogma_protocol.builds import BuildRequest
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import open_store
from dogma_protocol.workload import Folders
from tests.infrastructure.tools import ROOT
from tests.support.corpus import write_corpus

EXAMPLE = ROOT / "examples/nightly"
DAYS = sorted((EXAMPLE / "days").iterdir())


@pytest.fixture
def dogma(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tickets").mkdir()
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(command, [*arguments, "--store=.dogma"], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "json" in arguments else done.output

    return run


def land(*days):
    for day in days:
        shutil.copy(day, "tickets")


@pytest.mark.slow
def test_each_fresh_model_replaces_the_stale_one(dogma):
    land(*DAYS[:2])
    dogma("check", ".")
    for night, day in enumerate(DAYS[2:], 1):
        land(day)
        assert dogma("run", ".").count("Auditing") == 1
        assert dogma("status", "tickets", "-o", "json")["live"]["candidate"] == f"nightly-{night}"
    assert "nothing to do" in dogma("run", ".")
    erased = dogma("data", "delete", "tickets:1", "tickets:2", "-o", "json")
    assert [model["candidate"] for model in erased["models"]] == ["nightly-1", "nightly-2"]
    assert erased["keptBy"] == ["tickets:3", "tickets:4"]
    assert dogma("verify", "tickets", "-o", "json")["problems"] == []


def test_versions_are_numbered_only_when_the_content_changes(dogma, tmp_path):
    def build():
        return dogma("data", "build", "corpus.yaml", "-n", "ours", "-o", "json")["version"]

    spec = tmp_path / "corpus.yaml"
    spec.write_text(spec.read_text().replace("keep: 30", "keep: 2"))
    land(*DAYS[:3])
    assert [build(), build()] == ["1", "1"]
    spec.write_text(spec.read_text().replace("0 2 * * *", "0 3 * * *") + "  split: {seed: 2}\n")
    assert build() == "1"
    for version, day in zip("23", DAYS[3:], strict=False):
        land(day)
        assert build() == version
    assert [each["version"] for each in dogma("data", "list", "-n", "ours", "-o", "json")] == ["2", "3"]
    assert dogma("data", "list", "-o", "json") == []


def test_a_change_to_the_spec_alone_makes_the_data_no_newer(dogma, tmp_path):
    spec = write_corpus(tmp_path)
    spec.write_text(spec.read_text().replace('version: "1"\n', ""))
    dogma("data", "build", "corpus.yaml")
    spec.write_text(spec.read_text().replace("split: train", "split: train, weight: 2"))
    dogma("data", "build", "corpus.yaml")
    (tmp_path / "train.txt").write_text("Something else altogether, which no model has seen.")
    dogma("data", "build", "corpus.yaml")
    store = open_store(".dogma")
    first, second, third = (corpora.require(store, f"toy:{version}") for version in "123")
    assert first.newest == second.newest < second.time < third.newest


def test_a_build_without_a_namespace_never_changes_another_namespaces_data(dogma, tmp_path):
    spec = write_corpus(tmp_path)
    dogma("data", "build", "corpus.yaml")
    open_store(".dogma").create("pointers/theirs/model", [b"{}"])
    dogma("data", "build", "corpus.yaml")
    spec.write_text(spec.read_text().replace('"1"', '"2"'))
    with pytest.raises(BadInputError, match="-n theirs"):
        dogma("data", "build", "corpus.yaml")
    for place, seen in ((["-n", "ours"], "1"), (["--shared"], "2")):
        dogma("data", "build", "corpus.yaml", *place)
        assert dogma("data", "show", "toy", "-n", "theirs", "-o", "json")["version"] == seen


def test_no_byte_of_a_deleted_version_is_left_in_the_store(dogma, tmp_path):
    (tmp_path / "tickets/index.json").write_text('{"name": "quokka"}')
    spec = write_corpus(tmp_path)
    rows = "  - {name: rows, path: tickets, kind: files, provenance: synthetic, split: train}\n"
    spec.write_text(spec.read_text() + rows)

    def holders():
        return [
            file for file in tmp_path.glob(".dogma/**/*") if file.is_file() and b"quokka" in file.read_bytes()
        ]

    dogma("data", "build", "corpus.yaml")
    assert "Would delete toy:1" in dogma("data", "delete", "toy:1", "--dry-run") and len(holders()) == 3
    dogma("data", "delete", "toy:1")
    assert holders() == [] and dogma("data", "list", "-o", "json") == []


@pytest.mark.parametrize("path", ["../held-out.txt", "link.txt", "{}/held-out.txt"])
def test_a_build_job_reads_nothing_outside_its_volumes(tmp_path, path):
    (tmp_path / "held-out.txt").write_text("What another corpus holds out.")
    (sources := tmp_path / "sources").mkdir()
    (sources / "link.txt").symlink_to(tmp_path / "held-out.txt")
    source = {"name": "a", "path": path.format(tmp_path), "kind": "text", "provenance": "synthetic"}
    request = BuildRequest(spec={"name": "a", "sources": [source]})
    assert "leads outside" in job.build(request, Folders(tmp_path, tmp_path), sources).refusal
