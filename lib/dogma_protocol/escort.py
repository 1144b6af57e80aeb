"""What our containers do for the workload in their pod: `fetch` runs before it, and `publish` beside it."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from dogma_protocol import blobs, exits, jobs, transfer
from dogma_protocol.errors import StoreError
from dogma_protocol.store import Store

T = TypeVar("T")

_SNAPSHOT_SECONDS, _LAST_SNAPSHOT_SECONDS = 0.5, 10
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 2  # Between two looks for the workload's exit.
_FETCH_PATIENCE_SECONDS, _LONGEST_RETRY_SECONDS = 120, 30


class Escort:
    def __init__(self, store: Store, job_id: str, inputs: Path) -> None:
        self._store, self._inputs = store, inputs
        self._job = _patiently(lambda: blobs.load(store, job_id, jobs.Job), _FETCH_PATIENCE_SECONDS)
        self._stopped_at = math.inf

    def fetch(self) -> None:
        _patiently(lambda: transfer.fetch(self._store, self._job, self._inputs), _FETCH_PATIENCE_SECONDS)

    def stop(self) -> None:
        """The workload is told to stop when we are, so from now on even its exit with 0 is no success."""
        self._stopped_at = min(self._stopped_at, time.monotonic())

    def publish(self, outputs: Path | None, attempt: str) -> bool:
        """Waits for the workload's end, and says whether it succeeded. Only the first rank has `outputs`."""
        snapshots = None
        if outputs and self._job.stage == "train":
            snapshots = _Snapshots(transfer.Follower(self._store, self._job, outputs))
        ending = self._wait(attempt, outputs, snapshots)
        if not (ending and ending.succeeded and self._stopped_at == math.inf):
            if snapshots:
                snapshots.finish()
            return False
        if snapshots:
            snapshots.abandon()
        if outputs:
            # Not until now: the operator may have been away.
            seconds = min(time.time(), ending.at + 1) - (self._inputs / "request.json").stat().st_mtime
            # Giving up would throw finished work away, so this goes on even if we are told to stop.
            _patiently(lambda: transfer.publish(self._store, self._job, outputs, attempt, max(seconds, 0)))
        return True

    def _wait(self, attempt: str, outputs: Path | None, snapshots: "_Snapshots | None") -> exits.Exit | None:
        """A result or a signal only hints that the end is near: we then look often, and less so as time passes."""
        looked_at, written_at = -math.inf, math.inf
        while True:
            now = time.monotonic()
            if outputs and os.path.lexists(outputs / "result.json"):
                written_at = min(written_at, now)
            is_saving = snapshots and written_at > now and snapshots.is_one_expected(self._stopped_at)
            if now >= self._stopped_at and not is_saving:
                return None
            hint_age = abs(now - min(written_at, self._stopped_at))
            if now >= looked_at + min(hint_age / 20, _LONGEST_PAUSE):
                looked_at = now
                with suppress(StoreError):
                    if ending := exits.find(self._store, self._job.id, attempt):
                        return ending
            time.sleep(_SHORTEST_PAUSE)


class _Snapshots:
    """Uploads them in the background. A fault in that must not cost the run."""

    def __init__(self, follower: transfer.Follower) -> None:
        self._follower, self._is_over, self._found_at = follower, threading.Event(), -math.inf
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def is_one_expected(self, stopped_at: float) -> bool:
        """A workload may save its last snapshot only once it is told to stop."""
        return self._found_at < stopped_at and time.monotonic() < stopped_at + _LAST_SNAPSHOT_SECONDS

    def abandon(self) -> None:
        self._is_over.set()

    def finish(self) -> None:
        self.abandon()
        self._thread.join()
        self._catch_up()

    def _follow(self) -> None:
        pause = _SNAPSHOT_SECONDS
        while not self._is_over.wait(pause):
            pause = _SNAPSHOT_SECONDS if self._catch_up() else min(pause * 2, _LONGEST_RETRY_SECONDS)

    def _catch_up(self) -> bool:
        began = time.monotonic()
        try:
            if self._follower.catch_up():
                self._found_at = began
        except Exception as error:
            print(f"A snapshot was not uploaded: {error}", file=sys.stderr, flush=True)
            return False
        return True


def _patiently(action: Callable[[], T], patience: float = math.inf) -> T:
    try:
        return action()
    except StoreError as error:
        print(f"{error} Trying again.", file=sys.stderr, flush=True)
    import tenacity  # Only now, since the next container waits for this one.

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(StoreError),
        stop=tenacity.stop_after_delay(patience),
        wait=tenacity.wait_exponential(max=_LONGEST_RETRY_SECONDS),
        reraise=True,
    )(action)
