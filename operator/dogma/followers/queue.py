"""A work queue of pointers: each is worked on by one thread at a time, however often it is added.

kopf queues by object, and cannot be woken from outside; a pointer's work comes from objects of five kinds.
"""

import logging
import random
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from dogma.loop.retries import Backoff
from dogma_protocol.errors import DogmaError

Key = tuple[str, str]  # A pointer's namespace and name.

_BACKOFF = Backoff(timedelta(seconds=0.2), timedelta(minutes=1))
# Work that was asked for with a delay can bear more: it gives way to other work for so many times as long.
_PATIENCE, _LONGEST_PATIENCE_SECONDS = 15, 15

log = logging.getLogger(__name__)


class _Turn(NamedTuple):
    due: float
    pressing: float  # From when it gives way to nothing newer.


class WorkQueue:
    def __init__(
        self,
        work: Callable[[Key], float | None],
        on_failure: Callable[[Exception], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`work` returns the seconds after which it wants to be called again, if it does."""
        self._work, self._on_failure, self._clock = work, on_failure, clock
        self._changed = threading.Condition()
        self._waiting: dict[Key, _Turn] = {}
        self._started: dict[Key, float] = {}
        self._failures: dict[Key, int] = {}

    def add(self, key: Key, delay: float = 0) -> None:
        with self._changed:
            due = self._clock() + delay
            turn = _Turn(due, due + min(delay * _PATIENCE, _LONGEST_PATIENCE_SECONDS))
            known = self._waiting.get(key)
            self._waiting[key] = _Turn(*map(min, turn, known or turn))
            if (known is None or due < known.due) and key not in self._started:
                self._changed.notify()

    def start(self, workers: int) -> None:
        for _ in range(workers):
            threading.Thread(target=self._serve, daemon=True).start()

    def depth(self) -> int:
        with self._changed:
            now = self._clock()
            return sum(turn.due <= now for turn in self._waiting.values())

    def pressing(self) -> int:
        """How many of those that are due give way to no other."""
        with self._changed:
            now = self._clock()
            return sum(turn.pressing <= now for turn in self._waiting.values())

    def longest_wait(self) -> float:
        """For how long a pointer has been due or in work. It grows without end if the queue is stuck."""
        with self._changed:
            now = self._clock()
            return now - min([now, *(turn.due for turn in self._waiting.values()), *self._started.values()])

    def _serve(self) -> None:
        while True:
            key = self._take()
            delay = self._attempt(key)
            with self._changed:
                if delay is not None:
                    self.add(key, delay)
                del self._started[key]

    def _take(self) -> Key:
        with self._changed:
            while True:
                now = self._clock()
                free = [(turn, key) for key, turn in self._waiting.items() if key not in self._started]
                if ready := [(turn.pressing, key) for turn, key in free if turn.due <= now]:
                    key = min(ready)[1]
                    del self._waiting[key]
                    self._started[key] = now
                    if len(free) > 1:  # This may have been the only worker that kept the time.
                        self._changed.notify()
                    return key
                self._changed.wait(min(free)[0].due - now if free else None)

    def _attempt(self, key: Key) -> float | None:
        try:
            delay = self._work(key)
        except Exception as error:
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            self._on_failure(error)
            details = {"pointer": "/".join(key), "failures": failures}
            log.warning(
                "Reconcile failed: %s", error, extra=details, exc_info=not isinstance(error, DogmaError)
            )
            return _BACKOFF.after(failures).total_seconds() * random.uniform(0.8, 1)
        self._failures.pop(key, None)
        return delay
