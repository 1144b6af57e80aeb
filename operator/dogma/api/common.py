"""What the resources have in common."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from dogma_protocol.corpora import NAME_PATTERN, VERSION_PATTERN
from dogma_protocol.documents import FieldError, FieldPath
from dogma_protocol.patterns import patterned
from dogma_protocol.records import Json, Record, canonical

GROUP = "dogma.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
MAX_PASSED_THROUGH_BYTES = 32 << 10


def cel(*rules: tuple[str, str]) -> ConfigDict:
    """Rules that the API server checks at apply. Each has a twin among the model's validators."""
    validations: Any = [{"rule": rule, "message": message} for rule, message in rules]
    return ConfigDict(json_schema_extra={"x-kubernetes-validations": validations})


def require_distinct(path: FieldPath, values: Iterable[object]) -> None:
    seen = set()
    for position, value in enumerate(values):
        if value in seen:
            raise FieldError((*path, position), f"{value} is given twice. Keep one.")
        seen.add(value)


def _small(value: Json) -> Json:
    if len(canonical(value)) > MAX_PASSED_THROUGH_BYTES:
        raise ValueError(f"is over {MAX_PASSED_THROUGH_BYTES >> 10} KiB. Put bulky settings in the corpus.")
    return value


_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
Name = Annotated[
    str,
    *patterned(rf"{_LABEL}(\.{_LABEL})*", 253, "a name. Use up to 253 lower-case letters, digits, - and ."),
]
ShortName = Annotated[str, *patterned(_LABEL, 63, "a name. Use up to 63 lower-case letters, digits and -")]
CorpusReference = Annotated[
    str, *patterned(f"{NAME_PATTERN}:{VERSION_PATTERN}", 127, "a corpus. Write name:version, or name:latest")
]
PassedThrough = Annotated[Json, AfterValidator(_small)]
Seed = Annotated[int, Field(ge=0, le=2**53)]
Phase = Literal["Pending", "Training", "Challenging", "Held", "Promoted", "Withdrawn", "Rejected", "Failed"]


class Condition(Record):
    """One aspect of a resource's state, in Kubernetes' standard form."""

    type: str = Field(description="Which aspect this is.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, in one word for programs.")
    message: str = Field("", description="Why, and what to do about it.")
    observed_generation: int | None = Field(None, description="The spec's generation that it describes.")
    last_transition_time: str | None = Field(None, description="When `status` last changed.")


class Status(Record):
    observed_generation: int | None = Field(None, description="The spec's generation that this describes.")
    conditions: list[Condition] = Field(
        [],
        description="Standard conditions, for `kubectl wait` and health checks.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
