"""What a candidate's Jobs cost. Each attempt leaves a receipt as it ends, which the next verdict bills."""

from contextlib import suppress

from dogma.ledger import totals
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Metered, Usage
from dogma.ledger.view import LedgerView
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Stored

STAGES = ("train", "challenge")  # An audit belongs to no candidate, and has no GPU.
OUTCOMES = ("succeeded", "failed", "interrupted")


class Receipt(Stored):
    usage: dict[str, Usage]  # By stage/outcome.


def receipts_of(ledger: Ledger, candidate: str) -> str:
    return f"usage/{ledger.entries.pointer}/{candidate}/"


def billed(view: LedgerView, event: Metered) -> Metered:
    """With what its candidate has cost since the last entry about it."""
    receipts = []
    for key in view.store.list(receipts_of(view.ledger, event.candidate)):
        with suppress(CorruptError):  # No verdict waits for bookkeeping.
            receipts.append(Receipt.from_bytes(view.store.get(key), key).usage)
    past = view.candidate(event.candidate) if receipts else None
    earlier = (d.event.usage or {} for d in (past.events if past else ()) if isinstance(d.event, Metered))
    return event.replace(usage=totals.summed(receipts, earlier) or None)
