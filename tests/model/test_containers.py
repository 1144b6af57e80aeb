import os
import subprocess
import sys

import pytest
from llvmlite.binding import get_host_cpu_features

from dogma_model.hardware import thread_count


@pytest.mark.parametrize(
    ("files", "requested", "threads"),
    [
        ({}, None, 64),
        ({"cpu.max": "max 100000\n"}, None, 64),
        ({"cpu.max": "250000 100000\n"}, None, 3),
        ({"cpu.max": "10000 100000\n"}, None, 1),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, None, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None, 64),
        ({"cpu.max": "250000 100000\n"}, "5", 5),
    ],
)
def test_threads_follow_the_containers_limit_unless_set(tmp_path, monkeypatch, files, requested, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", requested or "")
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert thread_count(tmp_path) == threads


# Permissions do not bind root, so the folder is made to look read-only to the code that asks.
LOAD_FROM_READ_ONLY_CACHE = """
import os
os.access = lambda path, mode, real=os.access: str(path) != os.environ["NUMBA_CACHE_DIR"] and real(path, mode)
from dogma_model.cpu import kernels
print(len(kernels.scan.stats.cache_hits), kernels.scan.stats.cache_path)
"""


@pytest.mark.slow
def test_kernels_warmed_into_an_image_are_loaded_from_a_read_only_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "dogma_model.warm"], env=environment, check=True)
    output = subprocess.check_output(
        [sys.executable, "-c", LOAD_FROM_READ_ONLY_CACHE], env=environment, text=True
    )
    hits, folder = output.split()
    assert hits == "1"
    assert not folder.startswith(str(tmp_path))


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="other CPUs get kernels of their own")
@pytest.mark.parametrize("first", ["dogma_model.cpu.backend", "dogma_corpus.overlap.detectors"])
def test_a_laptop_compiles_for_the_same_cpu_as_an_image_and_no_workload_inherits_that(first):
    script = f"""
import os, {first}
from dogma_model.cpu import kernels
print(kernels.scan.targetctx.codegen().magic_tuple()[1], *os.environ)
"""
    target, *variables = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert target == "x86-64-v3"
    assert "NUMBA_CPU_NAME" not in variables
