"""What the engine needs of whatever runs its Jobs."""

import errno
import os
import re
import signal
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from dogma.api.workload import Workload
from dogma_protocol.jobs import Job, Manifest
from dogma_protocol.messages import Progress

BUILT_IN_MODULES = {
    "audit": "dogma_corpus.audit",
    "train": "dogma_trainer",
    "challenge": "dogma_evaluator",
    "deliver": "dogma_deliverer",
    "build": "dogma_corpus.job",
}
_ACTIVITIES = {
    "audit": "Auditing",
    "train": "Training",
    "challenge": "Challenging",
    "deliver": "Delivering",
    "build": "Building",
}
_ROLES = {
    "audit": "audit",
    "train": "trainer",
    "challenge": "evaluator",
    "deliver": "deliverer",
    "build": "build",
}
_TAIL_LINES, _LAST_WORDS = 12, 3
_TAIL_CHARACTERS = 1500
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Task:
    """A Job, with how to run it and on whose behalf."""

    job: Job
    workload: Workload
    subject: str  # The candidate; for an audit or a build, the corpus; for a delivery, the target.
    cycle: str | None = None

    @property
    def id(self) -> str:
        return self.job.id

    @property
    def activity(self) -> str:
        return _ACTIVITIES[self.job.stage]

    @property
    def variables(self) -> dict[str, str]:
        return {variable.name: variable.value for variable in self.workload.env}

    @property
    def role(self) -> str:
        return _ROLES[self.job.stage]


@dataclass(frozen=True)
class Waiting:
    reason: str
    message: str
    stalled: bool = False  # It has waited for so long that a person should look.


@dataclass(frozen=True)
class Running:
    progress: Progress | None = None


@dataclass(frozen=True)
class Exited:
    """The runner's part is over. Only a manifest in the store makes that a success."""

    manifest: Manifest | None = None  # If the runner has read it already.


@dataclass(frozen=True)
class Failure:
    reason: str
    message: str  # For the ledger and for status, which a Cycle's author can read.
    private: str | None = None  # In its place, for the terminal of whoever runs the Job.

    @property
    def is_the_workloads(self) -> bool:
        """Any other failure is the machinery's: it costs no round, and its Job is started again."""
        return self.reason in ("Crashed", "Killed", "OutOfMemory", "TimedOut", "InvalidOutput", "NoResult")

    def with_log(self, task: Task, log: str) -> "Failure":
        """A log may show keys or held-out data, so the message says only how to read it."""
        tail = tail_of(masked(log, task.variables))
        reason = (
            "DiskFull"
            if os.strerror(errno.ENOSPC) in "".join(tail.splitlines()[-_LAST_WORDS:])
            else self.reason
        )
        # A refusal of an evaluator's result quotes the value at fault, which may be held-out data too.
        said = self.message if task.job.stage == "train" else re.sub(r"(?s), but is .*", ".", self.message)
        if not tail:
            return Failure(reason, said, self.message)
        return Failure(
            reason, f"{said} `dogma logs {task.id}` has its log.", f"{self.message} Its log ends:\n{tail}"
        )


@dataclass(frozen=True)
class Success:
    manifest: Manifest
    image_id: str | None


Observation = Waiting | Running | Failure | Success


def tail_of(log: str) -> str:
    lines = [line for line in log.replace("\r", "\n").splitlines() if line.strip()]
    return "\n".join(lines[-_TAIL_LINES:])[-_TAIL_CHARACTERS:]


def masked(log: str, variables: Mapping[str, str]) -> str:
    """Without the values of a workload's `env`. A short one is no key, and would match by chance."""
    for name, value in sorted(variables.items(), key=lambda variable: -len(variable[1])):
        if len(value) >= _SHORTEST_SECRET:
            log = log.replace(value, f"${name}")
    return log


def exit_failure(role: str, status: int) -> Failure:
    """`status` is an exit code, or a signal's number negated."""
    if status >= 0:
        return Failure("Crashed", f"The {role} exited with code {status}.")
    hint = " That is often the system's answer to running out of memory." * (status == -signal.SIGKILL)
    return Failure("Killed", f"The {role} was ended by signal {-status} ({signal.strsignal(-status)}).{hint}")


def timeout_failure(task: Task) -> Failure:
    return Failure("TimedOut", f"The {task.role} ran longer than its timeout, {task.workload.timeout}.")


class Runner(Protocol):
    """Runs the Jobs of one pointer."""

    def observe(self, task: Task) -> Waiting | Running | Exited | Failure | None:
        """None if the task is not known, or was interrupted and should be started again."""

    def ensure(self, task: Task) -> None:
        """Starts the task, unless it has been started."""

    def has_rival(self, task: Task) -> bool:
        """Whether another Job of its stage and subject may still act, even one that was cancelled."""

    def cancel_others(self, wanted: Collection[str]) -> None:
        """Stops and forgets every task whose id is not wanted."""

    def image_id(self, task: Task, manifest: Manifest) -> str | None:
        """The digest of the image that produced these outputs, if that is known."""
