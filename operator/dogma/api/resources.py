"""The kinds as whole documents."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from pydantic import ConfigDict

from dogma.api.candidate import CandidateSpec, CandidateStatus
from dogma.api.common import Name, ShortName, Status
from dogma.api.corpus import CorpusSpec, CorpusStatus
from dogma.api.cycle import CycleSpec, CycleStatus
from dogma.api.pointer import PointerSpec, PointerStatus
from dogma_protocol.records import Record

Spec = TypeVar("Spec", bound=Record)


class Metadata(Record):
    # Labels, annotations and whatever a cluster has added mean nothing on a laptop.
    model_config = ConfigDict(extra="ignore")

    name: Name
    namespace: ShortName | None = None


class Header(Record):
    model_config = ConfigDict(extra="ignore")

    api_version: Literal["dogma.dev/v1alpha1"]
    kind: Literal["LivePointer", "Cycle", "Candidate", "Corpus"]


class Resource(Header, Generic[Spec]):
    model_config = ConfigDict(extra="forbid")

    metadata: Metadata
    spec: Spec
    status: Any = None


@dataclass(frozen=True)
class Kind:
    name: str
    spec: type[Record]
    status: type[Status]

    @property
    def plural(self) -> str:
        return "corpora" if self.name == "Corpus" else f"{self.name.lower()}s"


POINTER = Kind("LivePointer", PointerSpec, PointerStatus)
CYCLE = Kind("Cycle", CycleSpec, CycleStatus)
CANDIDATE = Kind("Candidate", CandidateSpec, CandidateStatus)
CORPUS = Kind("Corpus", CorpusSpec, CorpusStatus)
KINDS = {kind.name: kind for kind in (POINTER, CYCLE, CANDIDATE, CORPUS)}
