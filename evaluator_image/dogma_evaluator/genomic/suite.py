"""Runs the genomic suite, and judges each measurement against its baselines.

A verdict here only feeds the diagnosis. What gates promotion is the contract's budget for each metric.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from dogma_corpus.shards import Shard
from dogma_corpus.suite.stored import LabelledTask
from dogma_evaluator.genomic import frames, likelihood, nonsense, tasks
from dogma_evaluator.genomic.estimates import Estimate
from dogma_evaluator.genomic.likelihood import (
    EXTRAPOLATION,
    RECALLED_BASES,
    record_lengths,
    usual_length,
    windows,
)
from dogma_evaluator.genomic.views import ModelViews
from dogma_evaluator.scoring import BLOCK_BYTES
from dogma_protocol.contract import NONSENSE_AUROC, TASK_ACCURACY, UNSEEN_PERPLEXITY, Contract, Suite
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import FailureClass, Reading

# Samples are capped, so that the suite's cost does not grow with the held-out data.
_WINDOWS, _LONG_WINDOWS, _UNSEEN_WINDOWS = 64, 20, 512
_GENE_WINDOW, _GENE_BASES = 2048, 1 << 18
_FEWEST_WINDOWS = 8
_LENGTH_RATIO = "lengthRatio"

# A difference must be this large to count, however narrow its interval.
_STRAND_SLACK, _LENGTH_SLACK, _CALIBRATION_SLACK = 0.02, 0.01, 0.03
_LEAST_RETENTION, _LEAST_FRAME_EFFECT = 0.002, 0.1

Finding = tuple[Reading, FailureClass]


@dataclass(frozen=True)
class Material:
    """What the suite reads of the held-out tree."""

    test: Sequence[Shard]
    unseen: Sequence[Shard] = ()
    tasks: Sequence[LabelledTask] = ()

    @property
    def dna(self) -> list[Shard]:
        return [shard for shard in self.test if shard.kind == "dna"]

    def require_enough(self, contract: Contract, suite: Suite) -> None:
        gated = {metric.name for metric in contract.metrics}
        for name, key, found in (
            (TASK_ACCURACY, "tasks", self.tasks),
            (UNSEEN_PERPLEXITY, "unseen", self.unseen),
        ):
            if name in gated and not found:
                raise BadInputError(
                    f"The contract {contract.name} needs {name}, but the held-out corpus has no `suite.{key}`. "
                    "Add one to its corpus.yaml, or extend the contract with `metrics` that leave it out."
                )
        bases = sum(len(shard.symbols) for shard in self.dna)
        if bases < (least := max(EXTRAPOLATION * suite.training_length, _FEWEST_WINDOWS * BLOCK_BYTES)):
            raise BadInputError(
                f"The test split has {bases:,} bases of DNA, and the genomic suite needs {least:,}. Hold out more."
            )
        longest, needed = record_lengths(self.dna).max(), EXTRAPOLATION * suite.training_length
        if _LENGTH_RATIO in gated and longest < needed:
            raise BadInputError(
                f"{_LENGTH_RATIO} needs a test record of {needed:,} bases, and the longest has {longest:,}. "
                "Hold out longer records, or extend the contract with a lower `suite.trainingLength` "
                "or with `metrics` that leave it out."
            )


def run_suite(
    views: ModelViews, material: Material, suite: Suite
) -> tuple[list[Reading], dict[str, float | None], Counter[FailureClass]]:
    """The readings, the metrics that they give, and the failures by class."""
    with np.errstate(all="ignore"):  # What is not finite is reported as such, and fails its gate.
        labelled = [_task(views, task) for task in material.tasks]
        findings = [*labelled, *_unseen(views, material.unseen), *_intrinsic(views, material.dna, suite)]
    metrics = {reading.name: reading.value for reading, _ in findings}
    if labelled:
        values = [reading.value for reading, _ in labelled if reading.value is not None]
        metrics[TASK_ACCURACY] = fmean(values) if len(values) == len(labelled) else None
    failures = Counter(failure_class for reading, failure_class in findings if not reading.passed)
    return [reading for reading, _ in findings], metrics, failures


def _task(views: ModelViews, task: LabelledTask) -> Finding:
    found = tasks.accuracy(task, views.embed)
    baselines = {name: tasks.accuracy(task, embed).value for name, embed in tasks.BASELINES.items()}
    passed = found.least > baselines["GC content"] and found.most >= baselines["k-mers"]
    return _reading(f"{TASK_ACCURACY}/{task.name}", found, baselines, passed), "factuality"


def _unseen(views: ModelViews, species: Sequence[Shard]) -> Iterator[Finding]:
    length = min([BLOCK_BYTES, *(usual_length([shard]) for shard in species)])
    if samples := [windows([shard], length, _UNSEEN_WINDOWS // len(species)) for shard in species]:
        sample = [window for own in samples for window in own]
        found = likelihood.perplexity(views.losses, sample)
        logs = [np.log(likelihood.composition_perplexity(own)) for own in samples]
        baseline = float(np.exp(np.average(logs, weights=list(map(len, samples)))))
        baselines = {"base frequencies": baseline}
        yield _reading(UNSEEN_PERPLEXITY, found, baselines, found.most < baseline), "contamination"


def _intrinsic(views: ModelViews, dna: Sequence[Shard], suite: Suite) -> Iterator[Finding]:
    usual, length = usual_length(dna), suite.training_length
    blocks = windows(dna, min(BLOCK_BYTES, usual), _WINDOWS)

    found = likelihood.strand_ratio(views.losses, blocks)
    passed = found.value <= 1 + _STRAND_SLACK
    yield _reading("strandRatio", found, {"strands alike": 1}, passed), "sequence-validity"

    if long := windows(dna, EXTRAPOLATION * length, _LONG_WINDOWS):
        found = likelihood.length_ratio(views.losses, long)
        passed = found.value <= 1 + _LENGTH_SLACK
        yield _reading(_LENGTH_RATIO, found, {"no loss with length": 1}, passed), "long-range-retention"

    found = likelihood.retention_ratio(views.losses, _joined(dna, RECALLED_BASES + length, usual))
    passed = found.most < 1 - _LEAST_RETENTION
    yield _reading("retentionRatio", found, {"no memory": 1}, passed), "long-range-retention"

    found = likelihood.calibration(views.predict, blocks)
    passed = found.value >= 1 - _CALIBRATION_SLACK
    yield _reading("calibration", found, {"perfect": 1}, passed), "calibration"

    found = frames.frame_ratio(views.losses, windows(dna, min(_GENE_WINDOW, usual), _WINDOWS))
    passed = found.most < 1 - _LEAST_FRAME_EFFECT
    yield _reading("frameRatio", found, {"motifs alone": 1}, passed), "contamination"

    sample = windows(dna, min(_GENE_WINDOW, usual), _GENE_BASES // min(_GENE_WINDOW, usual))
    if trial := nonsense.draw(list(nonsense.open_frames(sample))):
        found, markov = (nonsense.auroc(read, trial) for read in (views.forks, nonsense.by_markov(sample)))
        baselines = {"chance": 0.5, "Markov": markov.value}
        passed = found.least > max(baselines.values())
        yield _reading(NONSENSE_AUROC, found, baselines, passed), "contamination"


def _joined(dna: Sequence[Shard], length: int, usual: int) -> list[bytes]:
    """Windows that are made of several short records if need be. A gap is unrelated to what it parts anyway."""
    piece = min(length, usual)
    bases = b"".join(windows(dna, piece, _WINDOWS * length // piece))
    return [bases[start : start + length] for start in range(0, len(bases) - length + 1, length)]


def _reading(name: str, found: Estimate, baselines: Mapping[str, float], passed: bool) -> Reading:
    return Reading(name=name, **found._asdict(), baselines=dict(baselines), passed=passed)
