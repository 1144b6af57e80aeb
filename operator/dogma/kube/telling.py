"""When a pointer's followers are told of a decision. A write of status costs as much as the start of a Job."""

import time
from collections.abc import Callable

from dogma.loop.decide import Decision
from dogma.loop.jobs import NOT_STARTED

_LONGEST_SECONDS = 30


class Telling:
    def __init__(self, tell: Callable[[Decision], None], is_busy: Callable[[], bool]) -> None:
        """`is_busy` says whether other pointers are waiting for a worker."""
        self._tell, self._is_busy = tell, is_busy
        self._revision = 0
        self._entries = 0  # Those that were told in full, and the starts since then.
        self._put_off_at: float | None = None

    @property
    def is_owed(self) -> bool:
        return self._put_off_at is not None

    def consider(self, decision: Decision) -> None:
        self._entries += decision.is_start
        state, head = decision.view.state, decision.view.head.number
        # A new revision is told at once: a rollback must reach consumers whatever fails after it.
        is_move, self._revision = state.revision != self._revision, state.revision
        if decision.event is None:
            if not is_move and head == self._entries and self._can_wait(decision):
                self._put_off_at = self._put_off_at or time.monotonic()
                return
            self._entries, self._put_off_at = head, None
        if is_move or decision.event is None:
            self._tell(decision)

    def _can_wait(self, decision: Decision) -> bool:
        """Mere progress waits for other pointers to get their Jobs, and for a moment for its own Job's pod."""
        if self._put_off_at is None:
            return NOT_STARTED in decision.situation.seen.values() or self._is_busy()
        return time.monotonic() - self._put_off_at < _LONGEST_SECONDS and self._is_busy()
