"""Requests take turns at the model. A long one then blocks no other, and none slows the step of another."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_SLICE_SECONDS = 0.02


class AbandonedError(Exception):
    """Nobody waits for the answer any more."""


class Turns:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.line: deque[Turn] = deque()  # The first has the model.


class Turn:
    """One request's place in the line. `run` and `pause` belong to its thread; `abandon` is for any."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self._is_abandoned, self._since = turns, False, 0.0

    def run(self, work: Callable[["Turn"], T]) -> T:
        try:
            self._wait()
            return work(self)
        finally:
            self._leave()

    def pause(self, _: int = 0) -> None:
        """For the work to call between its steps."""
        if self._is_abandoned or time.monotonic() - self._since > _SLICE_SECONDS:
            self._leave()
            self._wait()

    def abandon(self) -> None:
        with self._turns.changed:
            self._is_abandoned = True
            self._turns.changed.notify_all()

    def _wait(self) -> None:
        with self._turns.changed:
            self._turns.line.append(self)
            self._turns.changed.wait_for(lambda: self._is_abandoned or self._turns.line[0] is self)
            self._since = time.monotonic()
            if self._is_abandoned:
                raise AbandonedError

    def _leave(self) -> None:
        with self._turns.changed:
            self._turns.line.remove(self)
            self._turns.changed.notify_all()
