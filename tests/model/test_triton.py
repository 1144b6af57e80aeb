"""Triton picks its interpreter or its compiler at import, so each test here has a process of its own."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.model.support import needs_cuda

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is for Linux only")

# Scans, norms and taps: forward and backward in bf16, and forward in two more precisions. Then `carry` and `expand`.
KERNELS = {"sm_80": (8 + 5 + 2) + 2 * (4 + 2 + 1) + 1}
KERNELS["sm_90"] = KERNELS["sm_80"] + 3
INTERPRETER = {"TRITON_INTERPRET": "1", "CUDA_VISIBLE_DEVICES": ""}

# Permissions do not bind root, so the folder is made to look read-only to the code that asks.
LOAD_FROM_READ_ONLY_CACHE = """
import os
os.access = lambda path, mode, real=os.access: str(path) != os.environ["NUMBA_CACHE_DIR"] and real(path, mode)
import triton
from dogma_model.cuda import warm
triton.knobs.compilation.listener = lambda cache_hit, **_: print(cache_hit)
warm.compile_kernels(widths=(96, 320, 768, 1312), length=2047)
print(triton.knobs.cache.dir)
"""


def python(*arguments, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TRITON_")}
    done = subprocess.run(
        [sys.executable, *arguments], env=inherited | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "environment",
    [
        pytest.param(INTERPRETER, id="interpreter", marks=pytest.mark.slow),
        pytest.param({}, id="gpu", marks=[pytest.mark.gpu, needs_cuda]),
    ],
)
def test_the_kernels_agree_with_the_reference(environment):
    cases = Path(__file__).with_name("kernel_cases.py")
    assert " passed" in python("-m", "pytest", "-q", str(cases), **environment)


@pytest.mark.slow
def test_the_kernels_compile_for_sm_80_and_sm_90_and_a_read_only_cache_serves_any_size(tmp_path):
    python("-m", "dogma_model.cuda.warm", NUMBA_CACHE_DIR=str(tmp_path))
    for target, count in KERNELS.items():
        built = [ptx for ptx in tmp_path.glob("*/*.ptx") if f".target {target}" in ptx.read_text()]
        assert len(built) == count
        assert all(ptx.with_suffix(".cubin").stat().st_size for ptx in built)
    *hits, folder = python("-c", LOAD_FROM_READ_ONLY_CACHE, NUMBA_CACHE_DIR=str(tmp_path)).split()
    assert hits == ["True"] * sum(KERNELS.values())
    assert not folder.startswith(str(tmp_path))
