"""One Job on this machine, in a thread of its own: fetch, run under the supervisor, publish."""

import errno
import os
import secrets
import select
import shutil
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dogma.ledger import usage
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Usage
from dogma.local import environment
from dogma.local.launching import Launch
from dogma.loop.runner import Exited, Failure, Running, Task, exit_failure, masked, tail_of, timeout_failure
from dogma_protocol import jobs, transfer
from dogma_protocol.errors import AlreadyDoneError, BadOutputError, CorruptError, DogmaError, StoreError
from dogma_protocol.records import digest_of, hex_of
from dogma_protocol.store import Store

_POLL_SECONDS = 0.2
_FULL_DISK_BYTES = 1 << 20  # With less than this left, a workload's failure is put down to the disk.


class Attempt:
    def __init__(
        self,
        store: Store,
        task: Task,
        launch: Launch,
        folder: Path,
        on_end: Callable[[], None],
        account: Ledger | None = None,
    ) -> None:
        """`account` is the ledger that is billed for it, if one is."""
        self._account = account
        self.task, self._store, self._launch = task, store, launch
        self._folder, self._on_end = folder, on_end
        self._outputs, self._name = folder / "out", secrets.token_hex(8)
        self._stopping = threading.Event()
        self._ending: Exited | Failure | BaseException | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def observe(self) -> Running | Exited | Failure:
        if isinstance(self._ending, BaseException):
            raise self._ending
        return self._ending or Running(transfer.read_progress(self._outputs))

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stopping.set()

    def join(self) -> None:
        self._thread.join()

    def _work(self) -> None:
        try:
            ending = self._run()
            self._note_usage(
                {Exited: "succeeded", Failure: "failed"}[type(ending)] if ending else "interrupted"
            )
            if ending:
                self._keep_log()
                self._ending = ending
        except OSError as error:
            # The machine's fault, not the candidate's: the run ends, and the next one resumes.
            self._ending = StoreError(f"Cannot use {error.filename or self._folder}: {error.strerror}.")
        except BaseException as error:
            self._ending = error
        self._on_end()
        if isinstance(self._ending, Exited | Failure):
            shutil.rmtree(self._folder, ignore_errors=True)

    def _run(self) -> Exited | Failure | None:
        job, role = self.task.job, self.task.role
        if self._exit()[0] != 0:
            # An earlier run may have been stopped with a snapshot that it had not uploaded yet.
            transfer.Follower(self._store, job, self._outputs).catch_up()
            self._note_usage("interrupted")
            shutil.rmtree(self._folder, ignore_errors=True)
            self._outputs.mkdir(parents=True, exist_ok=True)
            try:
                transfer.fetch(self._store, job, self._folder / "in")
            except AlreadyDoneError:
                return Exited()
            except CorruptError as error:
                return Failure("InputDamaged", str(error))
            if not self._supervise():
                return timeout_failure(self.task).with_log(self.task, self._log())
        status, seconds = self._exit()
        if status is None and self._stopping.is_set():
            return None
        if status != 0 and shutil.disk_usage(self._folder).free < _FULL_DISK_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if status != 0:
            failure, log = exit_failure(role, -signal.SIGKILL if status is None else status), self._log()
            hint = environment.hint(self._launch.env, tail_of(log))
            return Failure(failure.reason, failure.message + hint).with_log(self.task, log)
        try:
            transfer.publish(self._store, job, self._outputs, self._name, seconds)
        except BadOutputError as error:
            return Failure("InvalidOutput", f"The {role} exited 0, but {error}").with_log(
                self.task, self._log()
            )
        return Exited()

    def _supervise(self) -> bool:
        """False if the workload ran out of time."""
        launch, follower = self._launch, transfer.Follower(self._store, self.task.job, self._outputs)
        deadline = time.monotonic() + self.task.workload.timeout_seconds
        with launch.supervised(self._folder) as (orders, ending):
            # Nothing is written to that pipe: it becomes readable the moment that the supervisor ends.
            while not select.select([ending], [], [], _POLL_SECONDS)[0]:
                if time.monotonic() > deadline:
                    return False
                if self._stopping.is_set():
                    with suppress(BrokenPipeError):
                        orders.write(b"T")
                    ending.read()
                with suppress(DogmaError):  # A snapshot that cannot be stored now is tried again.
                    follower.catch_up()
        return True

    def _note_usage(self, outcome: str) -> None:
        """Named by its figures, so a later run that finds the same folder does not count it again."""
        if self._account is None:
            return
        # The YAML for a cluster also runs here, where its `gpus` may not exist.
        gpus = min(self.task.workload.gpus, len(list(Path("/dev").glob("nvidia[0-9]*"))))
        with suppress(FileNotFoundError, ValueError, StoreError):  # No verdict waits for bookkeeping.
            figures = (self._folder / "used").read_bytes()
            seconds, cpu_seconds = map(float, figures.split())
            used = Usage(
                attempts=1,
                seconds=round(seconds),
                cpu_seconds=round(cpu_seconds),
                gpu_seconds=round(seconds * gpus),
            )
            name = hex_of(digest_of(figures))
            usage.note(self._account, self.task.subject, self.task.job, outcome, name, used)

    def _exit(self) -> tuple[int | None, float]:
        try:
            status, seconds = (self._folder / "exit").read_text().split()
            return int(status), float(seconds)
        except (FileNotFoundError, ValueError):
            return None, 0

    def _log(self) -> str:
        with suppress(FileNotFoundError), (self._folder / "log").open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - jobs.MAX_LOG_BYTES, 0))
            return file.read().decode(errors="replace")
        return ""

    def _keep_log(self) -> None:
        if log := self._log():
            self._store.create(
                jobs.log_key(self.task.id, self._name), [masked(log, self.task.variables).encode()]
            )
