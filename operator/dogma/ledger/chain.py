"""A pointer's append-only, hash-chained ledger. Entry n+1 is a create-only write, so one writer wins."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from threading import Lock

from cachetools import LRUCache
from pydantic import ConfigDict

from dogma.api.pointer import Request
from dogma.ledger import live
from dogma.ledger.effects import apply
from dogma.ledger.entries import Entries
from dogma.ledger.events import AboutCandidate, Event, Proposed, Requested
from dogma.ledger.snapshot import Entry, State
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Stored, hex_of
from dogma_protocol.store import Store

_CACHED_EVENTS = 32  # Beside the proposals of rounds in flight, which every decision reads.
_SAMPLED_MARKERS = 4
_MARKER = b'{"format":1}'


@dataclass(frozen=True)
class Head:
    number: int
    digest: str | None
    state: State


@dataclass(frozen=True)
class DatedEvent:
    """An event, without the snapshot that makes an entry heavy."""

    number: int
    time: datetime
    event: Event


class _WithoutSnapshot(Stored):
    model_config = ConfigDict(extra="ignore")

    time: datetime
    event: Event


class Ledger:
    """One thread may write while others read."""

    def __init__(self, store: Store, namespace: str, name: str) -> None:
        self.store, self.namespace, self.name = store, namespace, name
        self.entries = Entries(store, f"{namespace}/{name}")
        self._prefix = f"ledgers/{namespace}/{name}/"
        self._head = Head(0, None, State())
        self.first_seen: int | None = None  # The head that was found at first.
        self._published = 0  # The newest revision that is known to have its live record.
        self._lock = Lock()
        self._events: LRUCache[int, DatedEvent] = LRUCache(_CACHED_EVENTS)
        self._proposals: dict[int, DatedEvent] = {}
        self._written: LRUCache[int, tuple[Entry, str]] = LRUCache(2)

    @property
    def last_seen(self) -> int:
        return self._head.number

    def head(self) -> Head:
        """The newest entry, asked of the store every time. Refuses a ledger that has lost its end."""
        known, exists, key = self._head.number, self.store.exists, self.entries.key
        if known and not exists(key(known + 1)) and exists(key(known)):
            return self._head
        newest, head = self.entries.newest(), self._head
        if newest < known:
            raise self.entries.cut_short(known, "what this process has read", "restart it")
        if newest > known:
            entry, digest = self.read(newest)
            head = Head(newest, digest, entry.state)
        if not known:
            self.require_whole(head.state)
        if self.first_seen is None:
            self.first_seen = head.number
        self._head = head
        return head

    def require_whole(self, state: State | None = None) -> None:
        """Looks for traces of entries past the end: given its `state`, only where they are likely."""
        record = next(live.stored(self.entries), None)
        self._published = record.revision if record else 0
        prefixes: Iterable[str] = ["candidates/"]
        if state and record:
            coming = [f"{cycle}-{counts.round + 1}" for cycle, counts in state.cycles.items()]
            names = ((claimed.candidate for claimed in state.in_flight), coming)
            prefixes = (f"candidates/{name}/" for some in names for name in islice(some, _SAMPLED_MARKERS))
        # A marker is written before its entry, so it shows only that the one before had been.
        reached = {key: _number(key) - 1 for each in prefixes for key in self.store.list(self._prefix + each)}
        reached |= {live.key_of(self.entries, record.revision): record.entry} if record else {}
        newest = self.entries.newest() if reached else 0
        if witnesses := [key for key, number in reached.items() if number > newest]:
            witness = max(reversed(witnesses), key=reached.__getitem__)
            raise self.entries.cut_short(
                reached[witness], f"{self.store.uri}/{witness}", "delete that object"
            )

    def append(self, head: Head, event: Event, time: datetime) -> Head | None:
        """Records a decision that was made on `head`. None means that another writer came first."""
        number = head.number + 1
        state = apply(head.state, event, number)
        entry = Entry(number=number, previous=head.digest, time=time, event=event, state=state)
        # Markers are written first, so that no entry lacks one; a loser's is told apart when it is read.
        if number == 1:
            self.store.create(f"pointers/{self.entries.pointer}", [_MARKER])
        if state.live and state.revision > head.state.revision:
            live.announce(self.entries, state.revision)
        for subject in _subjects(event):
            self.store.create(f"{self._prefix}{subject}{number:09d}", [_MARKER])
        if not (digest := self.entries.create(number, entry.to_bytes())):
            return None
        self._head = Head(number, digest, state)
        with self._lock:
            self._written[number] = (entry, digest)
        self._remember(DatedEvent(number, time, event))
        return self._head

    def publish(self, head: Head) -> None:
        """Tells consumers what is live. It also makes up for a writer that was killed before it could."""
        if head.state.live and head.state.revision > self._published:
            live.publish(self.entries, head.state.last_move, self._published)
            self._published = head.state.revision

    def event(self, number: int) -> DatedEvent:
        with self._lock:
            known = self._proposals.get(number) or self._events.get(number)
        return known or self._remember(self._read_event(number))

    def read(self, number: int) -> tuple[Entry, str]:
        """An entry and its digest, verified."""
        with self._lock:
            if number in self._written:
                return self._written[number]
        body, digest = self.entries.read(number)
        entry = Entry.from_bytes(body, where := self.entries.where(number))
        if entry.number != number:
            raise CorruptError(f"{where} holds entry {entry.number}. Restore it from a backup.")
        return entry, digest

    def events(self, last: int, first: int = 1) -> Iterator[DatedEvent]:
        return self.store.read_ahead(self._read_event, range(first, last + 1))

    def about(self, subject: str | Request, last: int) -> list[DatedEvent]:
        """The events up to `last` that concern a candidate or a request, at a cost that history does not raise."""
        folder = _folder_of(subject)
        numbers = [_number(key) for key in self.store.list(self._prefix + folder)]
        found = (self.event(number) for number in numbers if number <= last)
        return [dated for dated in found if folder in _subjects(dated.event)]

    def _remember(self, dated: DatedEvent) -> DatedEvent:
        with self._lock:
            self._events[dated.number] = dated
            if isinstance(dated.event, Proposed):
                known = self._proposals | {dated.number: dated}
                in_flight = (claimed.entry for claimed in self._head.state.in_flight)
                self._proposals = {number: known[number] for number in in_flight if number in known}
        return dated

    def _read_event(self, number: int) -> DatedEvent:
        entry = _WithoutSnapshot.from_bytes(self.entries.read(number)[0], self.entries.where(number))
        return DatedEvent(number, entry.time, entry.event)


def _subjects(event: Event) -> Iterator[str]:
    if isinstance(event, AboutCandidate):
        yield _folder_of(event.candidate)
    if isinstance(event, Requested) and event.request:
        yield _folder_of(event.request)


def _folder_of(subject: str | Request) -> str:
    return f"candidates/{subject}/" if isinstance(subject, str) else f"requests/{hex_of(subject.identity())}/"


def _number(marker: str) -> int:
    return int(marker.rpartition("/")[2])
