"""Prunes as a LivePointer's `retention` asks, whenever the ledger has grown."""

import logging

from dogma.api.pointer import Retention
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.loop.specs import Applied
from dogma.tools.prune import Pruner

log = logging.getLogger(__name__)


def retention_of(decision: Decision) -> Retention | None:
    pointer = decision.situation.specs.pointer
    return pointer.spec.retention if isinstance(pointer, Applied) else None


class RetentionFollower:
    def __init__(self, ledger: Ledger) -> None:
        """`ledger` is one of its own, since it is just another writer."""
        self._pruner = Pruner(ledger)
        self._pruned: object = None

    def prune(self, decision: Decision) -> bool:
        """Says whether anything was deleted."""
        retention = retention_of(decision)
        if retention is None or (occasion := (decision.view.head.number, retention)) == self._pruned:
            return False
        removals = self._pruner.prune(retention)
        for removal in removals:
            log.info("Deleted the %s of %s.", removal.what, removal.candidate)
        self._pruned = occasion
        return bool(removals)
