"""Tells each receiver once of each stall that lasts. It reads no entry, so it also tells of a damaged ledger."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from dogma.api.notify import Receiver
from dogma.followers.notices import Notice
from dogma.followers.notifying import Attempts, Send, folder_of
from dogma.ledger.chain import Ledger
from dogma.loop.reconcile import Clock, utc_now
from dogma.status.stalls import Stall
from dogma_protocol.records import digest_of, hex_of

# Resources that are applied together stall on each other for a moment.
TOLD_AFTER = timedelta(seconds=30)
# A Job that keeps failing is not stalled while it is tried again.
OVER_AFTER = timedelta(minutes=15)


class StallFollower:
    def __init__(
        self, ledger: Ledger, send: Send, complain: Callable[[str], None], clock: Clock = utc_now
    ) -> None:
        self._ledger, self._store, self._clock = ledger, ledger.store, clock
        self._send, self._attempts = send, Attempts(complain, clock)
        # By receiver, the keys that mark what it was told, each with when that stall was last seen.
        self._told: dict[str, dict[str, datetime]] = {}

    def notify(self, stalls: Mapping[Stall, datetime], receivers: Sequence[Receiver]) -> None:
        """Each stall comes with the time at which it began."""
        for receiver in receivers:
            if "Stalled" in receiver.events:
                self._attempts.make(receiver, partial(self._tell, receiver, stalls))

    def _tell(self, receiver: Receiver, stalls: Mapping[Stall, datetime]) -> None:
        now, folder = self._clock(), f"{folder_of(self._ledger, receiver.name)}stalls/"
        if receiver.name not in self._told:
            self._told[receiver.name] = dict.fromkeys(self._store.list(folder), now)
        told = self._told[receiver.name]
        for stall, since in stalls.items():
            if (key := folder + _hash(stall.resource, stall.reason)) in told:
                told[key] = now
            elif now - since >= TOLD_AFTER:
                self._send(receiver, _notice(stall, since, _hash(key, since.isoformat())))
                told[key] = now  # First, since the stall may be that the store is down.
                self._store.create(key, [b"{}"])
        for key in [key for key, seen in told.items() if now - seen > OVER_AFTER]:
            self._store.delete(key)
            del told[key]


def _notice(stall: Stall, since: datetime, name: str) -> Notice:
    message = f"{stall.resource} is stalled ({stall.reason}). {stall.message}"
    return Notice("Stalled", name, since, stall.resource, message, details={"reason": stall.reason})


def _hash(*parts: str) -> str:
    return hex_of(digest_of(" ".join(parts).encode()))
