"""Times each attempt at a Job, and leaves a receipt in the store as it ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from dogma.kube.jobs.pods import end_of
from dogma.kube.runtime.objects import time_of, uid_of
from dogma.ledger import usage
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Usage
from dogma.loop.reconcile import utc_now
from dogma.loop.runner import Task
from dogma_protocol import jobs
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import Json, hex_of


@dataclass
class _Attempt:
    """One Kubernetes Job, as last seen."""

    task: Task
    uid: str
    created: datetime
    seen: datetime
    pods: dict[str, tuple[datetime, datetime]] = field(default_factory=dict)  # Each one's time on its node.
    is_noted: bool = False

    def usage(self) -> Usage:
        start = min((start for start, _ in self.pods.values()), default=self.seen)
        spans = [_seconds(*span) for span in self.pods.values()]
        return Usage(
            attempts=1,
            queue_seconds=_seconds(self.created, start),
            seconds=max(spans, default=0),
            gpu_seconds=sum(spans) * self.task.workload.gpus,
        )


class Meter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._attempts: dict[str, _Attempt] = {}

    def saw(self, task: Task, job: Json | None, pods: Sequence[Json], has_ended: bool) -> None:
        if (known := self._attempts.get(task.id)) and (job is None or uid_of(job) != known.uid):
            self._forget(task.id)
        if job is None:
            return
        now, created = utc_now(), time_of(job["metadata"]["creationTimestamp"])
        attempt = self._attempts.setdefault(task.id, _Attempt(task, uid_of(job), created, now))
        attempt.seen = now
        for pod in pods:
            if started := pod.get("status", {}).get("startTime"):
                attempt.pods[uid_of(pod)] = (time_of(started), end_of(pod, now))
        if has_ended:
            self._end(attempt, "failed")

    def saw_success(self, task: Task, manifest: Manifest) -> None:
        """Its Job may have come and gone while no operator was running."""
        if attempt := self._attempts.get(task.id):
            self._end(attempt, "succeeded")
        else:
            seconds, gpus = max(round(manifest.seconds), 0), task.workload.gpus * task.workload.nodes
            self._note(task, "succeeded", "", Usage(attempts=1, seconds=seconds, gpu_seconds=seconds * gpus))

    def forget_others(self, wanted: Collection[str]) -> None:
        for job_id in self._attempts.keys() - set(wanted):
            self._forget(job_id)

    def _forget(self, job_id: str) -> None:
        self._end(self._attempts[job_id], "interrupted")
        del self._attempts[job_id]

    def _end(self, attempt: _Attempt, unless_committed: str) -> None:
        if not attempt.is_noted and attempt.task.job.stage in usage.STAGES:
            outcome = (
                "succeeded" if jobs.find_manifest(self._ledger.store, attempt.task.id) else unless_committed
            )
            self._note(attempt.task, outcome, attempt.uid, attempt.usage())
            attempt.is_noted = True

    def _note(self, task: Task, outcome: str, attempt: str, used: Usage) -> None:
        """Create-only, so an attempt counts once however many operators saw it. A Job succeeds only once."""
        if task.job.stage in usage.STAGES:
            name = hex_of(task.id) if outcome == "succeeded" else attempt
            receipt = usage.Receipt(usage={f"{task.job.stage}/{outcome}": used})
            self._ledger.store.create(
                usage.receipts_of(self._ledger, task.subject) + name, [receipt.to_bytes()]
            )


def _seconds(start: datetime, end: datetime) -> int:
    return max(int((end - start).total_seconds()), 0)
