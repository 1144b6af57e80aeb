"""Runs a pointer's Jobs as child processes."""

import fcntl
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from types import TracebackType
from typing import Self

from dogma.ledger.chain import Ledger
from dogma.local import environment, programs
from dogma.local.attempt import Attempt
from dogma.local.launching import ForkServer, Launch
from dogma.loop.runner import Exited, Failure, Running, Task, Waiting
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import digest_of, short
from dogma_protocol.store.folder import FolderStore


class ProcessRunner:
    def __init__(
        self,
        ledger: Ledger,
        folder_of: Callable[[Task], Path],
        secrets: Collection[str],
        parallelism: int,
        on_change: Callable[[], None],
        *,
        is_billed: bool = False,
    ) -> None:
        self._account = ledger if is_billed else None
        self._store, self._on_change = ledger.store, on_change
        self._folder_of, self._secrets = folder_of, secrets
        self._attempts: dict[str, Attempt] = {}
        self._leaving: dict[str, Attempt] = {}
        self._servers: dict[tuple[object, ...], ForkServer] = {}
        # Numerical libraries take every core, and crawl when several processes do.
        self._threads = max((os.cpu_count() or 1) // parallelism, 1) if parallelism > 1 else None
        self._work = _scratch(ledger)
        self._work.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = os.open(self._work / ".lock", os.O_CREAT | os.O_RDWR, 0o644)

    def lock(self, *, wait: bool) -> bool:
        """The ledger is safe with any number of runs; the lock only keeps two from doing the same work."""
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            return False
        return True

    def observe(self, task: Task) -> Waiting | Running | Exited | Failure | None:
        attempt = self._attempts.get(task.id)
        return attempt.observe() if attempt else None

    def ensure(self, task: Task) -> None:
        if task.id in self._attempts:
            return
        if leaving := self._leaving.pop(task.id, None):
            leaving.join()
        folder = self._work / short(task.id)
        env, cwd = environment.of(task, self._secrets, self._threads), self._folder_of(task)
        modules = programs.shared_imports(task)
        key = (*modules, cwd, *env.items())
        if modules and key not in self._servers:
            self._servers[key] = ForkServer(modules, env, cwd)
        command = programs.command_of(task.workload, task.job.stage)
        launch = Launch(command, env, cwd, self._lock, self._servers.get(key))
        self._attempts[task.id] = Attempt(self._store, task, launch, folder, self._on_change, self._account)

    def has_rival(self, task: Task) -> bool:
        return any(
            (other.task.job.stage, other.task.subject) == (task.job.stage, task.subject) and other.is_alive()
            for job_id, other in (self._attempts | self._leaving).items()
            if job_id != task.id
        )

    def cancel_others(self, wanted: Collection[str]) -> None:
        for job_id in self._attempts.keys() - wanted:
            self._leaving[job_id] = self._attempts.pop(job_id)
            self._leaving[job_id].stop()

    def image_id(self, task: Task, manifest: Manifest) -> str | None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self.cancel_others(())
        for attempt in self._leaving.values():
            attempt.join()
        for server in self._servers.values():
            server.close()
        os.close(self._lock)

    def sweep(self) -> None:
        """Deletes what killed runs left behind. Call it only when no round is in flight."""
        for attempt in self._leaving.values():
            attempt.join()
        for entry in self._work.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)


def _scratch(ledger: Ledger) -> Path:
    """Inside a folder store, so that it shares that store's disk, and its fate."""
    store = ledger.store
    name = short(digest_of(f"{ledger.namespace}/{ledger.name}".encode()))
    if isinstance(store, FolderStore):
        return store.root / ".work" / name
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "dogma" / short(digest_of(store.uri.encode())) / name
