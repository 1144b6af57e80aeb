"""How a round was proposed and how it ended."""

from typing import Literal

from pydantic import Field

from dogma.api.common import Phase
from dogma_protocol.records import Record


class Mutation(Record):
    """How a Candidate differs from its parent."""

    kind: Literal["root", "scalar", "continue", "declared", "architecture", "import"] = Field(
        description="`root`: there is no parent. `scalar`: one hyperparameter was multiplied. `continue`: "
        "nothing changed. `declared`: the Cycle was edited. `architecture`: it starts a branch. "
        "`import`: `dogma import` brought it."
    )
    parameter: str | None = Field(
        None, max_length=128, description="The hyperparameter that was mutated, if one was."
    )
    factor: float | None = Field(None, description="What it was multiplied by.")
    min: float | None = Field(None, description="Its lower bound.")
    max: float | None = Field(None, description="Its upper bound.")
    parent_value: float | None = Field(None, description="Its value before.")
    value: float | None = Field(None, description="Its value now.")
    changes: list[str] | None = Field(None, description="What the user had changed since the parent.")

    @property
    def move(self) -> str:
        return f"{self.parameter}*{self.factor}"

    def describe(self) -> str:
        declared = f"declared: {', '.join(self.changes)}"[:120] if self.changes else None
        if self.parameter:
            scalar = f"{self.parameter} {self.parent_value:.4g} -> {self.value:.4g}"
            scalar = scalar if self.kind == "scalar" else f"{self.kind}; {scalar}"
            return f"{scalar}; {declared}" if declared else scalar
        return declared or self.kind


class Trial(Record):
    """A short training with one mutation, beside one without: its control."""

    mutation: Mutation = Field(description="What was tried.")
    gain: float | None = Field(
        None, description="How much better than the control it scored on validation. Absent if it failed."
    )
    progress: float = Field(0, description="How much better than the parent the control scored.")

    def describe(self) -> str:
        if self.gain is None:
            return "failed"
        return f"{abs(self.gain):.3g} {'worse' if self.gain < 0 else 'better'} than the control"


class Gate(Record):
    """One of the eight gates' finding."""

    name: str = Field(description="The gate.")
    passed: bool = Field(description="Whether it is green.")
    message: str = Field(description="What it measured, beside its limit.")


class Interval(Record):
    """How much lower or higher a candidate's J is than another's, on the same held-out examples."""

    against: str = Field(description="The other candidate.")
    difference: float = Field(description="Its J minus the other's; below zero is better.")
    low: float = Field(description="The interval's lower end.")
    high: float = Field(description="Its upper end.")
    confidence: float = Field(description="Its level. Gate 8's rises with each look at one test split.")

    def span(self) -> str:
        return f"{self.confidence * 100:.6g}% interval {self.low:+.4g} to {self.high:+.4g}"

    def describe(self) -> str:
        return f"J {self.difference:+.4g} against {self.against}, {self.span()}"


class Round(Record):
    """One candidate, in brief."""

    name: str = Field(description="The Candidate.")
    round: int = Field(description="Its number within its Cycle.")
    phase: Phase = Field(description="Where it stands.")
    reason: str = Field(description="Why, in a word.")
    mutation: str = Field(description="How it differs from its parent.")
    objective: float | None = Field(None, description="Its J, under the policy that judged it.")
    failed_gates: list[str] = Field([], description="The gates that blocked it.")
    progress: str | None = Field(None, description="While it runs: how far it is, and its loss.")
