"""The rules of promotion, resolved: what gates read and what evaluators are told."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from dogma_protocol.records import Record

Label = Annotated[str, StringConstraints(min_length=1, max_length=128)]
Detector = Literal["homology", "exact"]

OF_SOURCE = ".source."  # Between a metric's name and a source's: that metric on that source alone.

# Raise a version whenever its detector's findings can change: audits are then run again.
DETECTOR_VERSIONS: dict[Detector, int] = {"homology": 2, "exact": 2}


class Probe(Record):
    """A check of generated output that must pass under every seed."""

    name: Label = Field(description="The name under which the evaluator reports this probe.")
    penalty: float = Field(1.5, ge=0, le=1e12, description="Added to J when the probe fails.")
    prompt: str | None = Field(
        None, min_length=1, max_length=4096, description="What the model is asked. Kept out of training data."
    )
    min_bytes: int | None = Field(
        None,
        ge=1,
        le=4096,
        description="The model may not end its record sooner. For data with short records.",
    )


class Metric(Record):
    """A number that the evaluator reports, and that J and the metrics gate read."""

    name: Label = Field(description="The key under `metrics` in the evaluator's result.")
    better: Literal["lower", "higher"] = Field("lower", description="Which direction is an improvement.")
    weight: float = Field(1, ge=0, le=1e12, description="Its weight in J; negated when higher is better.")
    regression_budget: float = Field(
        0.02, ge=0, description="How much worse than the best promoted value it may be, as a share of that."
    )
    absolute_regression_budget: float | None = Field(
        None,
        ge=0,
        description="The same as a difference, for a metric whose best value can be 0. The larger of the two "
        "budgets applies.",
    )
    at_least: float | None = Field(None, description="A floor: no model below it is promoted.")
    at_most: float | None = Field(None, description="A ceiling: no model above it is promoted.")
    min: float | None = Field(
        None,
        description="The lowest possible value: any lower is the evaluator's fault. Above 0, where higher is "
        "better, it is read as `atLeast`.",
    )
    max: float | None = Field(
        None,
        description="The highest possible value. Where lower is better it is read as `atMost`, unless it is "
        "the 1 or 100 of an error, a rate or a share.",
    )

    @property
    def is_perplexity(self) -> bool:
        return self.name.lower().endswith("perplexity")


class Suite(Record):
    """Asks the evaluator for the genomic measurements."""

    training_length: int = Field(
        256,
        ge=16,
        le=65536,
        description="The `sequenceLength` trained on: the gap for retention, and 1/16 of the length extrapolated to.",
    )


class Contract(Record):
    name: str
    forbid_attention: bool
    min_real_share: float
    overlap_detector: Detector | Literal["none"]
    seeds: list[int]
    probes: list[Probe]
    metrics: list[Metric]
    kind_regression_budget: float
    min_improvement: float
    limits: dict[str, float]
    confidence: float = (
        0  # Above 0, the evaluator must measure noise. At 0 it may, and the level is the usual one.
    )
    plain_rule: bool | None = None  # Any lower J will do, however great the noise.
    margin: float | None = None  # How much higher J may be for a model that was trained on fresher data.
    suite: Suite | None = None
    source_regression_budget: float | None = None  # Without it, the budget for a kind holds for a source too.
    context_length: int | None = None  # Bytes that are read at once in scoring. Without it, a block.


RECURSIVE_V2 = Contract(
    name="dogma-recursive-v2",
    forbid_attention=True,
    min_real_share=0.65,
    overlap_detector="homology",
    seeds=[11, 29],
    probes=[
        Probe(name="sequence-validity", prompt="ATGGCTAGTCCGATTACGCAGTTAGACCTGAA"),
        Probe(name="readable-explanation", prompt="Q: Explain the central dogma in plain language.\nA:"),
        Probe(
            name="self-critique",
            prompt="Q: State one limitation of this model and one experiment that could test it.\nA:",
        ),
    ],
    metrics=[Metric(name="testPerplexity", min=1), Metric(name="validationPerplexity", weight=0.25, min=1)],
    kind_regression_budget=0.1,
    min_improvement=0,
    limits={},
)

TASK_ACCURACY, UNSEEN_PERPLEXITY = "taskAccuracy", "unseenSpeciesPerplexity"
NONSENSE_AUROC = "nonsenseAuroc"
SUITE_DATA = {
    TASK_ACCURACY: "tasks",
    UNSEEN_PERPLEXITY: "unseen",
}  # What of a corpus's `suite` a metric needs.

# The suite stays out of J, where its noise would drown the third decimal. As metrics of weight 0, each must be
# present, and may fall only so far behind the best promoted model. All lie near 1, so a share is a fixed margin.
GENOMIC_V1 = RECURSIVE_V2.replace(
    name="dogma-genomic-v1",
    confidence=0.95,
    suite=Suite(),
    metrics=[
        *RECURSIVE_V2.metrics,
        Metric(name=TASK_ACCURACY, better="higher", weight=0, regression_budget=0.1, min=0, max=1),
        Metric(name=UNSEEN_PERPLEXITY, weight=0, min=1),
        Metric(name="strandRatio", weight=0, min=1),
        Metric(name="lengthRatio", weight=0, min=0),
        Metric(name="retentionRatio", weight=0, regression_budget=0.05, min=0),
        Metric(name="calibration", better="higher", weight=0, regression_budget=0.05, min=0, max=1),
        Metric(name="frameRatio", weight=0, regression_budget=0.5, min=0),
    ],
)

# For a corpus with no English. A policy leaves out what of the suite its corpus has no data for.
DNA_V1 = GENOMIC_V1.replace(
    name="dogma-dna-v1",
    probes=[RECURSIVE_V2.probes[0].replace(min_bytes=64)],
    # That one needs longer test records than a split by blocks leaves. It is still a reading where there are any.
    metrics=[metric for metric in GENOMIC_V1.metrics if metric.name != "lengthRatio"],
    source_regression_budget=0.02,  # From the best model of DNA to a blind guess is only about 8%.
)

BUILT_IN_CONTRACTS = {contract.name: contract for contract in (RECURSIVE_V2, GENOMIC_V1, DNA_V1)}
