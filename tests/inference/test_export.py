import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from dogma.inference import load
from dogma_model.families import FAMILIES
from dogma_model.huggingface import folders
from dogma_model.sampling import frame
from tests.inference.support import model_of

TEXT = ">gene\nacguacGTTGCAnnrGATTACA\n"


@pytest.mark.parametrize("family", FAMILIES)
def test_the_code_is_the_models_own_and_imports_nothing_of_ours(family):
    files = folders.files(model_of(family).network, "")
    code = {name: text.decode() for name, text in files.items() if name.endswith(".py")}
    assert not [
        line
        for text in code.values()
        for line in text.splitlines()
        if line.split()[:1] in (["from"], ["import"]) and line.split()[1].startswith("dogma")
    ]
    module = FAMILIES[family].__module__
    copy = code[f"{module.replace('.', '_')}.py"]
    assert Path(sys.modules[module].__file__).read_text().split("\nclass ", 1)[1] in copy


@pytest.mark.slow
def test_every_family_loads_generates_and_fine_tunes_without_dogma_and_comes_back(tmp_path):
    tokens = [255, *frame(TEXT)]
    for family in FAMILIES:
        model = model_of(family)
        model.export(tmp_path / family)
        expected = {
            "text": TEXT,
            "tokens": tokens,
            "logits": model.network(torch.tensor([tokens], device=model.network.device))[0].tolist(),
            "greedy": list(model.generate(TEXT, max_bytes=6, temperature=0)),
        }
        (tmp_path / family / "expected.json").write_text(json.dumps(expected))
    environment = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, Path(__file__).with_name("without_dogma.py"), *FAMILIES]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    for family in FAMILIES:
        [score] = load(tmp_path / family / "tuned").score("ACGT" * 5)
        assert -score.log_likelihood / 20 == pytest.approx(
            float((tmp_path / family / "tuned-loss").read_text()), abs=1e-4
        )
