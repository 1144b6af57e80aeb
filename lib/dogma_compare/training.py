"""Trains one architecture for a number of FLOPs, with the built-in trainer, through the job protocol."""

import gc
import io
import tempfile
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import torch

from dogma_model import checkpoint
from dogma_model.base import SequenceModel
from dogma_model.families import FAMILIES
from dogma_protocol import jobs
from dogma_protocol.builtin import Architecture, Budget, Hyperparameters
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Source, TrainRequest, TrainResult
from dogma_protocol.workload import Folders
from dogma_trainer.team import Team
from dogma_trainer.training import train

_FEWEST_STEPS = 10  # Budgets are rounded to whole steps, so with these they match to within 5%.


@dataclass(frozen=True)
class Trained:
    model: SequenceModel
    bytes: int
    flops: float  # As the trainer reported them.


@dataclass(frozen=True)
class _Watched(Folders):
    on_progress: Callable[[float], None]

    def report_progress(self, done: float, total: float, loss: float | None = None) -> None:
        self.on_progress(done / total)


def matched(architecture: Architecture, batches: Budget, flops: float) -> Budget:
    """`batches`, with the whole number of steps that comes nearest to `flops`."""
    with torch.device("meta"):
        model = FAMILIES[architecture.family](architecture)
    step_bytes = batches.batch_size * batches.sequence_length
    step_flops = model.training_flops_per_byte(batches.sequence_length) * step_bytes
    if flops < _FEWEST_STEPS * step_flops:
        raise BadInputError(
            f"{flops:g} FLOPs are fewer than {_FEWEST_STEPS} steps of {architecture.family}, too few to match "
            f"budgets. Raise --flops above {_FEWEST_STEPS * step_flops:.3g}, or make the model smaller."
        )
    return batches.replace(bytes=round(flops / step_flops) * step_bytes)


class Trainer:
    """`inputs` holds the train split as `data/`."""

    def __init__(self, inputs: Path, sources: Sequence[Source]) -> None:
        self._inputs, self._sources = inputs, list(sources)

    def train(
        self,
        architecture: Architecture,
        hyperparameters: Hyperparameters,
        budget: Budget,
        seed: int,
        on_progress: Callable[[float], None],
    ) -> Trained:
        request = TrainRequest(
            candidate=architecture.family,
            round=1,
            seed=seed,
            architecture=architecture.to_json(),
            hyperparameters=hyperparameters.to_json(),
            budget=budget.to_json(),
            sources=self._sources,
        )
        (self._inputs / "request.json").write_bytes(request.to_bytes())
        with tempfile.TemporaryDirectory() as scratch:
            outputs = Path(scratch)
            with redirect_stdout(io.StringIO()):  # Standard output is for the table.
                train(_Watched(self._inputs, outputs, on_progress), Team.alone())
            gc.collect()  # A run refers to itself, and holds much of a GPU's memory.
            result = jobs.parse_report((outputs / "result.json").read_bytes(), TrainResult, "result.json")
            return Trained(checkpoint.load(outputs / "checkpoint"), budget.bytes, result.flops or 0)
