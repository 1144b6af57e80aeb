"""LivePointer: the live model, and the gate that guards it."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dogma.api.common import CorpusReference, Name, Seed, Status, cel, require_distinct
from dogma.api.delivery import Target, TargetStatus
from dogma.api.notify import Receiver
from dogma.api.rounds import Round
from dogma.api.watch import Watch, WatchStatus
from dogma.api.workload import Workload
from dogma_protocol.contract import BUILT_IN_CONTRACTS, RECURSIVE_V2, Detector, Label, Metric, Probe, Suite
from dogma_protocol.documents import FieldError, suggest
from dogma_protocol.records import Digest, Record

Approval = Literal["Automatic", "Manual"]
CARRIED_OUT = "CarriedOut"
MAX_REASON = 1024
_RULES = (
    "minRealShare",
    "forbidAttention",
    "overlapDetector",
    "seeds",
    "probes",
    "metrics",
    "kindRegressionBudget",
    "sourceRegressionBudget",
    "contextLength",
    "minImprovement",
    "confidence",
    "margin",
    "suite",
    "limits",
)
_BUILT_IN = str(list(BUILT_IN_CONTRACTS))


# A metric's name tells its direction only if its last word is one of these, and it is not negated.
_LOWER_IS_BETTER = re.compile(
    r"(?i)(?!.*(neg|minus|inv|1-))"
    r"(.*(perplexity|loss|error[-_ .]?(rate)?|latency|entropy)|(.*[-_ ./])?(wer|cer|r?mse|mae|mape|nll|bp[bc]|ppl))"
)


class MetricSpec(Metric):
    """A number that the evaluator reports, and that J and the metrics gate read."""

    better: Literal["lower", "higher"] | None = Field(  # type: ignore[assignment]
        None,
        description="Which direction is an improvement. Optional only for a loss, an error or a perplexity.",
    )


class ContractSpec(Record):
    """The rules of promotion: a built-in contract by name, or your own under another name."""

    model_config = cel(
        (
            f"!(self.name in {_BUILT_IN}) || !({' || '.join(f'has(self.{r})' for r in ('extends', *_RULES))})",
            "a built-in contract cannot be altered: give it another name, and say which one it extends",
        ),
        (
            f"self.name in {_BUILT_IN} || (has(self.extends) && self.extends in {_BUILT_IN})",
            f"use a built-in contract ({', '.join(BUILT_IN_CONTRACTS)}), or name one in extends",
        ),
        (
            "!has(self.seeds) || self.seeds.all(a, self.seeds.exists_one(b, a == b))",
            "seeds must be distinct",
        ),
    )

    name: Label = Field(RECURSIVE_V2.name, description="What results are reported under.")
    extends: Label | None = Field(None, description="The built-in contract that supplies the rules left out.")
    min_real_share: float | None = Field(None, ge=0, le=1, description="The least real share; 0 for none.")
    forbid_attention: bool | None = Field(None, description="Whether attention fails the architecture gate.")
    overlap_detector: Literal[Detector, "none"] | None = Field(None, description="What finds overlap.")
    seeds: list[Seed] | None = Field(None, min_length=2, max_length=16, description="Distinct probe seeds.")
    probes: list[Probe] | None = Field(None, max_length=32, description="Replaces the probes; may be empty.")
    metrics: list[MetricSpec] | None = Field(
        None, min_length=1, max_length=32, description="Replaces the metrics."
    )
    kind_regression_budget: float | None = Field(
        None, ge=0, description="How much worse a metric may get on one kind of source, as a share."
    )
    source_regression_budget: float | None = Field(
        None, ge=0, description="The same for one source. Default: as for a kind, and 0.02 in dogma-dna-v1."
    )
    context_length: int | None = Field(
        None,
        ge=16,
        le=131_072,
        description="How many held-out bytes the built-in evaluator has a model read at once; longer memory "
        "earns nothing in J. Hold out records that long. Default: 512.",
    )
    min_improvement: float | None = Field(None, ge=0, description="How far J must fall, at least.")
    confidence: float | None = Field(
        None,
        ge=0,
        le=0.999,
        description="How sure a gain must be, over all looks at one test split. Default: 0.95, where the evaluator "
        "measures noise. Given, it must measure it. 0 is the plain rule: any lower J will do.",
    )
    margin: float | None = Field(
        None,
        gt=0,
        description="A model trained on fresher data wins if its J is surely no more than this worse. Fresher "
        "is a corpus that the live model never saw, other than an earlier version of its own.",
    )
    suite: Suite | None = Field(None, description="Runs the genomic suite, as dogma-genomic-v1 does.")
    limits: dict[str, Annotated[float, Field(ge=0)]] | None = Field(
        None, max_length=16, description="Ceilings on the evaluator's `resources`, such as peakMemoryBytes."
    )

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        altered = [key for key in self.to_json() if key != "name"]
        if self.name in BUILT_IN_CONTRACTS and altered:
            raise FieldError(
                (altered[-1],),
                f"{self.name} is built in and cannot be altered. "
                f"Give your rules another `name`, with `extends: {self.name}`.",
            )
        if self.extends is not None and self.extends not in BUILT_IN_CONTRACTS:
            remedy = suggest(self.extends, list(BUILT_IN_CONTRACTS))
            raise FieldError(("extends",), f"{self.extends} is not a built-in contract. {remedy}")
        if self.extends is None and self.name not in BUILT_IN_CONTRACTS:
            remedy = suggest(self.name, list(BUILT_IN_CONTRACTS))
            raise FieldError(
                ("name",),
                f"{self.name} is not a built-in contract. {remedy} "
                f"For rules of your own, add `extends: {RECURSIVE_V2.name}`.",
            )
        require_distinct(("seeds",), self.seeds or [])
        require_distinct(("probes",), (probe.name for probe in self.probes or []))
        require_distinct(("metrics",), (metric.name for metric in self.metrics or []))
        if self.metrics and not any(metric.weight for metric in self.metrics):
            raise FieldError(("metrics",), "J could never improve. Give one metric a weight above 0.")
        base = {m.name for m in BUILT_IN_CONTRACTS[self.extends or self.name].metrics if m.better == "lower"}
        for position, metric in enumerate(self.metrics or []):
            if not (metric.better or metric.name in base or _LOWER_IS_BETTER.fullmatch(metric.name)):
                raise FieldError(
                    ("metrics", position),
                    f"does not say which way {metric.name} improves. Add `better: higher` or `better: lower`.",
                )
            for low, high, names in (
                (metric.min, metric.max, ("min", "max")),
                (metric.at_least, metric.at_most, ("atLeast", "atMost")),
            ):
                if low is not None and high is not None and low > high:
                    raise FieldError(("metrics", position, names[0]), f"is above {names[1]}. Swap them.")
        return self


_REQUEST_RULES = (
    "approve needs a candidate or a checkpoint, and not both",
    "a rollback or a release names exactly one of revision, candidate and checkpoint",
)


class Request(Record):
    """Something that the pointer's owner asks for. It acts once, however often it is applied."""

    # Strict, so that a patch cannot inherit a model from the request that it replaces.
    model_config = cel(
        ("self.action != 'approve' || has(self.candidate) != has(self.checkpoint)", _REQUEST_RULES[0]),
        (
            "self.action == 'approve' || "
            "[has(self.revision), has(self.candidate), has(self.checkpoint)].exists_one(given, given)",
            _REQUEST_RULES[1],
        ),
    )

    action: Literal["rollback", "release", "approve"] = Field(description="What to do.")
    revision: int | None = Field(None, ge=0, description="Acts only at this `status.revision`.")
    candidate: Name | None = Field(
        None, description="The model that is to be live: the one to approve, to go back to, or to unpin."
    )
    checkpoint: Digest | None = Field(None, description="That model's digest, in place of `candidate`.")
    id: str | None = Field(None, max_length=128, description="Any text. Change it to ask the same again.")
    by: str | None = Field(
        None, max_length=512, description="Who asks. An API server refuses any name but the writer's own."
    )
    reason: str | None = Field(None, max_length=MAX_REASON, description="Why, for the ledger.")

    @model_validator(mode="after")
    def _says_what_it_is_meant_for(self) -> Self:
        is_approval = self.action == "approve"
        given = [self.candidate, self.checkpoint, None if is_approval else self.revision]
        if given.count(None) != len(given) - 1:
            raise FieldError(("candidate",), f"{_REQUEST_RULES[not is_approval]}.")
        return self

    @property
    def model(self) -> str | None:
        return self.candidate or self.checkpoint

    def identity(self) -> str:
        """A reason that is reworded asks for nothing new."""
        return Record.identity(self.replace(by=None, reason=None))


class Answer(Record):
    """What became of a request."""

    request: Request = Field(description="What was asked.")
    reason: str = Field(description="CarriedOut, or in a word why it was refused.")
    message: str = Field(description="What happened, and what to do about it.")

    @property
    def is_refusal(self) -> bool:
        return self.reason != CARRIED_OUT


class Retention(Record):
    """Which checkpoints to keep, beside those that are live, previous, held, elite, in flight or parents.

    Those that a `from` or `parent` names stay too, as does any that a target may still serve.
    """

    keep: int = Field(10, ge=0, description="How many of the newest other checkpoints stay.")
    keep_ever_live: bool = Field(True, description="Whether every model that was ever live stays.")


class PointerSpec(Record):
    """What a model must pass to go live, and what follows when it does."""

    held_out: CorpusReference = Field(description="The corpus whose validation and test splits judge.")
    contract: ContractSpec = Field(ContractSpec(), description="The rules of promotion.")
    evaluator: Workload = Field(Workload(), description="What challenges a model. Default: the built-in one.")
    approval: Approval = Field("Automatic", description="Whether a green candidate waits to be approved.")
    retention: Retention | None = Field(None, description="Deletes old checkpoints. Default: keep them all.")
    request: Request | None = Field(None, description="A rollback, a release or an approval.")
    deliver: list[Target] = Field([], max_length=16, description="Where the live model goes.")
    watch: Watch | None = Field(None, description="What must hold after a promotion. Cluster only.")
    notify: list[Receiver] = Field([], max_length=16, description="Who is told. Cluster only.")

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        require_distinct(("deliver",), (target.name for target in self.deliver))
        require_distinct(("notify",), (receiver.name for receiver in self.notify))
        return self


class Model(Record):
    """A judged checkpoint."""

    candidate: str = Field(description="The Candidate that produced it.")
    checkpoint: str = Field(description="Its digest.")
    uri: str = Field(description="The folder in the store that holds its files.")
    objective: float | None = Field(None, description="J under today's policy; absent until it is scored.")


class Elite(Model):
    """The best model of one cell of the archive."""

    features: list[str] = Field([], description="Its architecture's features.")
    probes_passed: list[str] = Field([], description="The probes that it passed under every seed.")


class PolicyStatus(Record):
    """The contract, the held-out data and the evaluator, which together give J its meaning."""

    digest: str = Field(description="Changes whenever one of the three does.")
    contract: str = Field(description="The contract's name.")
    contract_digest: str = Field(description="The digest of its rules.")
    held_out: str = Field(description="The corpus that judges.")
    evaluator_image: str | None = Field(None, description="The evaluator's image, as it ran.")


class Move(Record):
    """One revision of the pointer."""

    revision: int = Field(description="Its number.")
    action: str = Field(description="What made it: promote, approve, import, rollback, release or policy.")
    candidate: str | None = Field(None, description="What was live from then on.")
    checkpoint: str | None = Field(None, description="That model's digest.")
    time: str = Field(description="When.")
    why: str = Field(description="Why.")
    by: str | None = Field(None, description="Who asked for it.")
    vouched: bool | None = Field(None, description="Whether an API server vouched for that name.")


class PointerStatus(Status):
    """A bounded projection of the ledger. The operator rebuilds it if it is lost or altered."""

    live: Model | None = Field(None, description="What consumers should serve.")
    previous: Model | None = Field(None, description="What a rollback restores.")
    revision: int = Field(0, description="Rises with each promotion and request; requests name it.")
    pinned: bool = Field(False, description="Whether a rollback holds the live model until a release.")
    held: list[Model] = Field([], description="Green candidates that await approval or release.")
    held_names: str | None = Field(None, description="Their names, for `kubectl get`.")
    answer: Answer | None = Field(None, description="What became of the last request in the spec.")
    deliveries: list[TargetStatus] = Field([], description="How far each target has followed.")
    watch: WatchStatus | None = Field(None, description="The watch on the latest promotion.")
    archive: list[Elite] = Field([], description="The elites, best first.")
    recent: list[Round] = Field([], description="The latest verdicts, oldest first.")
    in_flight: list[Round] = Field([], description="The oldest rounds that have no verdict yet.")
    policy: PolicyStatus | None = Field(None, description="What judges today.")
    history: list[Move] = Field([], description="On a cluster: the latest revisions, oldest first.")
    store: str = Field("", description="Where the ledger is.")
    ledger_entries: int = Field(0, description="How many entries of the ledger this reflects.")
