"""What a candidate's Jobs cost. Each attempt leaves a receipt as it ends, which the next verdict bills."""

from collections.abc import Iterator
from contextlib import suppress

from dogma.ledger import totals
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Metered, Usage
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma_protocol.errors import CorruptError
from dogma_protocol.jobs import Job
from dogma_protocol.records import Stored, hex_of

STAGES = ("train", "challenge")  # An audit belongs to no candidate, and has no GPU.
OUTCOMES = ("succeeded", "failed", "interrupted")


class Receipt(Stored):
    usage: dict[str, Usage]  # By stage/outcome.


def receipts_of(ledger: Ledger, candidate: str) -> str:
    return f"usage/{ledger.entries.pointer}/{candidate}/"


def note(ledger: Ledger, candidate: str, job: Job, outcome: str, attempt: str, used: Usage) -> None:
    """Create-only, so an attempt counts once however many saw it end. A Job succeeds only once."""
    if job.stage in STAGES:
        name = hex_of(job.id) if outcome == "succeeded" else attempt
        receipt = Receipt(usage={f"{job.stage}/{outcome}": used})
        ledger.store.create(receipts_of(ledger, candidate) + name, [receipt.to_bytes()])


def bills(past: CandidateHistory) -> Iterator[dict[str, Usage]]:
    return (dated.event.usage or {} for dated in past.events if isinstance(dated.event, Metered))


def unbilled(view: LedgerView, candidate: str) -> dict[str, Usage]:
    """What it has cost since the last entry about it."""
    receipts = []
    for key in view.store.list(receipts_of(view.ledger, candidate)):
        with suppress(CorruptError):  # No verdict waits for bookkeeping.
            receipts.append(view.store.get_record(key, Receipt).usage)
    past = view.candidate(candidate) if receipts else None
    return totals.summed(receipts, bills(past) if past else ())


def billed(view: LedgerView, event: Metered) -> Metered:
    return event.replace(usage=unbilled(view, event.candidate) or None)
