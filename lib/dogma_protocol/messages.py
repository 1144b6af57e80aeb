"""`request.json`, `result.json` and `progress.json`: all that a workload and the engine say to each other."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

from dogma_protocol.contract import Contract, Detector, Label
from dogma_protocol.records import Json, Record, Stored

Provenance = Literal["real", "synthetic"]
FailureClass = Literal[
    "sequence-validity",
    "language-readability",
    "factuality",
    "calibration",
    "long-range-retention",
    "contamination",
    "resource-cost",
]
MIN_BLOCKS = 20  # With fewer, a percentile interval is too narrow to mean what it says.
MAX_BLOCKS = 4096
_LARGEST_MEASUREMENT = 1e100


def _measured_or_none(value: Any) -> float | None:
    """NaN, infinity and non-numbers are a finding for the gates, not a reason to lose the result."""
    usable = type(value) in (int, float) and abs(value) <= _LARGEST_MEASUREMENT and not math.isnan(value)
    return float(value) if usable else None


def _up_to(most: int) -> Any:
    """An optional list. It stops at its first fault, since a million of them would fill the memory."""
    return Field([], max_length=most, fail_fast=True)


def _score_or_none(value: Any) -> float | None:
    """A right or a wrong answer counts as 1 or 0."""
    return float(value) if isinstance(value, bool) else _measured_or_none(value)


def _is_empty(value: Any) -> bool:
    """Such a field is not written, so that a result without it keeps its bytes."""
    return not value


def _unless_its_own(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A workload may use a common word for something else, as it may any key that nothing reads."""
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


Measurement = Annotated[float | None, BeforeValidator(_measured_or_none)]
Score = Annotated[float | None, BeforeValidator(_score_or_none, json_schema_input_type=float | bool | None)]


class Report(Record):
    """Written by a workload. Unknown keys are its own business, but `"false"` is no boolean."""

    model_config = ConfigDict(extra="ignore", strict=True)


class Source(Record):
    name: str
    provenance: Provenance
    weight: float


class TrainRequest(Stored):
    candidate: str
    round: int
    seed: int
    architecture: Json
    hyperparameters: Json
    budget: Json
    sources: list[Source]


class CurvePoint(Report):
    done: float = Field(ge=0, description="How much this round had trained on, in the trainer's own unit.")
    loss: Measurement = Field(None, description="The mean training loss since the point before.")


class TrainResult(Report):
    """A field that is left out fails the gate that needs it."""

    hyperparameters: Json | None = None
    drawn: dict[str, Measurement] | None = Field(None, max_length=10_000)
    code_revision: str | None = Field(None, max_length=256)
    flops: Measurement = None
    curve: list[CurvePoint] = Field([], max_length=10_000, fail_fast=True, exclude_if=_is_empty)

    _lenient = field_validator("curve", mode="wrap")(_unless_its_own)


class ChallengeRequest(Stored):
    candidate: str
    architecture: Json
    contract: Contract


class ProbeResult(Report):
    name: Label
    seed: int = Field(ge=-(2**63), lt=2**63)
    passed: bool
    output: str | None = None
    reason: str | None = None


class ArchitectureAudit(Report):
    attention: bool | None = None
    features: list[Label] = _up_to(32)
    findings: list[str] = _up_to(10_000)


class RegressionCase(Report):
    name: str = Field(max_length=1024)
    passed: bool
    critical: bool = False


class FailureCount(Report):
    failure_class: FailureClass = Field(alias="class")
    count: int = Field(ge=0, le=10**12)


class BlockScores(Report):
    """One metric on each held-out block, in an order that is the same for every model.

    The metric is sum(totals) / sum(sizes); one whose name ends in Perplexity is e to that power.
    """

    totals: list[Measurement] = Field(max_length=MAX_BLOCKS)
    sizes: list[Measurement] = Field(max_length=MAX_BLOCKS)
    strata: list[Annotated[int, Field(ge=1, le=MAX_BLOCKS)]] = Field(
        [],
        max_length=MAX_BLOCKS,
        exclude_if=_is_empty,
        description="How many blocks in a row come from each source. A difference between sources is no noise.",
    )


class Reading(Report):
    """A measurement to be shown beside its baselines. Gates read `metrics` alone."""

    name: Label
    value: Measurement = None
    low: Measurement = Field(None, description="The lower end of its 95% interval.")
    high: Measurement = Field(None, description="The upper end.")
    baselines: dict[Label, Measurement] = Field(
        {}, max_length=4, fail_fast=True, description="What simpler models score."
    )
    passed: bool


class ChallengeResult(Report):
    """A field that is left out fails the gate that needs it.

    `metrics` may also hold `<metric>.dna` and `<metric>.text`: the same metric on one kind of source.
    """

    metrics: dict[str, Measurement] = Field({}, max_length=10_000)
    probes: list[ProbeResult] = _up_to(10_000)
    architecture: ArchitectureAudit | None = None
    regressions: list[RegressionCase] = _up_to(100_000)
    resources: dict[str, Measurement] = Field({}, max_length=10_000)
    failures: list[FailureCount] = _up_to(10_000)
    blocks: dict[str, BlockScores] = Field({}, max_length=32, fail_fast=True)
    scores: dict[str, list[Score]] = Field(
        {},
        max_length=32,
        fail_fast=True,
        exclude_if=_is_empty,
        description="By metric, each example's score, in the same order for every model. Their mean is the metric.",
    )
    baselines: dict[str, Measurement] = Field(
        {},
        max_length=10_000,
        exclude_if=_is_empty,
        description="By metric, what a predictor scores that has seen no training data.",
    )
    suite: list[Reading] = _up_to(32)

    _lenient = field_validator("scores", "baselines", mode="wrap")(_unless_its_own)


class AuditRequest(Stored):
    detector: Detector
    version: int
    prompts: dict[str, str]


class Overlap(Report):
    """Positions are zero-based and half-open, within the records as they were read."""

    eval_id: str
    train_id: str
    eval_start: int
    eval_end: int
    train_start: int
    train_end: int
    identity_share: float = Field(alias="identity")
    strand: Literal["+", "-"] = "+"


class AuditResult(Report):
    """`count` is every finding; `overlaps` may hold just the first few."""

    detector: Detector
    version: int
    thresholds: dict[str, float]
    count: int = Field(ge=0)
    overlaps: list[Overlap]
    whole_files: int = Field(0, ge=0, description="Held-out files that were opaque, so compared only whole.")
    whole_training_files: int = Field(0, ge=0, description="Training files of which the same is true.")


class DeliverRequest(Stored):
    target: str = Field(description="The target's name in `spec.deliver`.")
    kind: str = Field(description="mlflow, oci, git or workload.")
    settings: Json = Field(description="What the target says under `mlflow`, `oci`, `git` or `settings`.")
    namespace: str
    pointer: str
    revision: int = Field(description="The pointer's revision that made this model live. It only ever rises.")
    candidate: str
    checkpoint: str = Field(description="The digest of the files in `checkpoint/`.")
    uri: str = Field(description="The folder in the store that holds them.")
    statement: Json = Field(description="The evidence, as the in-toto statement that `dogma attest` signs.")
    attestation: Json | None = Field(None, description="That statement signed, if a key is configured.")


class DeliverResult(Report):
    reference: str = Field("", max_length=1024, description="Where the model now is. Status shows it.")


class Progress(Report):
    """Optional, replaced by rename as often as the workload likes."""

    done: float = Field(ge=0)
    total: float = Field(gt=0)
    loss: Measurement = None
