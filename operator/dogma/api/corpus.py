"""Corpus: data that is declared, and built whenever it changes."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dogma.api.common import GROUP, Name, ShortName, Status, cel, require_distinct
from dogma.api.schedule import Schedule, TimeZone
from dogma.api.workload import Duration, Resources, Toleration
from dogma_corpus.spec import ContentSpec
from dogma_protocol.corpora import Split
from dogma_protocol.documents import FieldError
from dogma_protocol.patterns import patterned
from dogma_protocol.records import Record

REFRESH_KEY = f"{GROUP}/refresh"  # Any new value of this annotation has the sources read at once.
CorpusPhase = Literal["Pending", "Building", "Checking", "Ready", "Suspended", "Stalled"]
Url = Annotated[
    str,
    *patterned(r"https?://[^ ]+", 1024, "a URL. Write it like https://s3.example.org", may_be_secret=True),
]
Folder = Annotated[str, *patterned(r"\.|[-\w][-.\w]*", 253, "a folder's name. Write it like tickets")]


class S3Access(Record):
    """How `s3://` paths are reached. The store's own credentials are never used on a cluster."""

    secret: Name | None = Field(
        None,
        description="An allowed Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Default: no keys.",
    )
    endpoint: Url | None = Field(None, description="The server. Default: AWS.")
    region: ShortName | None = Field(None, description="The bucket's region.")
    ca_config_map: Name | None = Field(None, description="A ConfigMap whose `ca.crt` vouches for the server.")
    proxy: Url | None = Field(None, description="A proxy through which the server is reached. Cluster only.")


class SourceVolume(Record):
    """Files on a cluster. On a laptop, the folder of that name beside the YAML file takes its place."""

    model_config = cel(("has(self.configMap) != has(self.claim)", "give exactly one of configMap and claim"))

    folder: Folder = Field(".", description="Where relative paths find it.")
    config_map: Name | None = Field(None, description="A ConfigMap.")
    claim: Name | None = Field(None, description="A PersistentVolumeClaim that the installation allows.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.config_map) == bool(self.claim):
            raise ValueError("needs exactly one of configMap and claim.")
        return self


class Builder(Record):
    """Where the build runs. It is always our own program, since it is given what other corpora hold out."""

    timeout: Duration = Field("7d", description="How long it may run.")
    queue: ShortName | None = Field(None, description="A Kueue LocalQueue that admits the Job.")
    resources: Resources = Field(Resources(), description="Its CPU, memory and disk. Default: the audit's.")
    node_selector: dict[str, str] = Field({}, max_length=32, description="Labels that its node must have.")
    tolerations: list[Toleration] = Field([], max_length=32, description="Taints that it tolerates.")


class CorpusRetention(Record):
    """Which versions to keep, beside those that a spec names, or that a model in use was trained on."""

    keep: int = Field(ge=1, description="How many of the newest stay.")


class CorpusSpec(ContentSpec):
    """A corpus.yaml, with when and where it is built."""

    schedule: Schedule | None = Field(None, description="Cron. When the sources are read again, for changes.")
    time_zone: TimeZone = Field("UTC", description="The schedule's zone, such as Europe/Paris.")
    suspend: bool = Field(False, description="Stops builds on a cluster.")
    retention: CorpusRetention | None = Field(
        None, description="Deletes old versions. Default: keep them all."
    )
    s3: S3Access = Field(S3Access(), description="For paths that begin with s3://.")
    volumes: list[SourceVolume] = Field([], max_length=15, description="For relative paths. Cluster only.")
    builder: Builder = Field(Builder(), description="The build's Job. Cluster only.")

    @model_validator(mode="after")
    def _mounts_each_once(self) -> Self:
        folders = [volume.folder for volume in self.volumes]
        require_distinct(("volumes",), folders)
        if "." in folders and len(folders) > 1:
            raise FieldError(("volumes", folders.index("."), "folder"), "is required beside other volumes.")
        return self

    def content(self, name: str | None = None) -> ContentSpec:
        """`name` is the resource's. Raises FieldError if the spec does not go with it."""
        if name and self.name not in (None, name):
            raise FieldError(("name",), f"differs from metadata.name, {name}. Remove it.")
        if not (name := name or self.name) or len(name) > 63:
            raise FieldError(("name",), "is required, and may have up to 63 characters.")
        return ContentSpec(**{key: getattr(self, key) for key in ContentSpec.model_fields} | {"name": name})


class Removed(Record):
    """What one source lost from one split, because it overlapped another."""

    source: str = Field(description="The source.")
    split: Split = Field(description="The split.")
    symbols: int = Field(description="How many bases or bytes.")
    rows: int = Field(description="How many rows, of a table.")


class CorpusStatus(Status):
    """The newest version, and what the last build found."""

    phase: CorpusPhase = Field("Pending", description="Building follows a change, and Checking the schedule.")
    reason: str = Field("", description="Why, in a word.")
    message: str = Field("", description="Why, and what to do about it.")
    version: str | None = Field(None, description="What NAME:latest stands for.")
    digest: str | None = Field(None, description="Its content's digest.")
    sizes: dict[str, int] = Field({}, description="By split, its bases or bytes.")
    rows: dict[str, int] = Field({}, description="By split, the rows of the tables that were parted.")
    real_share: float | None = Field(None, description="The share of the training weight on real sources.")
    removed: list[Removed] = Field([], description="The largest losses to overlap.")
    warnings: list[str] = Field([], description="The first of the build's warnings.")
    newest_data: str | None = Field(
        None, description="Its newest row's time, or when a new file was last seen."
    )
    last_build: str | None = Field(None, description="When that version was built.")
    last_check: str | None = Field(None, description="When the sources were last read.")
    next_check: str | None = Field(None, description="When they are read next.")
