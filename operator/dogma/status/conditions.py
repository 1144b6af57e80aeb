"""Conditions, in Kubernetes' standard form."""

from dogma.api.common import Condition
from dogma.loop.step import Wait, stall
from dogma_protocol.errors import DogmaError, StoreError

MAX_MESSAGE = 4000


def condition(kind: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(
        type=kind, status="True" if holds else "False", reason=reason, message=message[:MAX_MESSAGE]
    )


def stall_of(error: DogmaError) -> Wait:
    """For a resource that could not be reconciled at all."""
    return stall("StoreUnavailable" if isinstance(error, StoreError) else "CannotReconcile", str(error))


def flag(kind: str, cause: Wait | None, otherwise: str | None = None) -> Condition:
    """A condition that holds exactly when there is something to say."""
    if cause is None:
        return condition(kind, False, otherwise or f"Not{kind}")
    return condition(kind, True, cause.reason, cause.message)
