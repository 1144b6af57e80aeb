"""Runs a pointer's or a Corpus's tasks as Kubernetes Jobs."""

import random
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeVar

from kubernetes.utils import parse_quantity

from dogma.kube.jobs import admission, manifests, pods
from dogma.kube.jobs.metering import Meter
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import EVENTS, JOBS, PODS, SERVICES, ApiError
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.runtime.objects import annotation, name_of, time_of, uid_of
from dogma.ledger.chain import Ledger
from dogma.loop.reconcile import utc_now
from dogma.loop.retries import Backoff
from dogma.loop.runner import Exited, Failure, Running, Task, Waiting, masked
from dogma_protocol import exits, jobs
from dogma_protocol.jobs import Manifest, Stage
from dogma_protocol.records import Json, Stored

T = TypeVar("T")

_LOOK_AGAIN_AFTER = timedelta(seconds=5)
_KEPT_LINES = 5000
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.1, 2  # For a manifest, after a workload's end.
_LOOP_STAGES: tuple[Stage, ...] = ("audit", "train", "challenge")


class ImageAsRun(Stored):
    image_id: str


@dataclass
class _Memory:
    """What is worth not asking twice about one task. Losing it loses nothing."""

    refusal: tuple[datetime, Waiting] | None = None
    failure: Failure | None = None
    failures: int = 0  # Before that one.
    since: datetime = field(default_factory=utc_now)
    turn_since: datetime | None = None
    images: dict[str, str] = field(default_factory=dict)  # By pod, as recorded.
    told_pods: dict[str, datetime] = field(default_factory=dict)
    answers: dict[str, tuple[datetime, object]] = field(default_factory=dict)


class JobRunner:
    def __init__(self, cluster: Cluster, ledger: Ledger, *, stages: Collection[Stage] = _LOOP_STAGES) -> None:
        """Jobs of other `stages` are another runner's."""
        self._cluster, self._ledger, self._store, self._stages = cluster, ledger, ledger.store, stages
        self._key = (ledger.namespace, ledger.name)
        self._memories: dict[str, _Memory] = {}
        self._leaving: set[str] = set()
        self._strangers: dict[str, datetime] = {}  # Jobs that we never asked for, and since when.
        self._meter = Meter(ledger)

    def observe(self, task: Task) -> Waiting | Running | Exited | Failure | None:
        job = self._cluster.cache.get(JOBS, self._key, manifests.job_name(self._ledger.name, task))
        own = self._cluster.cache.pods_of(job) if job else []
        seen = self._read(task, job, own, self._memories.setdefault(task.id, _Memory()))
        has_failed = isinstance(seen, Failure) or seen == Exited(None)
        self._meter.saw(task, job, own, has_failed)
        return seen

    def _read(
        self, task: Task, job: Json | None, own: list[Json], memory: _Memory
    ) -> Waiting | Running | Exited | Failure | None:
        if memory.failure:
            # One that is still wanted was not the workload's own, or not a candidate's, so it is tried again.
            if utc_now() - memory.since < Backoff().after(memory.failures + 1):
                return memory.failure
            self._memories[task.id] = _Memory(failures=memory.failures + 1)
            return self._restart(job) if job else None
        if job is None:
            return self._without_job(manifests.job_name(self._ledger.name, task), memory)
        if task.job.stage == "challenge":
            self._record_images(task, own, memory)
        reading = pods.read(task, job, own, self._surroundings(job, memory))
        self._tell_exits(task, own, reading, memory)
        if isinstance(reading, Exited):
            return Exited(jobs.find_manifest(self._store, task.id))
        if manifest := self._early_manifest(task, memory):
            return Exited(manifest)
        has_begun = not isinstance(reading, Waiting) or any(map(pods.has_started, own))
        is_misplaced = not has_begun and annotation(job, objects.WORKLOAD_KEY) != task.workload.identity()
        is_leaving = uid_of(job) in self._leaving or objects.is_deleting(job)
        if isinstance(reading, pods.Interrupted) or is_misplaced or is_leaving:
            return self._restart(job)
        if isinstance(reading, pods.Broken):
            log = self._keep_log(task.id, reading.pod) if reading.pod else ""
            memory.failure, memory.since = reading.failure.with_log(task, log), utc_now()
            return memory.failure
        if isinstance(reading, Running) and task.job.stage == "train":
            return Running(self._lately(memory, "progress", lambda: jobs.find_progress(self._store, task.id)))
        return reading

    def ensure(self, task: Task) -> None:
        cluster, memory = self._cluster, self._memories.setdefault(task.id, _Memory())
        owner = cluster.cache.owner(self._key)
        if owner is None:
            return
        evaluators = cluster.evaluators(self._ledger.namespace) if task.job.stage == "train" else ()
        try:
            delivers = task.job.stage == "deliver"
            if refusal := admission.refusal(
                task.workload, cluster.installation, evaluators, delivers=delivers
            ):
                raise ApiError(422, refusal)
            if task.workload.nodes > 1:
                cluster.client.create(SERVICES, manifests.service(owner, task))
            body = manifests.job(owner, task, cluster.installation, self._store.uri, self._ledger.last_seen)
            if created := cluster.client.create(JOBS, body):
                cluster.cache.put(JOBS, created, notify=False)
        except ApiError as error:
            if error.status not in (400, 403, 422, 500):
                raise
            # A quota, a policy or a webhook may relent, so it gets the pending deadline. An invalid Job cannot.
            patience = cluster.installation.jobs.pending_deadline_seconds * (error.status in (403, 500))
            memory.refusal = (
                utc_now(),
                pods.until(Waiting("JobRefused", str(error)), memory.since, patience, utc_now()),
            )
            cluster.wake(self._key, 0)

    def has_rival(self, task: Task) -> bool:
        cache = self._cluster.cache
        acting = (pod for pod in cache.of(PODS, self._key).values() if pods.may_act(pod, utc_now()))
        return any(
            body["metadata"]["labels"].get(objects.STAGE_LABEL) == task.job.stage
            and annotation(body, objects.SUBJECT_KEY) == task.subject
            and annotation(body, objects.JOB_ID_KEY) != task.id
            for body in (*cache.of(JOBS, self._key).values(), *acting)
        )

    def cancel_others(self, wanted: Collection[str]) -> None:
        self._meter.forget_others(wanted)
        present = self._cluster.cache.of(JOBS, self._key).values()
        self._leaving &= (uids := {uid_of(job) for job in present})
        self._strangers = {uid: since for uid, since in self._strangers.items() if uid in uids}
        for job in present:
            is_ours = job["metadata"]["labels"].get(objects.STAGE_LABEL) in self._stages
            if is_ours and annotation(job, objects.JOB_ID_KEY) not in wanted and not self._may_be_ahead(job):
                self._remove(job, with_service=True)
        self._memories = {job_id: memory for job_id, memory in self._memories.items() if job_id in wanted}

    def _may_be_ahead(self, job: Json) -> bool:
        """Whether another operator may have started it on news that has yet to reach us: an entry, or a Job's end."""
        entry = int(annotation(job, objects.ENTRY_KEY) or 0)
        is_known = annotation(job, objects.JOB_ID_KEY) in self._memories or uid_of(job) in self._leaving
        if entry != self._ledger.last_seen or is_known:
            return entry > self._ledger.last_seen
        left = self._strangers.setdefault(uid_of(job), utc_now()) + _LOOK_AGAIN_AFTER - utc_now()
        if is_spared := left > timedelta(0):
            self._cluster.wake(self._key, left.total_seconds())
        return is_spared

    def image_id(self, task: Task, manifest: Manifest) -> str | None:
        self._meter.saw_success(task, manifest)
        _, pinned, digest = manifests.image_of(
            task.workload, task.job.stage, self._cluster.installation
        ).partition("@")
        if pinned or task.job.stage != "challenge":
            return digest or None
        memory = self._memories.get(task.id, _Memory())
        self._record_images(task, list(self._cluster.cache.of(PODS, self._key).values()), memory)
        if manifest.attempt in memory.images:
            return memory.images[manifest.attempt]
        image = self._store.find_record(_image_key(task.id, manifest.attempt), ImageAsRun)
        return image.image_id if image else None

    def _tell_exits(self, task: Task, own: list[Json], reading: pods.Reading, memory: _Memory) -> None:
        for pod in own:
            if uid_of(pod) not in memory.told_pods and (ending := pods.awaited_exit(pod, reading)):
                exits.tell(self._store, task.id, uid_of(pod), ending)
                memory.told_pods[uid_of(pod)] = utc_now()

    def _early_manifest(self, task: Task, memory: _Memory) -> Manifest | None:
        """Asked only just after a workload's end, to save the second that the kubelet takes to notice."""
        if not memory.told_pods:
            return None
        waited = (utc_now() - max(memory.told_pods.values())).total_seconds()
        if waited > _LAST_LOOK_SECONDS:
            return None
        if waited >= _FIRST_LOOK_SECONDS and (manifest := jobs.find_manifest(self._store, task.id)):
            return manifest
        self._cluster.wake(self._key, max(waited / 2, _FIRST_LOOK_SECONDS))
        return None

    def _without_job(self, name: str, memory: _Memory) -> Waiting | None:
        if memory.refusal and utc_now() - memory.refusal[0] < _LOOK_AGAIN_AFTER:
            return memory.refusal[1]
        for pod in self._cluster.cache.of(PODS, self._key).values():
            # Its last snapshot may be on its way.
            is_leaving = objects.is_deleting(pod) and pods.may_act(pod, utc_now()) and pods.has_started(pod)
            if is_leaving and pod["metadata"]["labels"].get(objects.JOB_LABEL) == name:
                return Waiting("Restarting", "It was interrupted, and resumes once its old pod has stopped.")
        return None

    def _restart(self, job: Json) -> Waiting:
        self._remove(job, with_service=False)
        return Waiting("Restarting", "It was interrupted, and resumes from its last snapshot.")

    def _remove(self, job: Json, *, with_service: bool) -> None:
        if uid_of(job) in self._leaving or objects.is_deleting(job):
            return
        own, client, namespace = (
            self._cluster.cache.pods_of(job),
            self._cluster.client,
            self._ledger.namespace,
        )

        def keep_logs_and_delete() -> None:
            try:
                for pod in own:
                    self._keep_log(str(annotation(job, objects.JOB_ID_KEY)), pod)
                if with_service and job["spec"].get("completions", 1) > 1:
                    client.delete(SERVICES, namespace, name_of(job))
                client.delete(JOBS, namespace, name_of(job), uid_of(job))
            except Exception:
                self._leaving.discard(uid_of(job))
                self._cluster.wake(self._key, _LOOK_AGAIN_AFTER.total_seconds())
                raise

        self._leaving.add(uid_of(job))
        self._cluster.later(keep_logs_and_delete)

    def _record_images(self, task: Task, candidates: list[Json], memory: _Memory) -> None:
        """Only the pod's status tells which image ran, and the pod may be gone when that is needed."""
        for pod in candidates:
            is_new = annotation(pod, objects.JOB_ID_KEY) == task.id and uid_of(pod) not in memory.images
            if is_new and (image_id := pods.image_id(pod)):
                self._store.create(
                    _image_key(task.id, uid_of(pod)), [ImageAsRun(image_id=image_id).to_bytes()]
                )
                memory.images[uid_of(pod)] = image_id

    def _keep_log(self, job_id: str, pod: Json) -> str:
        text = ""
        if pods.has_started(pod):
            with suppress(ApiError):
                where = (self._ledger.namespace, name_of(pod), manifests.WORKLOAD)
                text = self._cluster.client.log(*where, _KEPT_LINES, jobs.MAX_LOG_BYTES)
        if text := masked(text or pods.last_words(pod), manifests.variables_of(pod)):
            self._store.create(jobs.log_key(job_id, name_of(pod)), [text.encode()])
        return text

    def _surroundings(self, job: Json, memory: _Memory) -> pods.Surroundings:
        def turn_since(pod: Json) -> datetime:
            running = [
                other for other in self._cluster.cache.everywhere(PODS) if other["spec"].get("nodeName")
            ]
            others = [other for other in running if objects.controller_of(other).get("uid") != uid_of(job)]
            if any(not pods.is_over(other) and _would_make_room(other, pod) for other in others):
                memory.turn_since = utc_now()
            return max(filter(None, [memory.turn_since, time_of(pod["metadata"]["creationTimestamp"])]))

        def ask_for_creation_error() -> str | None:
            selector = f"involvedObject.uid={uid_of(job)},reason=FailedCreate"
            events = self._cluster.client.items(EVENTS, self._ledger.namespace, fieldSelector=selector)
            return str(events[-1]["message"]) if events else None

        def creation_error() -> str | None:
            is_young = utc_now() - time_of(job["metadata"]["creationTimestamp"]) < _LOOK_AGAIN_AFTER
            return None if is_young else self._lately(memory, "creation", ask_for_creation_error)

        deadline = self._cluster.installation.jobs.pending_deadline_seconds
        told_at = max(memory.told_pods.values(), default=None)
        return pods.Surroundings(utc_now(), deadline, turn_since, creation_error, told_at)

    def _lately(self, memory: _Memory, question: str, ask: Callable[[], T]) -> T:
        if question not in memory.answers or utc_now() >= memory.answers[question][0]:
            # Jobs that began together must not all be asked about together.
            lasts = timedelta(seconds=self._cluster.poll_seconds() * random.uniform(0.5, 1))
            memory.answers[question] = (utc_now() + lasts, ask())
        return memory.answers[question][1]  # type: ignore[return-value]


def _would_make_room(running: Json, waiting: Json) -> bool:
    """Waiting behind a pod of ours that is as large and placed alike is a queue, not a fault."""

    def requests(pod: Json) -> Json:
        container = manifests.workload_of(pod)
        return {
            name: parse_quantity(amount)
            for name, amount in container["resources"].get("requests", {}).items()
        }

    theirs, ours = requests(running), requests(waiting)
    placed_alike = all(
        running["spec"].get(key) == waiting["spec"].get(key) for key in ("nodeSelector", "affinity")
    )
    return placed_alike and bool(ours) and all(theirs.get(name, 0) >= amount for name, amount in ours.items())


def _image_key(job_id: str, attempt: str) -> str:
    return f"{jobs.folder_of(job_id)}images/{attempt}"
