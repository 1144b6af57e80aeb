"""A work queue of pointers: each is worked on by one thread at a time, however often it is added.

kopf queues by object, and cannot be woken from outside; a pointer's work comes from objects of five kinds.
"""

import logging
import math
import random
import threading
import time
from collections.abc import Callable

from dogma_protocol.errors import DogmaError

Key = tuple[str, str]  # A pointer's namespace and name.

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.2, 60

log = logging.getLogger(__name__)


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
        self._due: dict[Key, float] = {}
        self._started: dict[Key, float] = {}
        self._failures: dict[Key, int] = {}

    def add(self, key: Key, delay: float = 0) -> None:
        with self._changed:
            due = self._clock() + delay
            if due < self._due.get(key, math.inf):
                self._due[key] = due
                self._changed.notify()

    def start(self, workers: int) -> None:
        for _ in range(workers):
            threading.Thread(target=self._serve, daemon=True).start()

    def depth(self) -> int:
        with self._changed:
            return sum(due <= self._clock() for due in self._due.values())

    def longest_wait(self) -> float:
        """For how long a pointer has been due or in work. It grows without end if the queue is stuck."""
        with self._changed:
            now = self._clock()
            return now - min([now, *self._due.values(), *self._started.values()])

    def _serve(self) -> None:
        while True:
            key = self._take()
            delay = self._attempt(key)
            with self._changed:
                del self._started[key]
                self._changed.notify()
            if delay is not None:
                self.add(key, delay)

    def _take(self) -> Key:
        with self._changed:
            while True:
                free = ((due, key) for key, due in self._due.items() if key not in self._started)
                due, key = min(free, default=(None, None))
                if due is not None and key is not None and due <= self._clock():
                    del self._due[key]
                    self._started[key] = self._clock()
                    self._changed.notify()
                    return key
                self._changed.wait(None if due is None else due - self._clock())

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
            pause = min(_FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 16), _LAST_RETRY_SECONDS)
            return float(pause * random.uniform(0.8, 1))
        self._failures.pop(key, None)
        return delay
