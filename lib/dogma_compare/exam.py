"""The held-out blocks and tasks that every row of a comparison is put through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dogma_compare import blocks
from dogma_compare.results import Figure, ModelResult, bits_per_byte
from dogma_corpus.shards import open_shards
from dogma_corpus.suite import stored
from dogma_evaluator.genomic import tasks
from dogma_evaluator.genomic.estimates import Doubles, Estimate
from dogma_protocol.corpora import Kind
from dogma_protocol.errors import BadInputError

Nats = Callable[[Kind, Sequence[bytes]], Doubles]  # The loss of each block.


class UnscorableError(Exception):
    """This measurement would be wrong for this model. Others may still be made."""


@dataclass
class Answers:
    """One model's."""

    nats: dict[str, Doubles] = field(default_factory=dict)
    accuracy: dict[str, Estimate] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)  # Why a column is empty.


class Exam:
    def __init__(self, held_out: Path, most_bytes: int) -> None:
        self.validation, test = (
            blocks.sample(open_shards(held_out / split), most_bytes) for split in ("validation", "test")
        )
        if not (self.validation and test):
            raise BadInputError(
                "The corpus needs DNA or text in both its validation and its test split. "
                "Add a source with `split: validation` or `split: test`."
            )
        self.columns: dict[str, tuple[Kind, list[bytes]]] = {kind: (kind, test[kind]) for kind in test}
        if unseen := blocks.sample(stored.open_unseen(held_out), most_bytes).get("dna"):
            self.columns["unseen"] = ("dna", unseen)
        self.sizes = {
            name: np.array(list(map(len, each)), np.float64) for name, (_, each) in self.columns.items()
        }
        self.tasks = stored.read_tasks(held_out)

    def validation_nats(self, nats: Nats) -> float:
        return sum(float(nats(kind, each).sum()) for kind, each in self.validation.items())

    def put(self, nats: Nats | None, embed: tasks.Embed | None) -> Answers:
        answers = Answers()
        if nats:
            for name, (kind, each) in self.columns.items():
                try:
                    answers.nats[name] = _finite(nats(kind, each))
                except UnscorableError as error:
                    answers.gaps[name] = str(error)
        if embed:
            for task in self.tasks:
                try:
                    found = tasks.accuracy(task, embed)
                    _finite(np.array(found.value))
                    answers.accuracy[task.name] = found
                except UnscorableError as error:
                    answers.gaps[task.name] = str(error)
        return answers

    def mark(self, row: ModelResult, runs: Sequence[Answers], first: Sequence[Answers]) -> ModelResult:
        """Fills in `row` from the mean over its seeds, and pairs it with the `first` row."""
        ours, theirs = _mean_nats(runs), {} if runs is first else _mean_nats(first)
        gaps = {name: why for run in runs for name, why in run.gaps.items()}
        accuracy = {
            name: np.mean([run.accuracy[name] for run in runs], 0)
            for name in runs[0].accuracy
            if name not in gaps
        }
        return row.replace(
            bits_per_byte={name: bits_per_byte(nats, self.sizes[name]) for name, nats in ours.items()},
            difference={
                name: bits_per_byte(nats - theirs[name], self.sizes[name])
                for name, nats in ours.items()
                if name in theirs
            },
            by_seed={
                name: [float(run.nats[name].sum() / self.sizes[name].sum() / np.log(2)) for run in runs]
                for name in ours
                if len(runs) > 1
            },
            accuracy={name: _figure(*found) for name, found in accuracy.items()},
            notes=row.notes
            + [
                f"No figure for {', '.join(name for name in gaps if gaps[name] == why)}: {why}."
                for why in dict.fromkeys(gaps.values())
            ],
        )


def _mean_nats(runs: Sequence[Answers]) -> dict[str, Doubles]:
    shared = [name for name in runs[0].nats if all(name in run.nats for run in runs)]
    return {name: np.mean([run.nats[name] for run in runs], 0) for name in shared}


def _figure(value: float, low: float, high: float) -> Figure:
    return Figure(value=value, low=low, high=high) if np.isfinite(low) else Figure(value=value)


def _finite(values: Doubles) -> Doubles:
    if not np.isfinite(values).all():
        raise UnscorableError("its outputs are not finite")
    return values
