"""`dogma report`, with and without --sealed, on real runs."""

import json
import math
import shutil

import pytest

from dogma.report import sealed
from dogma.tools.reader import StoreReader
from dogma_corpus.build import build
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.store.folder import FolderStore
from tests.laptop.conftest import Laptop
from tests.model.support import random_dna
from tests.support.commands import InProcess
from tests.support.resources import TOY, UNAUDITED, cycle, pointer
from tests.support.world import scores

SIZES = {"train": 900, "validation": 300, "test": 500, "sealed": 700}
# Scores a model by its level and the size of what it is tested on, which tells the splits apart.
JUDGE = """
import json, os, pathlib, sys
inputs = pathlib.Path(os.environ["DOGMA_IN"])
if pathlib.Path("broken").exists():
    sys.exit("no licence")
if "LAB_LOGIN" in os.environ:
    sys.exit("saw the trainer's secret")
level = float((inputs / "checkpoint/level").read_text())
size = lambda split: max(f.stat().st_size for f in (inputs / "heldout" / split).rglob("*") if f.is_file())
metrics = {f"{split}Perplexity": level + size(split) for split in ("test", "validation")}
result = {"metrics": metrics, "architecture": {"attention": False}}
pathlib.Path(os.environ["DOGMA_OUT"], "result.json").write_text(json.dumps(result))
"""
CONTRACT = {"name": "toy", "extends": "dogma-recursive-v2", "overlapDetector": "none", "probes": []}
POINTER = pointer(contract=CONTRACT, evaluator={"command": ["python", "-S", "judge.py"]})


def build_with_sealed_split(folder):
    for split, size in SIZES.items():
        (folder / f"{split}.fa").write_bytes(b">%s\n%s\n" % (split.encode(), random_dna(size, size)))
    sources = [
        {"name": s, "path": f"{s}.fa", "kind": "dna", "provenance": "real", "origin": "a test", "split": s}
        for s in SIZES
    ]
    (folder / "corpus.yaml").write_text(json.dumps({"name": "toy", "version": "1", "sources": sources}))
    build(folder / "corpus.yaml", FolderStore(folder / ".dogma"))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    shutil.copy(TOY, folder)
    (folder / "judge.py").write_text(JUDGE)
    build_with_sealed_split(folder)
    Laptop(folder).run(POINTER, cycle(rounds=2))
    return folder


@pytest.fixture
def laptop(finished, tmp_path):
    return InProcess(shutil.copytree(finished, tmp_path / "a folder"))


def facts_of(laptop):
    return StoreReader(FolderStore(laptop.folder / ".dogma"), "default").view("dna")


def test_it_writes_one_page_changes_no_record_and_replaces_only_a_report(laptop):
    stored, before = laptop.stored(), set(laptop.folder.iterdir())
    figures = laptop.json("report", "dna")
    assert [point["candidate"] for point in figures["series"][0]["points"]] == ["evolve-1", "evolve-2"]
    assert (figures["testDecisions"], figures["sealedReads"], figures["sealed"]) == (2, 0, None)
    assert set(laptop.folder.iterdir()) == before
    for user in (Laptop(laptop.folder), laptop):
        assert "Wrote dna-report.html" in user.dogma("report", "dna").stdout
    assert set(laptop.folder.iterdir()) - before == {laptop.folder / "dna-report.html"}
    assert laptop.stored() == stored
    assert "is not a report" in laptop.dogma("report", "dna", "judge.py", exits=2).stderr
    assert (laptop.folder / "judge.py").read_text() == JUDGE


def test_sealed_scores_the_sealed_split_and_counts_each_look_but_moves_nothing(laptop):
    before = facts_of(laptop).state
    figures = laptop.json("report", "dna", "--sealed", "-f", "loop.yaml")
    [metric] = figures["sealed"]["metrics"]
    assert metric["name"] == "testPerplexity"
    assert metric["sealed"] - metric["test"] == SIZES["sealed"] - SIZES["test"]
    assert (figures["sealed"]["candidate"], figures["sealedReads"]) == ("evolve-2", 1)

    printed = laptop.dogma("report", "dna", "--sealed", "-f", ".").stdout
    assert "carried 2 decisions" in printed and "looked at 2 times" in printed
    assert f"<b>{metric['sealed']:.6g}</b>" in (laptop.folder / "dna-report.html").read_text()
    assert facts_of(laptop).state == before
    laptop.dogma("verify", "dna")


def test_the_sealed_evaluator_gets_no_secret_of_the_trainer(laptop, monkeypatch):
    monkeypatch.setenv("LAB_LOGIN", "secret")
    secret = {"name": "LAB_LOGIN", "valueFrom": {"secretKeyRef": {"name": "lab", "key": "login"}}}
    laptop.write(POINTER, cycle(trainer={"command": ["true"], "env": [secret]}))
    assert laptop.json("report", "dna", "--sealed", "-f", "loop.yaml")["sealedReads"] == 1


def test_what_cannot_run_or_be_written_is_refused_before_it_costs_a_look(laptop):
    def refusal(*files):
        with pytest.raises(BadInputError) as caught:
            sealed.score(facts_of(laptop), [laptop.folder / file for file in files])
        return str(caught.value)

    stored = laptop.stored()
    assert "never taken from the store" in refusal()
    unwritable = laptop.dogma("report", "dna", "no/folder.html", "--sealed", "-f", "loop.yaml", exits=2)
    assert "Cannot write no/folder.html" in unwritable.stderr
    (laptop.folder / "judge.py").write_text(JUDGE + "# Edited.\n")
    assert "scripts differ" in refusal("loop.yaml")
    for written, message in [
        (pointer("other"), "holds no LivePointer dna"),
        (pointer(evaluator={}), "command differs"),
        (pointer(evaluator=POINTER["spec"]["evaluator"] | {"env": [{"name": "A"}]}), "env differs"),
        (pointer(evaluator={"image": "judge:1"}), "cannot run an image"),
    ]:
        laptop.write(written)
        assert message in refusal("loop.yaml")
    assert laptop.stored() == stored


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        ({"image": "judge:1"}, "ran as the image judge:1"),
        ({"env": [{"name": "PYTHONPATH", "value": "."}]}, "never taken from the store"),
        ({}, "data:1 has no sealed split"),
    ],
)
def test_without_a_file_only_the_plain_built_in_evaluator_runs(world, evaluator, message):
    world.pointer["evaluator"], world.image = evaluator, "sha256:" + "1" * 64
    world.play(scores(9))
    entries = world.view.head.number
    with pytest.raises(BadInputError, match=message):
        sealed.score(world.view, [])
    assert world.view.head.number == entries


def test_an_evaluator_that_fails_has_still_had_its_look(laptop):
    (laptop.folder / "broken").touch()
    assert "no licence" in laptop.dogma("report", "dna", "--sealed", "-f", "loop.yaml", exits=1).stderr
    assert not list(laptop.folder.glob("*report*"))
    assert laptop.json("report", "dna")["sealedReads"] == 1


def test_the_built_in_evaluator_scores_a_real_model_on_the_sealed_bytes(tmp_path):
    import torch

    from dogma_model.base import BOUNDARY
    from tests.serving.support import Shop

    shop = Shop(FolderStore(tmp_path / ".dogma"))
    build_with_sealed_split(tmp_path)
    shop.pointer.update(heldOut="toy:1", contract=UNAUDITED)  # The shop's training data is no real corpus.
    live = shop.promote()
    found = {metric.name: metric for metric in sealed.score(shop.view, []).metrics}

    bases, nats = random_dna(SIZES["sealed"], SIZES["sealed"]), 0
    for block in (bases[:512], bases[512:]):
        tokens = torch.tensor([BOUNDARY, *block])
        logits = shop.models[live.checkpoint](tokens[None, :-1])[0]
        nats += torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="sum").item()
    assert found["testPerplexity"].sealed == pytest.approx(math.exp(nats / len(bases)), rel=1e-3)
    assert found["testPerplexity"].test == 100
    assert shop.problems() == []


def test_a_pointer_without_a_live_model_has_nothing_to_score(world):
    world.settle()
    with pytest.raises(DogmaError, match="no live model"):
        sealed.score(world.view, [])


def build_variant(laptop, name, version, splits):
    """From the same files, each now in the split that is given."""
    spec = json.loads((laptop.folder / "corpus.yaml").read_text())
    sources = [s | {"split": splits[s["name"]]} for s in spec["sources"] if s["name"] in splits]
    (laptop.folder / "other.yaml").write_text(
        json.dumps({"name": name, "version": version, "sources": sources})
    )
    build(laptop.folder / "other.yaml", FolderStore(laptop.folder / ".dogma"))


def test_a_model_that_was_trained_on_the_sealed_data_gets_no_sealed_score(laptop):
    audited = pointer(**POINTER["spec"] | {"contract": CONTRACT | {"overlapDetector": "homology"}})
    build_variant(laptop, "clean", "1", {"train": "train"})
    laptop.run(audited, cycle(rounds=3, data="clean:1"))
    assert laptop.json("report", "dna", "--sealed", "-f", "loop.yaml")["sealed"]["candidate"] == "evolve-3"

    build_variant(laptop, "leaky", "1", {"train": "train", "sealed": "train"})
    laptop.run(audited, cycle(rounds=4, data="leaky:1"))
    laptop.run(audited, cycle(rounds=5, data="clean:1"))
    refusal = laptop.dogma("report", "dna", "--sealed", "-f", "loop.yaml", exits=1).stderr
    assert "evolve-5 or an ancestor was trained on data that overlaps the sealed" in " ".join(refusal.split())
    assert laptop.json("report", "dna")["sealedReads"] == 1


def test_decisions_on_the_test_split_count_on_until_that_split_itself_changes(laptop):
    for version, splits, decisions in [
        ("2", {"sealed": "validation", "test": "test"}, 2),
        ("3", {"validation": "validation", "sealed": "test"}, 0),
    ]:
        build_variant(laptop, "toy", version, splits)
        laptop.run(pointer(**POINTER["spec"] | {"heldOut": f"toy:{version}"}), cycle(rounds=2))
        assert laptop.json("report", "dna")["testDecisions"] == decisions


def test_verify_names_damaged_sealed_data(laptop):
    damaged = next(path for path, data in laptop.stored().items() if data == random_dna(700, 700))
    damaged.write_text("A")
    assert damaged.name in "".join(laptop.dogma("verify", "dna", exits=1).stdout.split())
