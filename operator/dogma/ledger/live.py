"""The record of what is live: all that a consumer reads. Its fields keep their meaning in every release."""

import json
from collections.abc import Iterator
from itertools import takewhile

from pydantic import ConfigDict, ValidationError

from dogma.ledger.entries import Entries
from dogma_protocol import jobs
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Digest, Record
from dogma_protocol.store import countdown

_COMING = ".next"  # It lists just after its revision's record.


class LiveRecord(Record):
    """One for each revision."""

    # A consumer may be older than the operator.
    model_config = ConfigDict(extra="ignore")

    format: int = 1
    revision: int
    candidate: str
    checkpoint: Digest
    home: str  # The checkpoint's files are below it, in the folder that its digest names.
    withdrawn: list[Digest] = []
    entry: int  # The one that made this revision.
    entry_digest: Digest


def key_of(entries: Entries, revision: int) -> str:
    return f"live/{entries.pointer}/{countdown(revision)}"


def announce(entries: Entries, revision: int) -> None:
    """Comes before the entry. Should its writer die before the record, consumers know to look further."""
    entries.store.create(key_of(entries, revision) + _COMING, [b"{}"])


def stored(entries: Entries) -> Iterator[LiveRecord]:
    """Newest first."""
    for key in entries.store.list(f"live/{entries.pointer}/"):
        try:
            if not key.endswith(_COMING):
                yield LiveRecord.model_validate_json(entries.store.get(key))
        except ValidationError:
            remedy = "Delete it, and `dogma run` or the operator writes it again."
            raise CorruptError(f"{entries.store.uri}/{key} is damaged. {remedy}") from None


def records(entries: Entries) -> Iterator[LiveRecord]:
    """Newest first. The ledger is read only if the newest is not written yet, or was never: 0.1.0 stored none."""
    first = next(entries.store.list(f"live/{entries.pointer}/"), _COMING)
    if first.endswith(_COMING) and (newest := entries.newest()):
        last_move = json.loads(entries.read(newest)[0])["state"]["lastMove"]
        if (known := next(stored(entries), None)) is None or known.entry < last_move:
            return derived(entries, last_move)
    return stored(entries)


def derived(entries: Entries, last_move: int) -> Iterator[LiveRecord]:
    """What the ledger says that the records are, from the entry `last_move` backwards."""
    while last_move:
        body, digest = entries.read(last_move)
        state = json.loads(body)["state"]
        if "live" not in state:
            return
        model = state["live"]["model"]
        yield LiveRecord(
            revision=state["revision"],
            candidate=model["candidate"],
            checkpoint=model["checkpoint"],
            home=jobs.home_of(model["job"]),
            withdrawn=state["withdrawn"],
            entry=last_move,
            entry_digest=digest,
        )
        last_move = json.loads(entries.read(last_move - 1)[0])["state"]["lastMove"]


def publish(entries: Entries, last_move: int, known_revision: int) -> None:
    """Writes the records after `known_revision`, newest first."""
    for record in takewhile(lambda each: each.revision > known_revision, derived(entries, last_move)):
        entries.store.create(key_of(entries, record.revision), [record.to_bytes()])
        if record.revision == known_revision + 1:
            return
