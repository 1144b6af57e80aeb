"""Times each attempt at a Job, and leaves a receipt in the store as it ends."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kubernetes.utils import parse_quantity

from dogma.kube.jobs.manifests import workload_of
from dogma.kube.jobs.pods import end_of
from dogma.kube.runtime.objects import time_of, uid_of
from dogma.ledger import usage
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Usage
from dogma.loop.reconcile import utc_now
from dogma.loop.runner import Task
from dogma_protocol import jobs
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import Json


@dataclass
class _Attempt:
    """One Kubernetes Job, as last seen."""

    task: Task
    uid: str
    created: datetime
    seen: datetime
    pods: dict[str, tuple[datetime, datetime]] = field(default_factory=dict)  # Each one's time on its node.
    cores: float = 0  # Of each pod.
    is_noted: bool = False

    def usage(self) -> Usage:
        start = min((start for start, _ in self.pods.values()), default=self.seen)
        spans = [_seconds(*span) for span in self.pods.values()]
        return Usage(
            attempts=1,
            queue_seconds=_seconds(self.created, start),
            seconds=max(spans, default=0),
            gpu_seconds=sum(spans) * self.task.workload.gpus,
            cpu_seconds=round(sum(spans) * self.cores),
        )


class Meter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._attempts: dict[str, _Attempt] = {}

    def saw(self, task: Task, job: Json | None, pods: Sequence[Json], has_failed: bool) -> None:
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
                # The pod's own, since the chart or a LimitRange may have filled them in.
                attempt.cores = _cores(workload_of(pod).get("resources", {}))
        if has_failed:
            self._end(attempt, "failed")

    def saw_success(self, task: Task, manifest: Manifest) -> None:
        """Its Job may have come and gone while no operator was running."""
        if attempt := self._attempts.get(task.id):
            self._end(attempt, "succeeded")
        else:
            seconds, workload = max(round(manifest.seconds), 0), task.workload
            used = Usage(
                attempts=1,
                seconds=seconds,
                gpu_seconds=seconds * workload.nodes * workload.gpus,
                cpu_seconds=round(seconds * workload.nodes * _cores(workload.resources.to_json())),
            )
            self._note(task, "succeeded", "", used)

    def forget_others(self, wanted: Collection[str]) -> None:
        for job_id in self._attempts.keys() - set(wanted):
            self._forget(job_id)

    def _forget(self, job_id: str) -> None:
        self._end(self._attempts[job_id], "interrupted")
        del self._attempts[job_id]

    def _end(self, attempt: _Attempt, outcome: str) -> None:
        if not attempt.is_noted and attempt.task.job.stage in usage.STAGES:
            if outcome != "succeeded" and jobs.find_manifest(self._ledger.store, attempt.task.id):
                outcome = "succeeded"
            self._note(attempt.task, outcome, attempt.uid, attempt.usage())
            attempt.is_noted = True

    def _note(self, task: Task, outcome: str, attempt: str, used: Usage) -> None:
        usage.note(self._ledger, task.subject, task.job, outcome, attempt, used)


def _cores(resources: Json) -> float:
    """What a workload reserves. One that reserves nothing still computes, so it counts as one core."""
    named = resources.get("limits", {}) | resources.get("requests", {})
    return float(parse_quantity(named.get("cpu", 0))) or 1


def _seconds(start: datetime, end: datetime) -> int:
    return max(int((end - start).total_seconds()), 0)
