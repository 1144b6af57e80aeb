"""Gives each stall a notice with a stable id. A stall is in no entry, so the store keeps when it was first seen."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from dogma.followers.notices import Notice
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.status.stalls import Stall, stalls_of
from dogma_protocol.records import Stored, digest_of, hex_of

# Resources that are applied together stall on each other for a moment.
TOLD_AFTER = timedelta(seconds=30)
# A Job that keeps failing is not stalled while it is tried again.
OVER_AFTER = timedelta(minutes=15)


class FirstSeen(Stored):
    time: datetime


@dataclass
class _Stall:
    id: str
    first_seen: datetime
    changed: datetime  # When it last came or went.
    notice: Notice | None = None  # While it is there.


class Stalls:
    def __init__(self, ledger: Ledger, now: datetime) -> None:
        self._store, self._folder = ledger.store, f"notices/{ledger.entries.pointer}/stalls/"
        self._known = {key: self._load(key, now) for key in self._store.list(self._folder)}

    @property
    def ids(self) -> set[str]:
        return {stall.id for stall in self._known.values()}

    @property
    def due(self) -> list[tuple[datetime, Notice]]:
        """Those that are there, each with the time from which it is told."""
        return [(each.changed + TOLD_AFTER, each.notice) for each in self._known.values() if each.notice]

    def update(self, decision: Decision, now: datetime) -> None:
        for key, stall in list(self._known.items()):
            if stall.notice is None and now - stall.changed > OVER_AFTER:
                self._store.delete(key)
                del self._known[key]
        present = {
            self._folder + _hash(f"{each.resource} {each.reason}"): each for each in stalls_of(decision)
        }
        for key in present.keys() - self._known.keys():
            self._store.create(key, [FirstSeen(time=now).to_bytes()])
            self._known[key] = self._load(key, now)
        for key, stall in self._known.items():
            if (key in present) != (stall.notice is not None):
                stall.changed = now
            stall.notice = _notice(stall, present[key]) if key in present else None

    def _load(self, key: str, now: datetime) -> _Stall:
        time = FirstSeen.from_bytes(self._store.get(key), key).time
        return _Stall(_hash(f"{key} {time.isoformat()}"), time, now)


def _notice(known: _Stall, stall: Stall) -> Notice:
    message = f"{stall.resource} is stalled ({stall.reason}). {stall.message}"
    return Notice(
        "Stalled", known.id, known.first_seen, stall.resource, message, details={"reason": stall.reason}
    )


def _hash(text: str) -> str:
    return hex_of(digest_of(text.encode()))
