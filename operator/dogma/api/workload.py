"""How a trainer or an evaluator is run. Pod settings are an allow-list: what is not here cannot be asked for."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from dogma.api.common import Name, ShortName, cel, require_distinct
from dogma_protocol.documents import FieldError
from dogma_protocol.patterns import patterned
from dogma_protocol.records import Record, digest_of

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_CONCEALED = "concealed:"
_DURATION = r"[0-9]{1,9}|([0-9]{1,6}[dhms]){1,4}"
_QUANTITY = r"[0-9]+(\.[0-9]+)?([KMGTPE]i|[mkMGTPE])?"


def _number_or_text(pattern: str, expectation: str) -> tuple[Any, ...]:
    return (
        patterned(pattern, 32, expectation)[0],
        BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value),
        WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": f"^({pattern})$"}),
    )


def _without_nul(value: str) -> str:
    if "\0" in value:
        raise ValueError("holds a NUL character, which no program can receive. Remove it.")
    return value


def seconds_of(duration: str) -> int:
    return sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)([dhms]?)", duration))


Duration = Annotated[str, *_number_or_text(_DURATION, "a duration. Write it like 90s, 45m, 1h30m or 2d")]
Quantity = Annotated[str, *_number_or_text(_QUANTITY, "a quantity. Write it like 2, 500m or 4Gi")]
Text = Annotated[str, Field(max_length=65536), AfterValidator(_without_nul)]
MountPath = Annotated[str, *patterned(r"(/[-\w][-.\w]*)+", 1024, "a mount path. Write it like /models")]
VariableName = Annotated[str, *patterned(r"[A-Za-z_][-.\w]*", 253, "a variable's name")]


class KeyReference(Record):
    """One key of a Secret or a ConfigMap."""

    name: Name = Field(description="The object's name.")
    key: str = Field(max_length=253, description="The key within it.")


class ValueSource(Record):
    """Where a variable's value comes from, on a cluster."""

    secret_key_ref: KeyReference | None = Field(None, description="A Secret that the installation allows.")
    config_map_key_ref: KeyReference | None = Field(None, description="A ConfigMap.")


class Variable(Record):
    """An environment variable."""

    name: VariableName = Field(description="Its name.")
    value: Text = Field("", description="Its value. The ledger records only a digest of it.")
    value_from: ValueSource | None = Field(None, description="Its source, in place of `value`. Cluster only.")

    @property
    def is_concealed(self) -> bool:
        return self.value.startswith(_CONCEALED)

    def concealed(self) -> "Variable":
        """As it is recorded. Any value may be a secret, and a ledger is kept for ever."""
        if not self.value or self.is_concealed:
            return self
        return self.replace(value=_CONCEALED + digest_of(f"{self.name}={self.value}".encode()))


class Resources(Record):
    """A container's compute resources."""

    requests: dict[str, Quantity] = Field({}, max_length=16, description="What is reserved.")
    limits: dict[str, Quantity] = Field({}, max_length=16, description="What may not be exceeded.")


class Toleration(Record):
    """A taint that the pod tolerates."""

    key: str | None = Field(None, max_length=317, description="The taint's key.")
    operator: Literal["Equal", "Exists"] = Field("Equal", description="Whether `value` must match.")
    value: str | None = Field(None, max_length=63, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="Its effect."
    )


class NodeRequirement(Record):
    """A condition on a node's label."""

    key: str = Field(max_length=317, description="The label.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = Field(description="The test.")
    values: list[str] = Field([], max_length=64, description="What the label is compared with.")


class Volume(Record):
    """A folder in the workload's container, from exactly one source."""

    model_config = cel(
        (
            "[has(self.configMap), has(self.secret), has(self.claim)].exists_one(given, given)",
            "give exactly one of configMap, secret and claim",
        )
    )

    mount_path: MountPath = Field(description="Where it appears.")
    config_map: Name | None = Field(None, description="A ConfigMap.")
    secret: Name | None = Field(None, description="A Secret that the installation allows.")
    claim: Name | None = Field(None, description="A PersistentVolumeClaim that the installation allows.")
    read_only: bool = Field(True, description="Whether a claim is mounted read-only.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.config_map, self.secret, self.claim].count(None) != 2:
            raise ValueError("needs exactly one of configMap, secret and claim.")
        return self


class Workload(Record):
    """A program that follows the job protocol. With no `image` and no `command`, the built-in one."""

    image: str | None = Field(None, min_length=1, max_length=512, description="Its image. Cluster only.")
    command: list[Text] = Field([], max_length=256, description="The program and its arguments; no shell.")
    env: list[Variable] = Field([], max_length=128, description="Its environment variables.")
    timeout: Duration = Field("7d", description="How long it may run. Time in a queue does not count.")
    gpus: int = Field(0, ge=0, le=1024, description="GPUs on each node. Cluster only.")
    gpu_resource: str | None = Field(None, max_length=317, description="The resource that `gpus` asks for.")
    nodes: int = Field(1, ge=1, le=1024, description="Pods that run it together. Cluster only.")
    queue: ShortName | None = Field(None, description="A Kueue LocalQueue that admits the Job.")
    resources: Resources = Field(Resources(), description="Its CPU, memory and disk. Cluster only.")
    node_selector: dict[str, str] = Field({}, max_length=32, description="Labels that its node must have.")
    node_affinity: list[NodeRequirement] = Field([], max_length=32, description="What its node must satisfy.")
    tolerations: list[Toleration] = Field([], max_length=32, description="Taints that it tolerates.")
    labels: dict[str, str] = Field({}, max_length=32, description="Labels for its Job and pods.")
    annotations: dict[str, Text] = Field(
        {},
        max_length=32,
        description="Annotations for its Job and pods, of those that the installation allows.",
    )
    priority_class_name: Name | None = Field(
        None, description="A PriorityClass that the installation allows."
    )
    image_pull_secrets: list[Name] = Field([], max_length=8, description="Secrets for pulling `image`.")
    service_account_name: Name | None = Field(None, description="An account that the installation allows.")
    volumes: list[Volume] = Field([], max_length=16, description="Folders mounted into its container.")
    cache: Name | None = Field(None, description="An allowed claim, mounted writable as $DOGMA_CACHE.")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        require_distinct(("env",), (variable.name for variable in self.env))
        require_distinct(("volumes",), (volume.mount_path for volume in self.volumes))
        for position, variable in enumerate(self.env):
            if variable.name in ("DOGMA_IN", "DOGMA_OUT"):
                raise FieldError(("env", position), f"{variable.name} is set by the runner. Remove it.")
        if not self.timeout_seconds:
            raise FieldError(("timeout",), "must be longer than zero. Leave it out for the default.")
        return self

    @property
    def is_built_in(self) -> bool:
        return self.image is None and not self.command

    def runs_as(self, other: "Workload") -> bool:
        """Whether they differ in placement and timeout at most."""
        ours, theirs = ((each.image, each.command, each.concealed().env) for each in (self, other))
        return ours == theirs

    def concealed(self) -> "Workload":
        return self.replace(env=[variable.concealed() for variable in self.env])

    @property
    def is_concealed(self) -> bool:
        """If so, it is known from the ledger alone, and cannot be started."""
        return any(variable.is_concealed for variable in self.env)

    @property
    def timeout_seconds(self) -> int:
        return seconds_of(self.timeout)
