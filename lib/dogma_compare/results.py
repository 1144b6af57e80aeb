"""What a comparison found, and how sure each figure is."""

import math
from typing import Literal

import numpy as np

from dogma.rules import noise
from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.scoring import REPORTED_BLOCKS
from dogma_protocol.contract import RECURSIVE_V2, Metric
from dogma_protocol.messages import MIN_BLOCKS, BlockScores, ChallengeResult
from dogma_protocol.records import Json, Record, Stored

_BITS = "bitsPerByte"
_CONTRACT = RECURSIVE_V2.replace(metrics=[Metric(name=_BITS)], probes=[])


class Figure(Record):
    """With its 95% interval, unless there was too little data for one."""

    value: float
    low: float | None = None
    high: float | None = None


class ModelResult(Record):
    model: str
    role: Literal["trained", "baseline", "checkpoint", "published"]
    parameters: int | None = None
    trained_bytes: int | None = None
    flops: float | None = None
    settings: Json = {}
    # By column: `dna`, `text` or `unseen`.
    bits_per_byte: dict[str, Figure] = {}
    difference: dict[str, Figure] = {}  # Its bits minus the first row's, paired by block.
    by_seed: dict[str, list[float]] = {}
    accuracy: dict[str, Figure] = {}  # Balanced, by task.
    notes: list[str] = []


class Comparison(Stored):
    corpus: str
    digest: str
    flops: float
    seeds: list[int]
    scored_bytes: dict[str, int]
    tasks: list[str]
    rows: list[ModelResult]


def bits_per_byte(nats: Doubles, sizes: Doubles) -> Figure:
    """Of each block's loss, or of each block's difference in loss: the interval that `explain` shows."""
    mean = float(nats.sum() / sizes.sum())
    value = mean / math.log(2)
    found = noise.compare(_CONTRACT, _as_result(nats, sizes), _as_result(mean * sizes, sizes))
    if len(sizes) < MIN_BLOCKS or not isinstance(found, noise.Difference):
        return Figure(value=value)
    below, above = found.interval()
    return Figure(value=value, low=value + below, high=value + above)


def _as_result(nats: Doubles, sizes: Doubles) -> ChallengeResult:
    count = min(len(sizes), REPORTED_BLOCKS)
    places = np.arange(len(sizes)) * count // len(sizes)
    bits, merged = np.bincount(places, nats / math.log(2)), np.bincount(places, sizes)
    return ChallengeResult(
        metrics={_BITS: float(bits.sum() / merged.sum())},
        blocks={_BITS: BlockScores(totals=bits.tolist(), sizes=merged.tolist())},
    )
