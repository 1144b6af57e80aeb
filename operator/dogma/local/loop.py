"""Drives one pointer on this machine until nothing is left to do."""

import threading
from collections.abc import Callable, Generator
from pathlib import Path

from dogma.followers.retention import RetentionFollower
from dogma.ledger.chain import Ledger
from dogma.local.manifests import Loop
from dogma.local.runner import ProcessRunner
from dogma.loop.decide import Decision
from dogma.loop.reconcile import Reconciler
from dogma.loop.runner import Failure, Task
from dogma_protocol import jobs
from dogma_protocol.errors import DogmaError
from dogma_protocol.jobs import Manifest
from dogma_protocol.store import Store

_REFRESH_SECONDS = 0.25


def run(store: Store, loop: Loop, on_wait: Callable[[], None]) -> Generator[Decision, None, None]:
    """Yields every decision, and between them the current one often enough to draw progress from."""
    ledger, changed = Ledger(store, loop.namespace, loop.name), threading.Event()
    with ProcessRunner(ledger, loop.folder_of, loop.parallelism, changed.set) as runner:
        if not runner.lock(wait=False):
            on_wait()
            runner.lock(wait=True)
        reconciler, retention = Reconciler(ledger, runner), RetentionFollower(ledger)
        while True:
            changed.clear()
            for decision in reconciler.reconcile(loop.specs):
                yield decision
            retention.prune(decision)
            if all(isinstance(decision.situation.seen[job_id], Failure) for job_id in decision.wanted):
                break
            changed.wait(_REFRESH_SECONDS)
        if not decision.view.state.in_flight:
            runner.sweep()


def run_one(ledger: Ledger, task: Task, folder: Path) -> Manifest:
    """Runs a Job that no decision asked for, unless it has run before."""
    store, changed = ledger.store, threading.Event()
    # Under a name of its own, it has its own scratch folder and lock: a `dogma run` sweeps the pointer's.
    apart = Ledger(store, ledger.namespace, f"{ledger.name}/one")
    with ProcessRunner(apart, lambda _: folder, 1, changed.set) as runner:
        runner.lock(wait=True)
        if jobs.find_manifest(store, task.id) is None:
            runner.ensure(task)
            changed.wait()
        seen = runner.observe(task)
    if manifest := jobs.find_manifest(store, task.id):
        return manifest
    raise DogmaError(
        seen.private or seen.message if isinstance(seen, Failure) else f"The {task.role} left no result."
    )
