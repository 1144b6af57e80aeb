"""What is wrong with an argument or with the installation is told as a message, whichever command meets it."""

import os
import sys

import pytest

from dogma_protocol.store.folder import FolderStore
from tests.support.commands import InProcess
from tests.support.world import World, scores

TOO_LONG = "x" * 300


@pytest.fixture
def user(tmp_path):
    world = World(FolderStore(tmp_path / ".dogma"))
    world.play(scores(9), scores(8))
    (tmp_path / "loop").symlink_to("loop")
    return InProcess(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "exits", "said"),
    [
        (["compare", "data", "--width", "33"], 2, "Give an even width, such as 34"),
        (["report", "dna", ""], 2, "is not a report"),
        (["report", "dna", TOO_LONG], 2, "File name too long"),
        (["run", TOO_LONG], None, "File name too long"),
        (["status", "dna", "--store", TOO_LONG], 1, "File name too long"),
        (["status", "dna", "--store", "loop"], 1, "symbolic links"),
        (["status", "dna", "--store", "~runs.of.mine"], 2, "Did you mean ~/?"),
    ],
)
def test_an_argument_that_cannot_be_used_is_named(user, arguments, exits, said):
    assert said in user.dogma(*arguments, exits=exits).stderr


def test_a_reason_that_is_not_utf8_stops_no_rollback(user):
    user.dogma("rollback", "dna", "--reason", os.fsdecode("trop d'écarts".encode("latin-1")))

    assert user.live() == "evolve-1"
    assert "trop d'\ufffdcarts" in user.json("history", "dna")[-1]["why"]


@pytest.mark.parametrize(
    ("arguments", "missing", "extra"),
    [
        (["score", "dna", "genome.fa"], "dogma.inference", "train"),
        (["generate", "dna", "ACGT"], "dogma_model.sampling", "train"),
        (["operator"], "dogma.kube.operator", "cluster"),
        (["status", "dna", "--store", "s3://bucket"], "dogma_protocol.store.s3", "s3"),
    ],
)
def test_a_module_that_is_missing_names_its_extra(user, monkeypatch, arguments, missing, extra):
    monkeypatch.setitem(sys.modules, missing, None)

    assert f"needs {missing}. Install dogma-operator[{extra}]" in user.dogma(*arguments, exits=2).stderr


def test_a_store_keeps_its_reserve_on_a_system_without_fallocate(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "posix_fallocate")

    assert FolderStore(tmp_path).create("key", [b"value"])
    assert (tmp_path / ".reserve").stat().st_blocks * 512 >= 2 << 20


@pytest.mark.parametrize("command", ["pull dna review --candidate evolve-1", "export evolve-1 folder"])
def test_a_candidate_whose_checkpoint_was_pruned_is_refused(user, command):
    world = World(FolderStore(user.folder / ".dogma"))
    world.cycle["rounds"] = 2
    world.play(scores(7), scores(6))
    user.dogma("prune", "dna", "--keep=0", "--ever-live")

    refusal = user.dogma(*command.split(), exits=2).stderr

    assert "The checkpoint of evolve-1 was pruned" in refusal
