"""`spec.watch`: what must hold in production after a promotion."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dogma.api.common import ShortName, cel, require_distinct
from dogma.api.workload import Duration, KeyReference, seconds_of
from dogma_protocol.documents import FieldError
from dogma_protocol.patterns import patterned
from dogma_protocol.records import Record

MOST_READINGS = 100_000
_NO_LIMIT = "a query needs atMost, atLeast or both"

Address = Annotated[
    str,
    *patterned(
        r"https?://[-.:\[\]A-Za-z0-9]+(/[-._~A-Za-z0-9]*)*",
        512,
        "an address without a user or a query. Write it like http://prometheus.monitoring.svc:9090",
        may_be_secret=True,
    ),
]
WatchPhase = Literal["Waiting", "Watching", "Inconclusive", "Failed", "Passed", "Released", "RolledBack"]
OPEN_PHASES = ("Waiting", "Watching", "Inconclusive", "Failed")


class Query(Record):
    """A PromQL expression, and the limits within which each of its series must stay."""

    model_config = cel(("has(self.atMost) || has(self.atLeast)", _NO_LIMIT))

    name: ShortName = Field(description="What readings are recorded under.")
    query: str = Field(
        min_length=1,
        max_length=4096,
        description="The expression. $candidate and $checkpoint stand for the model that is watched.",
    )
    at_most: float | None = Field(None, description="A higher value fails.")
    at_least: float | None = Field(None, description="A lower value fails.")

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.at_most is None and self.at_least is None:
            raise ValueError(f"{_NO_LIMIT}.")
        if self.at_most is not None and self.at_least is not None and self.at_least > self.at_most:
            raise FieldError(("atLeast",), "is above atMost. Swap them.")
        return self


class Watch(Record):
    """Prometheus queries that must stay within limits after each promotion, or it is rolled back."""

    prometheus: Address = Field(description="The server. The installation must allow its host.")
    authorization: KeyReference | None = Field(
        None, description="A Secret's key that holds the Authorization header, such as `Bearer …`."
    )
    queries: list[Query] = Field(min_length=1, max_length=16, description="What is read.")
    delay: Duration = Field(
        "0s",
        description="The wait before the first interval. It starts once every rollout is done or has failed "
        "or, with no rollout, once the first target has the model.",
    )
    duration: Duration = Field(
        "10m", description="How long the queries must stay within their limits: at most 100,000 readings."
    )
    interval: Duration = Field("30s", description="The time between readings.")
    failures: int = Field(
        3, ge=1, le=100, description="So many failing readings of one query roll the pointer back."
    )
    on_no_data: Literal["Ask", "Rollback"] = Field(
        "Ask", description="What as many readings without a number lead to."
    )

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        require_distinct(("queries",), (query.name for query in self.queries))
        if not seconds_of(self.interval):
            raise FieldError(("interval",), "must be longer than zero.")
        if self.readings < self.failures:
            message = f"has room for {self.readings} readings, so {self.failures} could never fail"
            raise FieldError(("duration",), f"{message}. Lengthen it, or lower `interval` or `failures`.")
        if self.readings > MOST_READINGS:
            raise FieldError(("duration",), f"makes over {MOST_READINGS:,} readings. Raise `interval`.")
        return self

    @property
    def readings(self) -> int:
        """How many numbers each query must give."""
        return seconds_of(self.duration) // seconds_of(self.interval)


class Reading(Record):
    """What one query gave at one time."""

    query: str = Field(description="The query's name.")
    time: str = Field(description="When.")
    value: float | None = Field(None, description="The number, if it gave a finite one.")
    outcome: Literal["Passed", "Failed", "NoData"] = Field(description="How it counts.")
    message: str = Field("", description="Why it did not pass.")


def summary_of(readings: list[Reading]) -> str:
    """Of those that went against a model."""
    last = readings[-1]
    times = "once" if len(readings) == 1 else f"{len(readings)} times"
    return (
        f"{last.query} {'failed' if last.outcome == 'Failed' else 'gave no number'} {times}. {last.message}"
    )


class WatchStatus(Record):
    """The watch on the latest promotion."""

    candidate: str = Field(description="The model that is, or was, watched.")
    phase: WatchPhase = Field(description="Promotions wait until it is Passed, Released or RolledBack.")
    message: str = Field("", description="What was found, and what to do about it.")
    readings: list[Reading] = Field([], description="Those that decided it.")
