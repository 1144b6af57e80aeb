"""A Hugging Face model and a built-in one, each imported and then trained on."""

import ast
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from dogma_protocol import trees
from tests.infrastructure.tools import ROOT
from tests.laptop.conftest import Laptop
from tests.own_model.support import validate_jobs, validator
from tests.support.resources import UNAUDITED, cycle, pointer

EXAMPLE = ROOT / "examples/huggingface"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


@pytest.fixture
def minilm():
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=FILES))
    except OSError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"all-MiniLM-L6-v2 cannot be downloaded: {error}")


@pytest.mark.slow
def test_the_example_fine_tunes_an_imported_model_and_promotes_the_child(minilm, tmp_path):
    user = Laptop(shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns(".dogma")))
    # As in an activated environment. HF_HUB_* and the rest are inherited.
    user.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), user.env["PATH"]])
    user.env["OMP_NUM_THREADS"] = "1"
    user.dogma("import", "tickets", minilm, "--name", "minilm")
    user.dogma("run", ".")

    incumbent, child = user.json("candidates", "tickets")
    assert (incumbent["reason"], child["parent"], child["reason"]) == ("Imported", "minilm", "GatesPassed")
    assert child["metrics"]["testAccuracy"] > incumbent["metrics"]["testAccuracy"] + 0.15
    assert child["interval"]["high"] < 0
    user.dogma("pull", "tickets", "live")
    assert trees.digest_of_folder(user.folder / "live") == child["checkpoint"] != incumbent["checkpoint"]
    assert (user.folder / "live/model.safetensors").is_file()
    assert validate_jobs(user.folder / ".dogma") == {"train": 1, "challenge": 3}


@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_examples_scripts_are_short_and_use_no_code_of_ours(script):
    source = (EXAMPLE / script).read_text()
    nodes = list(ast.walk(ast.parse(source)))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert modules - sys.stdlib_module_names == {"torch", "transformers"}
    assert len(source.splitlines()) < 80
    assert "dogma" not in (EXAMPLE / "Dockerfile").read_text().lower()


def test_no_ticket_is_in_two_splits():
    lines = [line for file in EXAMPLE.glob("tickets/*.jsonl") for line in file.read_text().splitlines()]
    assert len({json.loads(line)["text"].lower() for line in lines}) == len(lines) == 210


def test_a_built_in_checkpoint_is_imported_and_trained_on_and_the_built_in_files_fit_the_schemas(laptop):
    from dogma_model import checkpoint
    from tests.model.support import SMALL, random_model

    checkpoint.save(random_model(), laptop.folder / "model")
    laptop.dogma("import", "dna", "model", "--name", "old")
    recipe = {"trainer": {}, "hyperparameters": {}, "mutations": None, "architecture": SMALL.to_json()}
    laptop.run(
        pointer(evaluator={}, contract=UNAUDITED),
        cycle(**recipe, budget={"bytes": 2048, "batchSize": 2, "sequenceLength": 32}),
    )
    old, child = laptop.json("candidates", "dna")
    assert (old["reason"], child["parent"], child["mutation"]["kind"]) == ("Imported", "old", "declared")
    assert child["objective"] < old["objective"]
    assert validate_jobs(laptop.folder / ".dogma") == {"train": 1, "challenge": 2}


def test_the_built_in_workloads_progress_fits_its_schema(tmp_path):
    from dogma_protocol.workload import Folders

    Folders(tmp_path, tmp_path).report_progress(3, 10, 1.5)
    validator("progress").validate(json.loads((tmp_path / "progress.json").read_text()))
