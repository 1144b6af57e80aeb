"""Cycle: what proposes Candidates, round after round."""

from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from dogma.api.common import Name, PassedThrough, Status, cel
from dogma.api.recipe import Recipe
from dogma.api.rounds import Round
from dogma.api.schedule import Schedule, TimeZone
from dogma.api.workload import Duration
from dogma_protocol import builtin, documents
from dogma_protocol.corpora import LATEST
from dogma_protocol.documents import FieldError, suggest
from dogma_protocol.records import Record

CyclePhase = Literal["Waiting", "Running", "Scheduled", "Suspended", "Stalled", "Complete"]


class Bounds(Record):
    """How one hyperparameter may be mutated: multiplied by a factor, then clipped."""

    model_config = cel(("self.min <= self.max", "min must not be above max"))

    min: float = Field(description="Its lowest value.")
    max: float = Field(description="Its highest value.")
    factors: list[Annotated[float, Field(gt=0, le=1e6)]] | None = Field(
        None,
        min_length=1,
        max_length=16,
        description="What it may be multiplied by. Default: large steps that shrink; without trials, 0.8 and 1.25.",
    )
    integer: bool = Field(False, description="Whether it is rounded to a whole number.")

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.min > self.max:
            raise FieldError(("min",), f"{self.min:g} is above max, {self.max:g}. Swap them.")
        if self.integer and (self.min % 1 or self.max % 1):
            raise FieldError(("integer",), "needs whole numbers for min and max.")
        return self


class CycleSpec(Recipe):
    """What to train, what may be mutated, and how often."""

    model_config = cel(
        ("self.livePointer == oldSelf.livePointer", "livePointer is immutable: create another Cycle"),
        ("!has(self.trigger) || !has(self.schedule)", "give a trigger or a schedule, and not both"),
    )

    mutations: dict[Annotated[str, Field(max_length=128)], Bounds] | None = Field(
        None, max_length=32, description="By hyperparameter. Default: the built-in trainer's four scalars."
    )
    rounds: int = Field(
        1, ge=0, le=10**8, description="How many in all; or at each tick, or for each new version."
    )
    schedule: Schedule | None = Field(None, description="Cron. Missed ticks collapse into one.")
    time_zone: TimeZone = Field("UTC", description="The schedule's zone, such as Europe/Paris.")
    trigger: Literal["NewData"] | None = Field(
        None, description="Runs `rounds` for each new version of `data`. Missed versions collapse into one."
    )
    max_data_age: Duration | None = Field(
        None,
        description="It stalls while its newest row, or without a `timeColumn` its newest file, is older than "
        "this.",
    )
    start: Name | None = Field(
        None,
        alias="from",
        description="Whose weights a new branch starts from: live, init or a candidate's name. For the built- "
        "in trainer, family and width must match.",
    )
    parent: Literal["best", "live", "none"] = Field(
        "best",
        description="What each round trains on from: its branch's best model, the live one, or nothing.",
    )
    trial_budget: PassedThrough | None = Field(
        None,
        description="What a trial changes of `budget`; {} for no trials. "
        "Default: an eighth of the bytes for the built-in trainer, and none for another or with `control`.",
    )
    control: bool = Field(False, description="Also trains an unmutated sibling of each scalar mutation.")
    parallelism: int = Field(
        1, ge=1, le=64, description="How many trials run at once; without trials, how many rounds."
    )
    suspend: bool = Field(False, description="Stops new rounds. Those in flight finish.")

    @model_validator(mode="after")
    def _mutates_numbers(self) -> Self:
        values = self.completed("hyperparameters", self.hyperparameters)
        for name, bounds in (self.mutations or {}).items():
            if name not in values:
                remedy = suggest(name, list(values)) if values else "Give it a starting value there."
                raise FieldError(("mutations", name), f"is not among the hyperparameters. {remedy}")
            if type(values[name]) not in (int, float):
                raise FieldError(("hyperparameters", name), "must be a number, unquoted, to be mutated.")
            for end in ("min", "max"):
                # A factor takes no value to zero, so a bound of zero is never reached.
                try:
                    self.completed("hyperparameters", values | {name: getattr(bounds, end) or values[name]})
                except ValidationError as error:
                    problem = error.errors()[0]["msg"].replace("Input", name)
                    raise FieldError(("mutations", name, end), f"{problem}. Narrow the bounds.") from None
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.trigger and self.schedule:
            raise FieldError(("trigger",), "cannot stand beside `schedule`. Put the schedule in the Corpus.")
        if self.trigger and not self.data.endswith(f":{LATEST}"):
            raise FieldError(("data",), f"never changes, so `trigger` would not fire. Write NAME:{LATEST}.")
        if self.parent == "none" and self.start not in (None, "init"):
            raise FieldError(
                ("from",), "names weights, but `parent: none` starts from none. Remove one of them."
            )
        try:
            self.completed("budget", self.budget | (self.trial_budget or {}))
        except ValidationError as error:
            path, message = documents.explain(builtin.Budget, error.errors()[0])
            raise FieldError(("trialBudget", *path), message) from None
        return self

    @property
    def recurs(self) -> bool:
        return bool(self.schedule or self.trigger)

    @property
    def named_parent(self) -> str | None:
        return None if self.start in ("live", "init") else self.start

    @property
    def bounds(self) -> dict[str, Bounds]:
        if self.mutations is not None or not self.trainer.is_built_in:
            return self.mutations or {}
        return {name: Bounds(min=low, max=high) for name, (low, high) in builtin.MUTATION_BOUNDS.items()}


class CycleStatus(Status):
    """A bounded projection of the ledger."""

    phase: CyclePhase = Field("Waiting", description="What it is doing.")
    reason: str = Field("", description="Why, in a word.")
    message: str = Field("", description="Why, and what to do about it.")
    round: int = Field(0, description="The last round that it proposed.")
    promoted: int = Field(0, description="How many of its candidates were promoted.")
    rejected: int = Field(0, description="How many were rejected.")
    failed: int = Field(0, description="How many reached no verdict.")
    in_flight: list[Round] = Field([], description="Its rounds that have no verdict yet.")
    last_tick: str | None = Field(
        None, description="The last tick that it served, or when the last version was built."
    )
    next_tick: str | None = Field(None, description="The next tick of the schedule.")
