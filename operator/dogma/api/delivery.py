"""`spec.deliver`: where the live model goes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dogma.api.common import Name, PassedThrough, ShortName, cel
from dogma.api.workload import Duration, Workload
from dogma_protocol.records import Json, Record
from dogma_protocol.targets import Git, Mlflow, Oci

_BUILT_IN = ("rollout", "mlflow", "oci", "git")
_ONE_KIND = (
    "a target needs exactly one of rollout, mlflow, oci, git, and a workload with an image or a command"
)


class Rollout(Record):
    """An object of the pointer's namespace whose annotation `dogma.dev/deliver-from` names the pointer."""

    kind: Literal["Deployment", "StatefulSet", "InferenceService"] = Field(
        "Deployment", description="Its kind."
    )
    name: Name = Field(description="Its name.")
    timeout: Duration = Field("10m", description="After this long, an unfinished rollout counts as failed.")


class Deliverer(Workload):
    """A workload that gets the live checkpoint and its evidence."""

    timeout: Duration = Field("1h", description="How long one attempt may run.")


class Target(Record):
    """A place that every promotion and every rollback reaches."""

    model_config = cel(
        (
            f"[{', '.join(f'has(self.{kind})' for kind in _BUILT_IN)}, "
            "has(self.workload) && (has(self.workload.image) || has(self.workload.command))]"
            ".exists_one(given, given)",
            _ONE_KIND,
        )
    )

    name: ShortName = Field(description="What status calls it.")
    rollout: Rollout | None = Field(None, description="Sets the checkpoint on pods. Cluster only.")
    mlflow: Mlflow | None = Field(None, description="Registers a version, and moves an alias.")
    oci: Oci | None = Field(None, description="Pushes an artifact, and moves a tag.")
    git: Git | None = Field(None, description="Commits one value in a file.")
    workload: Deliverer = Field(
        Deliverer(), description="Your own deliverer, or the credentials and placement of a built-in one."
    )
    settings: PassedThrough = Field({}, description="For your own deliverer, which gets them unchanged.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _BUILT_IN) != self.workload.is_built_in:
            raise ValueError(f"{_ONE_KIND}.")
        if self.settings and self.workload.is_built_in:
            raise ValueError(f"`settings` is for your own deliverer. Put these under `{self.kind}`.")
        return self

    @property
    def kind(self) -> str:
        return next((kind for kind in _BUILT_IN if getattr(self, kind)), "workload")

    @property
    def all_settings(self) -> Json:
        return getattr(self, self.kind).to_json() if self.workload.is_built_in else self.settings


class TargetStatus(Record):
    """How far one target has followed the pointer."""

    name: str = Field(description="The target.")
    revision: int | None = Field(None, description="The revision that it has reached.")
    candidate: str | None = Field(None, description="The model that it got then.")
    reference: str | None = Field(None, description="Where that model is, in the target's own terms.")
    reason: str = Field(description="Delivered, Delivering, NoLiveModel, or in a word why it fails.")
    message: str = Field("", description="Why it fails, and what to do about it.")
