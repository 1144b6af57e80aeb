"""What needs a person. No entry says so, since it depends on specs and Jobs, so the store keeps a note of it."""

from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.loop.step import POINTER_STALLED
from dogma.status.conditions import MAX_MESSAGE
from dogma_protocol.records import Record, Stored
from dogma_protocol.store import countdown, number_of

_MOST_NOTED = 50


class Stall(Record):
    resource: str  # Such as Cycle/evolve.
    reason: str
    message: str


class _Note(Stored):
    stalls: list[Stall]


def _stalls_of(decision: Decision) -> list[Stall]:
    waits = {f"LivePointer/{decision.view.ledger.name}": decision.stall}
    waits |= {f"Cycle/{name}": wait for name, wait in decision.cycles.items()}
    waits |= {f"Candidate/{name}": wait for name, wait in decision.candidates.items()}
    return [
        Stall(resource=resource, reason=wait.reason, message=wait.message[:MAX_MESSAGE])
        for resource, wait in waits.items()
        if wait and wait.stalled and wait.reason != POINTER_STALLED
    ]


class StallNote:
    """As the operator or `dogma run` last saw it. No decision reads it."""

    def __init__(self, ledger: Ledger) -> None:
        self._store, self._folder = ledger.store, f"stalls/{ledger.entries.pointer}/"
        self._written: list[Stall] | None = None

    def read(self) -> list[Stall]:
        key = next(self._store.list(self._folder), "")
        note = self._store.find_record(key, _Note) if key else None
        return note.stalls if note else []

    def keep(self, decision: Decision) -> None:
        """`decision` has no event, and so says what everything waits for."""
        if self._written is None:
            self._written = self.read()
        stalls = _stalls_of(decision)[:_MOST_NOTED]
        if _causes(stalls) != _causes(self._written):
            older = list(self._store.list(self._folder))
            if stalls:
                number = number_of(older[0]) + 1 if older else 1
                self._store.create(self._folder + countdown(number), [_Note(stalls=stalls).to_bytes()])
            for key in older:
                self._store.delete(key)
            self._written = stalls


def _causes(stalls: list[Stall]) -> set[tuple[str, str]]:
    return {(stall.resource, stall.reason) for stall in stalls}
