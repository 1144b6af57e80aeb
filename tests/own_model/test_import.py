"""`dogma import`, from the command line and on folders as people have them."""

import os

import pytest

from dogma.ledger.chain import Ledger
from dogma.local import model_folder
from dogma_protocol import trees
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import open_store
from tests.support.resources import cycle, pointer, toy


@pytest.fixture
def model(laptop):
    folder = laptop.folder / "model"
    folder.mkdir()
    (folder / "level").write_text("50")
    return folder


@pytest.fixture
def bring(laptop):
    ledger = Ledger(open_store(str(laptop.folder / ".dogma")), "default", "dna")
    return lambda folder: model_folder.bring(ledger, folder, None)


def cached(root):
    """As the Hugging Face cache keeps a model: a revision is a folder of links to blobs."""
    snapshot = root / "models--team--model/snapshots/1110a2"
    snapshot.mkdir(parents=True)
    (root / "models--team--model/blobs").mkdir()
    (root / "models--team--model/blobs/53aa").write_text("50")
    (snapshot / "level").symlink_to("../../blobs/53aa")
    return snapshot


def test_a_cache_folder_of_links_becomes_the_incumbent_and_the_first_parent(laptop, shell, tmp_path):
    snapshot = cached(tmp_path)
    assert "No LivePointer dna has run" in shell.dogma("import", "dna", snapshot, "--name", "old").stdout
    laptop.run(pointer(), cycle())
    old, child = laptop.json("candidates", "dna")
    assert (old["reason"], child["parent"], child["phase"]) == ("Imported", "old", "Promoted")
    assert (
        "imported before, as old: Promoted" in laptop.dogma("import", "dna", snapshot, "--name", "old").stdout
    )
    laptop.dogma("verify", "dna")


def test_after_a_broken_evaluator_the_same_command_imports_again(laptop, model):
    first = laptop.json("import", "dna", "model")
    laptop.run(pointer(evaluator=toy("judge", TOY="crash")), exits=1)
    second = laptop.json("import", "dna", "model")
    assert second == first | {"candidate": first["candidate"] + "-2"}
    laptop.run(pointer())
    assert laptop.live() == second["candidate"]


def test_links_and_bookkeeping_do_not_change_the_digest(model, bring, tmp_path):
    digest = trees.digest_of_folder(model)
    assert bring(model).imported == bring(cached(tmp_path)).imported == digest
    (tmp_path / "twin").hardlink_to(model / "level")
    assert bring(model).imported == digest
    for folder in (".git", ".cache"):
        (model / folder).mkdir()
        (model / folder / "token").write_text("private")
    assert bring(model).imported == digest


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "level").unlink(), "holds no files"),
        (lambda folder: (folder / "weights").symlink_to("gone"), "weights is a link to nothing"),
        (lambda folder: (folder / "again").symlink_to("."), "again links back to itself"),
        (lambda folder: os.mkfifo(folder / "pipe"), "pipe is not a plain file"),
        (lambda folder: (folder / ".dogma").mkdir(), "holds a store"),
        (lambda folder: (folder / "dogma-model.json").write_text("[]"), "dogma-model.json is damaged"),
        (
            lambda folder: (folder / "weights").write_text("version https://git-lfs.github.com/spec/v1\n"),
            "git lfs pull",
        ),
    ],
)
def test_a_folder_that_is_no_model_is_refused_and_nothing_changes(laptop, model, bring, spoil, message):
    before = laptop.stored()
    spoil(model)
    with pytest.raises(BadInputError, match=message):
        bring(model)
    assert laptop.stored() == before


def test_a_folder_above_the_model_is_refused_with_the_way_to_it(laptop, bring, tmp_path):
    with pytest.raises(BadInputError, match=r"Give one of them:\n.*snapshots/1110a2"):
        bring(cached(tmp_path).parent.parent)
    with pytest.raises(BadInputError, match="holds the store itself"):
        bring(laptop.folder)


@pytest.mark.parametrize("name", ["Production", "live"])
def test_an_unusable_name_is_refused(laptop, model, name):
    assert name in laptop.dogma("import", "dna", "model", "--name", name, exits=2).stderr
