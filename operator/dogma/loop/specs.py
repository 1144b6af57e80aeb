"""What an adapter hands the engine: the resources that concern one pointer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Generic

from dogma.api.candidate import CandidateSpec
from dogma.api.cycle import CycleSpec
from dogma.api.pointer import PointerSpec, Request
from dogma.api.resources import Spec
from dogma.rules.policy import Program


def version(created: datetime, generation: int) -> str:
    """Sorts later for a later spec, even of a resource that was created anew."""
    return f"{created:%FT%T} {generation:012d}"


@dataclass(frozen=True)
class Applied(Generic[Spec]):
    """A resource that a user wrote."""

    spec: Spec
    program: Program  # Its evaluator or its trainer.
    generation: int = 0
    created: datetime | None = None  # Ticks before this are not owed.

    @cached_property
    def version(self) -> str:
        return version(self.created, self.generation) if self.created else ""


@dataclass(frozen=True)
class Unusable:
    """A resource that cannot be used as it stands. Training that is under way goes on."""

    reason: str
    message: str
    version: str = ""


NO_POINTER = Unusable("PointerMissing", "Its LivePointer is gone. Apply it again.")


@dataclass(frozen=True)
class Specs:
    pointer: Applied[PointerSpec] | Unusable = NO_POINTER
    request: Request | None = None  # Apart, so that no mistake elsewhere in the spec delays a rollback.
    cycles: Mapping[str, Applied[CycleSpec] | Unusable] = field(default_factory=dict)
    candidates: Mapping[str, Applied[CandidateSpec] | Unusable] = field(default_factory=dict)
