"""What the built-in trainer accepts. It is here so that a spec can be checked without torch."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dogma_protocol.records import Record

Family = Literal[
    "turning-recurrence", "gated-recurrence", "long-convolution", "selective-state-space", "transformer"
]


class Architecture(Record):
    family: Family = Field(
        "gated-recurrence",
        description="The kind of model. For a new lineage, choose turning-recurrence. A transformer has attention.",
    )
    width: int = Field(96, ge=8, le=16384, description="Channels in each layer.")
    layers: int = Field(2, ge=1, le=256, description="How many layers are stacked.")
    # Written only when set, so that a checkpoint without it keeps its digest.
    reverse_complement: bool = Field(
        False,
        exclude_if=lambda value: not value,
        description="Trains on both strands of DNA, and embeds both.",
    )

    @model_validator(mode="after")
    def _has_whole_pairs(self) -> Self:
        if self.family == "turning-recurrence" and self.width % 2:
            raise ValueError(
                f"turning-recurrence pairs its channels. Give an even width, such as {self.width + 1}"
            )
        return self

    def can_start_from(self, other: "Architecture") -> bool:
        """Whether `other`'s weights fit. Layers that it lacks start afresh; surplus ones are dropped."""
        return (self.family, self.width) == (other.family, other.width)


class Hyperparameters(Record):
    learning_rate: float = Field(0.008, gt=0, description="The peak rate. It falls as a lineage ages.")
    dropout: float = Field(
        0.1, ge=0, lt=1, description="The share of recurrent channels silenced in each training sequence."
    )
    curriculum_temperature: float = Field(
        1,
        gt=0,
        description="Below 1, favours heavy sources and starts on easy data; above 1, the opposite.",
    )
    adaptive_sampling: float = Field(
        0.2, ge=0, le=1, description="How strongly sampling follows recent loss. 0 ignores it."
    )


class Budget(Record):
    bytes: int = Field(1_000_000, ge=1, description="Bytes trained on per round, rounded up to whole steps.")
    batch_size: int = Field(8, ge=1, le=65536, description="Sequences in each step, over all processes.")
    sequence_length: int = Field(256, ge=8, le=1_048_576, description="Bytes in each training sequence.")


# The range within which each scalar is mutated when a Cycle names no `mutations`.
MUTATION_BOUNDS = {
    "learningRate": (0.0001, 0.03),
    "dropout": (0.0, 0.5),
    "curriculumTemperature": (0.25, 4.0),
    "adaptiveSampling": (0.0, 1.0),
}
