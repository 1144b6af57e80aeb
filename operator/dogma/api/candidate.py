"""Candidate: one model, from its proposal to its verdict."""

from pydantic import Field

from dogma.api.common import Name, Phase, Status, cel
from dogma.api.recipe import Recipe
from dogma.api.rounds import Gate, Interval, Mutation, Trial
from dogma_protocol.records import Digest, Record


class Digests(Record):
    """The method's h, d and a."""

    hyperparameters: Digest = Field(description="The digest of the hyperparameters.")
    data: Digest | None = Field(None, description="The digest of the corpus.")
    architecture: Digest = Field(description="The digest of the architecture.")


class CandidateSpec(Recipe):
    """One training run. Immutable. Architecture, hyperparameters and budget default to its parent's."""

    model_config = cel(("self == oldSelf", "a Candidate's spec is immutable: create another Candidate"))

    parent: Name | None = Field(
        None, description="The Candidate that it starts from. Default: initialization."
    )
    cycle: Name | None = Field(None, description="The Cycle that proposed it. Set by the operator.")
    round: int | None = Field(None, description="Its number within that Cycle. Set by the operator.")
    mutation: Mutation | None = Field(
        None, description="Set by the operator; one written here is not trusted."
    )
    digests: Digests | None = Field(None, description="Its inputs, by digest. Set by the operator.")


class ProbeOutput(Record):
    """What the model said to one probe under one seed."""

    name: str = Field(description="The probe.")
    seed: int = Field(description="The seed.")
    passed: bool = Field(description="The evaluator's finding.")
    prompt: str | None = Field(None, description="What the model was asked.")
    output: str = Field("", description="The model's output. On a cluster, its beginning.")
    reason: str = Field("", description="Why it failed, if the evaluator says.")


class SuiteReading(Record):
    """One measurement of the genomic suite."""

    name: str = Field(description="The measurement.")
    value: float | None = Field(None, description="Its value; absent if it was not finite.")
    low: float | None = Field(None, description="The lower end of its 95% interval.")
    high: float | None = Field(None, description="The upper end.")
    baselines: dict[str, float] = Field({}, description="What simpler models score.")
    passed: bool = Field(
        description="Whether it holds up against them. This feeds the diagnosis, not a gate."
    )


class CandidateStatus(Status):
    """A bounded projection of the ledger."""

    phase: Phase = Field("Pending", description="Where it stands. Rejected is a normal result.")
    reason: str = Field("", description="Why, in a word.")
    message: str = Field("", description="Why; after a failure, with the end of the workload's log.")
    mutation: str | None = Field(None, description="How it differs from its parent, as the ledger has it.")
    why: str | None = Field(None, description="Why it was proposed.")
    trials: list[Trial] = Field([], description="The trials that chose its mutation, in order.")
    progress: str | None = Field(None, description="While it runs: how far it is, and its loss.")
    checkpoint: str | None = Field(None, description="The digest of what was judged.")
    objective: float | None = Field(None, description="Its J, under `policy`.")
    metrics: dict[str, float] = Field({}, description="The contract's metrics, as measured.")
    gates: list[Gate] = Field([], description="The eight gates.")
    gates_at_promotion: list[Gate] | None = Field(
        None, description="If it has been scored under a later policy since: the gates that promoted it."
    )
    proof: str | None = Field(None, description="Once promoted: whether its gain was beyond the noise.")
    interval: Interval | None = Field(None, description="Its difference from the live model of the time.")
    effect: Interval | None = Field(None, description="Its difference from its unmutated control sibling.")
    retired: bool | None = Field(None, description="Whether its checkpoint has been deleted.")
    probes: list[ProbeOutput] = Field(
        [], description="The probes' outputs, failing ones first. On a cluster, only a few."
    )
    suite: list[SuiteReading] = Field([], description="The suite's measurements, beside their baselines.")
    diagnosis: dict[str, int] = Field({}, description="Its failures, counted by class.")
    flops: float | None = Field(None, description="Cumulative training compute, if its trainers report it.")
    evidence: str | None = Field(None, description="The digest of the evaluator's result.")
    policy: str | None = Field(
        None, description="The digest of the policy that judged it or, once promoted, last scored it."
    )
    job: str | None = Field(None, description="The Job that it waits for, or that failed.")
    ledger_entry: int | None = Field(None, description="The entry of the ledger that this reflects.")
