"""Training with the default batch, as a user starts it: `dogma run` on the quick start's data."""

import tempfile
from pathlib import Path

import yaml

from benchmarks.models import peers, throughput
from benchmarks.models.results import Result
from benchmarks.orchestration.common import time_dogma
from dogma_model import families
from dogma_protocol.builtin import Architecture, Budget
from dogma_protocol.jobs import Manifest

ARCHITECTURE, BUDGET = Architecture(family=peers.FAMILY, width=160, layers=3), Budget()
STEP_BYTES = BUDGET.batch_size * BUDGET.sequence_length
_SHORT_ROUND = 64  # Steps. They outlast the imports of the evaluator, which `dogma run` begins meanwhile.


def measure() -> Result:
    """`rate` is the slope between two rounds, which start alike. The product rate is the better of before and after."""
    steps, before = -(-BUDGET.bytes // STEP_BYTES), throughput.matrix_rate()
    short, whole = _training_seconds(_SHORT_ROUND), _training_seconds(steps)
    flops = families.unallocated(ARCHITECTURE).training_flops_per_byte(BUDGET.sequence_length)
    return {
        "rate": (steps - _SHORT_ROUND) * STEP_BYTES / (whole - short),
        "with start": steps * STEP_BYTES / whole,
        "flops": flops,
        "machine": max(before, throughput.matrix_rate()),
    }


def _training_seconds(steps: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_dogma(folder, "init", ".")
        time_dogma(folder, "data", "build", "corpus.yaml")
        pointer, cycle = yaml.safe_load_all((folder / "loop.yaml").read_text())
        budget = {"bytes": steps * STEP_BYTES}
        cycle["spec"] |= {"architecture": ARCHITECTURE.to_json(), "budget": budget, "rounds": 1}
        (folder / "loop.yaml").write_text(yaml.safe_dump_all([pointer, cycle]))
        time_dogma(folder, "run", "loop.yaml")
        paths = folder.glob(".dogma/jobs/*/*/manifest.json")
        manifests = [Manifest.from_bytes(path.read_bytes(), str(path)) for path in paths]
    [seconds] = [manifest.seconds for manifest in manifests if manifest.checkpoint]
    return seconds
