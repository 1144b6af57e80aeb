"""The adapter on stand-ins for HyenaDNA, Caduceus and DNABERT-2, here and in another interpreter.

DOGMA_TEST_HF_PYTHON names that interpreter, such as one with transformers 4.29. By default it is this one.
"""

import math
import os
import sys

import numpy as np
import pytest

from dogma_compare.exam import UnscorableError
from dogma_compare.published import Published
from dogma_protocol.errors import BadInputError
from tests.compare import stand_ins
from tests.model.support import random_dna

PYTHON = os.environ.get("DOGMA_TEST_HF_PYTHON", sys.executable)
SEQUENCES = [random_dna(length, seed) for seed, length in enumerate((40, 7, 40, 60))]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules-apart"))
    stand_ins.save(tmp_path)
    return tmp_path


def test_each_gives_what_its_interface_allows(folder):
    causal, *encoders = (Published(str(folder / name), True) for name in ("hyenadna", "caduceus", "dnabert2"))
    assert causal.nats("dna", [random_dna(512), b"A"]) / math.log(16) == pytest.approx([512, 1])
    for model in (causal, *encoders):
        together = model.embed(SEQUENCES)
        assert together.shape == (4, 7 * 8) and not np.allclose(together[0], together[2])
        np.testing.assert_allclose(together[2], model.embed(SEQUENCES[2:3])[0], atol=1e-6)
    # One base gives one state, with no closing token among those that are pooled.
    assert len(np.unique(encoders[0].embed([b"A"]))) == 8


@pytest.mark.slow
def test_another_interpreter_gives_the_same_answers_and_refusals(folder):
    here, apart = (Published(str(folder / "hyenadna"), True, python) for python in (None, PYTHON))
    with pytest.raises(UnscorableError, match="loses part of the text"):
        apart.nats("text", [b"A cat"])
    assert apart.parameters == here.parameters
    np.testing.assert_allclose(apart.nats("dna", SEQUENCES), here.nats("dna", SEQUENCES), rtol=1e-6)
    np.testing.assert_allclose(apart.embed(SEQUENCES), here.embed(SEQUENCES), atol=1e-6)
    with pytest.raises(BadInputError, match="--trust-remote-code"):
        Published(str(folder / "dnabert2"), False, PYTHON)
