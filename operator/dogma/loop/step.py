"""A step looks at a situation, and returns what to record, what it waits for, or that it is done."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from dogma.ledger.events import Closed, Event
from dogma.ledger.snapshot import State
from dogma.ledger.view import LedgerView
from dogma.loop.runner import Failure, Observation, Running, Success, Task, Waiting
from dogma.loop.specs import Specs, Unusable
from dogma.rules.policy import Policy


@dataclass(frozen=True)
class Append:
    event: Event


@dataclass(frozen=True)
class Wait:
    reason: str
    message: str
    jobs: tuple[Task, ...] = ()  # To wait for a Job is what has it started, and keeps it running.
    stalled: bool = False  # It needs a person. Otherwise its cause passes.


@dataclass(frozen=True)
class Done:
    """False, so that `first() or second()` is the first step that has something to say."""

    def __bool__(self) -> Literal[False]:
        return False


Step = Append | Wait | Done
DONE = Done()
POINTER_STALLED = "PointerStalled"  # The reason of whatever waits only for its LivePointer to be mended.


def stall(reason: str, message: str) -> Wait:
    return Wait(reason, message, stalled=True)


def stall_on(spec: Unusable) -> Wait:
    return stall(spec.reason, spec.message)


@dataclass(frozen=True)
class WorkloadFailed:
    """A trainer or an evaluator ran, and failed. The machinery's faults never come as this."""

    task: Task
    reason: str
    message: str

    def close(self) -> Append:
        closed = Closed(
            candidate=self.task.subject,
            phase="Failed",
            reason=self.reason,
            message=self.message,
            job=self.task.id,
        )
        return Append(closed)


@dataclass(frozen=True)
class Situation:
    """All that a step may read. No step writes anything, or asks a runner."""

    view: LedgerView
    now: datetime
    specs: Specs = field(default_factory=Specs)
    seen: Mapping[str, Observation] = field(default_factory=dict)  # By Job.
    can_judge: bool = False  # Whether the ledger's policy is the one that the spec asks for.
    is_vouched: bool = False  # Whether an API server checks the name in a request.

    @property
    def state(self) -> State:
        return self.view.state

    @property
    def policy(self) -> Policy:
        if self.state.policy is None:
            raise ValueError("no policy has been set")
        return self.state.policy

    def outputs(self, task: Task) -> Success | WorkloadFailed | Wait:
        match self.seen.get(task.id):
            case Success() as success:
                return success
            case Waiting(reason, message, stalled):
                return Wait(reason, message, (task,), stalled)
            case Failure(reason, message) if task.job.stage == "audit":
                return Wait("AuditFailed", f"{reason}: {message}", (task,), stalled=True)
            case Failure(reason, message) as failure if not failure.is_the_workloads:
                return Wait(
                    reason, f"{message} No work is lost, and it is tried again.", (task,), stalled=True
                )
            case Failure(reason, message):
                return WorkloadFailed(task, reason, message)
            case Running() | None:
                return Wait(task.activity, f"{task.activity} {task.subject}.", (task,))
