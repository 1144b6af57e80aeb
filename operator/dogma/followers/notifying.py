"""Gets each notice to each receiver at least once, in the ledger's order. The store keeps how far that has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from dogma.api.notify import Receiver
from dogma.followers import notices
from dogma.followers.notices import Notice
from dogma.ledger.chain import Ledger
from dogma.ledger.view import LedgerView
from dogma.loop.reconcile import Clock, utc_now
from dogma.loop.retries import Backoff
from dogma_protocol.errors import DogmaError, StoreError
from dogma_protocol.store import countdown, number_of

Send = Callable[[Receiver, Notice], None]

_ENTRIES_BETWEEN_MARKS = 256


@dataclass
class _Progress:
    """Of one receiver."""

    folder: str
    entry: int
    marked: int


class Attempts:
    """A receiver that fails is complained of, and left alone for a while. It holds up no other."""

    def __init__(self, complain: Callable[[str], None], clock: Clock) -> None:
        self._complain, self._clock = complain, clock
        self._failing: dict[str, tuple[int, datetime]] = {}

    def make(self, receiver: Receiver, tell: Callable[[], None]) -> datetime | None:
        """Returns when to try again, if that is needed."""
        failures, not_before = self._failing.get(receiver.name, (0, self._clock()))
        if not_before > self._clock():
            return not_before
        try:
            tell()
        except StoreError:
            raise
        except DogmaError as error:
            self._complain(f"{receiver.name} could not be told, and is tried again. {error}")
            self._failing[receiver.name] = failures + 1, self._clock() + Backoff().after(failures + 1)
            return self._failing[receiver.name][1]
        self._failing.pop(receiver.name, None)
        return None


def folder_of(ledger: Ledger, receiver: str) -> str:
    """What it has been told."""
    return f"notices/{ledger.entries.pointer}/{receiver}/"


class NoticeFollower:
    def __init__(
        self, ledger: Ledger, send: Send, complain: Callable[[str], None], clock: Clock = utc_now
    ) -> None:
        self._ledger, self._store, self._clock = ledger, ledger.store, clock
        self._send, self._attempts = send, Attempts(complain, clock)
        self._progress: dict[tuple[str, int], _Progress] = {}

    def notify(self, view: LedgerView, receivers: Sequence[Receiver]) -> float | None:
        """Returns the seconds after which to be called again."""
        declared, retries = view.state.production.receivers if view.state.production else {}, []
        for receiver in (each for each in receivers if each.name in declared):
            progress = self._progress_of(receiver.name, declared[receiver.name])
            if retry := self._attempts.make(
                receiver, partial(self._tell, receiver, progress, view.head.number)
            ):
                retries.append(retry)
        return max((min(retries) - self._clock()).total_seconds(), 0) if retries else None

    def _tell(self, receiver: Receiver, progress: _Progress, head: int) -> None:
        for number in range(progress.entry + 1, head + 1):
            notice = notices.of_entry(self._ledger, self._ledger.event(number))
            is_wanted = notice is not None and notice.occasion in receiver.events
            if notice and is_wanted:
                self._send(receiver, notice)
            progress.entry = number
            if is_wanted or number - progress.marked >= _ENTRIES_BETWEEN_MARKS:
                self._store.create(progress.folder + countdown(number), [b"{}"])
                self._store.delete(progress.folder + countdown(progress.marked))
                progress.marked = number

    def _progress_of(self, name: str, declared: int) -> _Progress:
        if (name, declared) not in self._progress:
            folder = f"{folder_of(self._ledger, name)}entries/"
            marked = next(map(number_of, self._store.list(folder)), 0)
            self._progress[name, declared] = _Progress(folder, max(marked, declared), marked)
        return self._progress[name, declared]
