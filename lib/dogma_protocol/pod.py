"""Our own containers in a Job's pod, the only ones that hold the store's credentials.

python -m dogma_protocol.pod fetch|snapshots|publish
"""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from dogma_protocol.errors import DogmaError, StoreError

INPUTS, OUTPUTS = "/dogma/in", "/dogma/out"
REFUSED = 3  # The exit code for bytes that are at fault, as opposed to the store.
_POLL_SECONDS = 0.5
_LAST_SNAPSHOT_SECONDS = 10
_FETCH_PATIENCE_SECONDS = 120


def main(step: str) -> None:
    inputs, outputs = Path(os.environ["DOGMA_IN"]), Path(os.environ["DOGMA_OUT"])
    stop = _Stop(outputs)
    # As a container's first process we get no default action, and would sit out the grace period.
    signal.signal(signal.SIGTERM, lambda *_: stop.ask() if step == "snapshots" else sys.exit(143))
    if step != "fetch" and os.environ.get("DOGMA_RANK", "0") != "0":
        if step == "snapshots":
            stop.asked.wait()
        return
    # The sidecar starts beside `fetch`, and would take a core from it just to import what it may never need.
    while step == "snapshots" and not any((outputs / name).exists() for name in ("resume", "progress.json")):
        if not stop.wait():
            return

    from dogma_protocol import blobs, jobs, transfer
    from dogma_protocol.store import open_store

    store = open_store(os.environ["DOGMA_STORE"])

    def work() -> None:
        job = blobs.load(store, os.environ["DOGMA_JOB"], jobs.Job)
        if step == "fetch":
            transfer.fetch(store, job, inputs)
        elif step == "publish":
            transfer.publish(store, job, outputs, os.environ["DOGMA_ATTEMPT"], seconds)
        else:
            follower = transfer.Follower(store, job, outputs)
            while stop.wait():
                was_asked = stop.asked.is_set()
                if follower.catch_up() and was_asked:
                    return

    seconds = time.time() - (inputs / "request.json").stat().st_mtime if step == "publish" else 0
    # Giving up on a publish would throw finished work away.
    _patiently(work, _FETCH_PATIENCE_SECONDS if step == "fetch" else math.inf)


class _Stop:
    """An evicted workload is told to stop when the sidecar is, and may only then save its last snapshot."""

    def __init__(self, outputs: Path) -> None:
        self.asked, self._outputs, self._deadline = threading.Event(), outputs, 0.0

    def ask(self) -> None:
        self._deadline = time.monotonic() + _LAST_SNAPSHOT_SECONDS
        self.asked.set()

    def wait(self) -> bool:
        """Pauses. False once no snapshot is to be expected any more."""
        if not self.asked.wait(_POLL_SECONDS):
            return True
        if (self._outputs / "result.json").exists() or time.monotonic() > self._deadline:
            return False
        time.sleep(_POLL_SECONDS / 4)
        return True


def _patiently(action: Callable[[], None], patience: float) -> None:
    try:
        return action()
    except StoreError as error:
        print(f"{error} Trying again.", file=sys.stderr, flush=True)
    import tenacity  # Only now, since the next container waits for this one.

    tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(StoreError),
        stop=tenacity.stop_after_delay(patience),
        wait=tenacity.wait_exponential(max=30),
        reraise=True,
    )(action)
    return None


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except DogmaError as failure:
        print(failure, file=sys.stderr, flush=True)
        sys.exit(1 if isinstance(failure, StoreError) else REFUSED)
    # The next container waits for our exit, and tearing down boto3 and pydantic takes a tenth of a second.
    os._exit(0)
