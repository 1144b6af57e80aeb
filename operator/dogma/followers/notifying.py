"""Gets each notice to each receiver at least once, in the ledger's order. The store keeps how far that has got."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dogma.api.notify import Receiver
from dogma.followers import notices
from dogma.followers.notices import Notice
from dogma.followers.stalls import Stalls
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.loop.reconcile import Clock, utc_now
from dogma_protocol.errors import DogmaError, StoreError
from dogma_protocol.store import countdown, number_of

Send = Callable[[Receiver, Notice], None]

_FIRST_RETRY, _LAST_RETRY = timedelta(seconds=2), timedelta(minutes=5)
_ENTRIES_BETWEEN_MARKS = 256


@dataclass
class _Progress:
    """Of one receiver."""

    folder: str
    entry: int
    marked: int
    told: set[str]  # The ids of stalls.
    failures: int = 0
    not_before: datetime | None = None


class NoticeFollower:
    def __init__(
        self, ledger: Ledger, send: Send, complain: Callable[[str], None], clock: Clock = utc_now
    ) -> None:
        self._ledger, self._store, self._clock = ledger, ledger.store, clock
        self._send, self._complain = send, complain
        self._progress: dict[tuple[str, int], _Progress] = {}
        self._stalls: Stalls | None = None

    def notify(self, decision: Decision, receivers: Sequence[Receiver]) -> float | None:
        """Returns the seconds after which to be called again."""
        production, now = decision.view.state.production, self._clock()
        if not (production and production.receivers):
            return None
        stalls = self._stalls = self._stalls or Stalls(self._ledger, now)
        if decision.event is None:  # Only such a decision says what everything waits for.
            stalls.update(decision, now)
        later = [time for time, _ in stalls.due if time > now]
        for receiver in receivers:
            if (declared := production.receivers.get(receiver.name)) is None:
                continue
            progress = self._progress_of(receiver.name, declared)
            if progress.not_before is None or progress.not_before <= now:
                self._attempt(receiver, progress, decision.view.head.number, stalls)
            later += filter(None, [progress.not_before])
        return max((min(later) - self._clock()).total_seconds(), 0) if later else None

    def _attempt(self, receiver: Receiver, progress: _Progress, head: int, stalls: Stalls) -> None:
        try:
            self._tell_entries(receiver, progress, head)
            self._tell_stalls(receiver, progress, stalls)
        except StoreError:
            raise
        except DogmaError as error:
            self._complain(f"{receiver.name} could not be told, and is tried again. {error}")
            progress.not_before = self._clock() + min(
                _FIRST_RETRY * 2 ** min(progress.failures, 10), _LAST_RETRY
            )
            progress.failures += 1
        else:
            progress.failures, progress.not_before = 0, None

    def _tell_entries(self, receiver: Receiver, progress: _Progress, head: int) -> None:
        for number in range(progress.entry + 1, head + 1):
            notice = notices.of_entry(self._ledger, self._ledger.event(number))
            is_wanted = notice is not None and notice.occasion in receiver.events
            if notice and is_wanted:
                self._send(receiver, notice)
            progress.entry = number
            if is_wanted or number - progress.marked >= _ENTRIES_BETWEEN_MARKS:
                self._store.create(f"{progress.folder}entries/{countdown(number)}", [b"{}"])
                self._store.delete(f"{progress.folder}entries/{countdown(progress.marked)}")
                progress.marked = number

    def _tell_stalls(self, receiver: Receiver, progress: _Progress, stalls: Stalls) -> None:
        for over in progress.told - stalls.ids:
            self._store.delete(f"{progress.folder}stalls/{over}")
            progress.told.remove(over)
        for time, notice in stalls.due if "Stalled" in receiver.events else ():
            if time <= self._clock() and notice.id not in progress.told:
                self._send(receiver, notice)
                self._store.create(f"{progress.folder}stalls/{notice.id}", [b"{}"])
                progress.told.add(notice.id)

    def _progress_of(self, name: str, declared: int) -> _Progress:
        if (name, declared) not in self._progress:
            folder = f"notices/{self._ledger.entries.pointer}/receivers/{name}/"
            marked = next(map(number_of, self._store.list(f"{folder}entries/")), 0)
            told = {key.rpartition("/")[2] for key in self._store.list(f"{folder}stalls/")}
            self._progress[name, declared] = _Progress(folder, max(marked, declared), marked, told)
        return self._progress[name, declared]
