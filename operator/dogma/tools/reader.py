"""A pointer as the store shows it, for commands that run no Jobs."""

import getpass
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from dogma.api.candidate import CandidateSpec, CandidateStatus
from dogma.api.pointer import Move, PointerStatus, Request
from dogma.ledger import entries, history
from dogma.ledger.chain import Ledger
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma.loop.decide import Decision
from dogma.loop.reconcile import carry_out, utc_now
from dogma.loop.step import Situation
from dogma.status.candidate import candidate_in_detail, candidate_spec, candidate_status
from dogma.status.pointer import pointer_status
from dogma.tools.attest import sign
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import Store


@dataclass(frozen=True)
class CandidateView:
    name: str
    spec: CandidateSpec
    status: CandidateStatus


class StoreReader:
    def __init__(self, store: Store, namespace: str) -> None:
        self.store, self.namespace = store, namespace

    def ledger(self, pointer: str) -> Ledger:
        entries.require_pointer(self.store, self.namespace, pointer)
        return Ledger(self.store, self.namespace, pointer)

    def view(self, pointer: str) -> LedgerView:
        return LedgerView(self.ledger(pointer))

    def status(self, pointer: str) -> PointerStatus:
        return pointer_status(as_read(self.view(pointer)))

    def candidates(self, pointer: str) -> Sequence[CandidateView]:
        view = self.view(pointer)
        decision = as_read(view)
        return [_view(view, d, candidate_status(decision, d)) for d in history.candidates(view)]

    def candidate(self, name: str, pointer: str | None) -> CandidateView:
        view, past = self.find(name, pointer)
        return _view(view, past, candidate_in_detail(as_read(view), past))

    def find(self, name: str, pointer: str | None) -> tuple[LedgerView, CandidateHistory]:
        # A name is part of a key, so one that no resource could have is not looked up.
        pointers = [] if "/" in name or name[:1] in "." else entries.pointers(self.store, self.namespace)
        searched = [self.view(each) for each in ([pointer] if pointer and pointers else pointers)]
        found = [(view, past) for view in searched if (past := view.candidate(name))]
        if len(found) > 1:
            owners = ", ".join(view.ledger.name for view, _ in found)
            raise BadInputError(
                f"Several pointers have a candidate {name}: {owners}. Choose one with --pointer."
            )
        if not found:
            raise BadInputError(
                f"There is no candidate {name} in namespace {self.namespace} of {self.store.uri}. "
                "`dogma candidates POINTER` lists them."
            )
        return found[0]

    def history(self, pointer: str) -> Sequence[Move]:
        return history.moves(self.view(pointer))

    def request(self, pointer: str, request: Request) -> PointerStatus:
        self.store.require_create_only()
        with suppress(KeyError, OSError):  # A user id without a name, as in a container.
            request = request.replace(by=getpass.getuser())
        carry_out(self.ledger(pointer), request)
        sign(self.view(pointer))
        return self.status(pointer)


def as_read(view: LedgerView) -> Decision:
    """For showing status without any spec or Job."""
    return Decision(Situation(view, utc_now()))


def _view(view: LedgerView, past: CandidateHistory, status: CandidateStatus) -> CandidateView:
    return CandidateView(past.proposal.candidate, candidate_spec(view.ledger.name, past.proposal), status)
