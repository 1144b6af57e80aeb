"""Reads a Job and its pods. Each way of not finishing has its own cause, and none waits for long unnoticed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from dogma.kube.jobs.manifests import FETCH, PUBLISH, RANK_KEY, WORKLOAD
from dogma.kube.runtime.objects import annotation, condition_of, is_deleting, time_of
from dogma.loop.runner import Exited, Failure, Running, Task, Waiting, exit_failure, timeout_failure
from dogma_protocol.exits import Exit
from dogma_protocol.pod import REFUSED
from dogma_protocol.records import Json

_HOPELESS = {"InvalidImageName", "ErrImageNeverPull"}
_PULL_ERRORS = {"ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable", *_HOPELESS}
_CONFIG_ERRORS = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
_ERROR_PATIENCE_SECONDS = 300
_SIGNALLED = range(129, 160)


@dataclass(frozen=True)
class Interrupted:
    """A pod was taken away. All ranks start again from the last snapshot, and no retry is spent."""


@dataclass(frozen=True)
class Broken:
    """A failure, and the pod whose workload's log explains it."""

    failure: Failure
    pod: Json | None = None


@dataclass(frozen=True)
class Surroundings:
    now: datetime
    pending_deadline: float
    turn_since: Callable[
        [Json], datetime
    ]  # Since when an unschedulable pod has not been waiting for our own.
    creation_error: Callable[[], str | None]  # Why the Job has too few pods.
    told_at: datetime | None  # When `publish` was last told that a workload had ended.


Reading = Waiting | Running | Exited | Interrupted | Broken


def read(task: Task, job: Json, pods: Sequence[Json], around: Surroundings) -> Reading:
    if any(annotation(pod, RANK_KEY) in (None, "0") and _exit_code(pod, PUBLISH) == 0 for pod in pods):
        # Not the Job's own condition: that comes seconds later, and never if a sidecar was injected.
        return Exited()
    if job["spec"].get("suspend"):
        return Waiting(
            "Queued", f"The Job is suspended, waiting for {task.workload.queue or 'a queue'} to admit it."
        )
    if interruption := _interruption(job, pods):
        return interruption
    if condition_of(job, "Complete"):
        return Exited()
    readings = [_read_pod(task, pod, around) for pod in pods]
    if broken := [reading for reading in readings if isinstance(reading, Broken)]:
        # When one rank fails its peers follow, so the first to end has the cause.
        return min(
            broken, key=lambda each: _state(each.pod or {}, WORKLOAD, "terminated").get("finishedAt") or "~"
        )
    if len(pods) < task.workload.nodes:
        since = time_of(job.get("status", {}).get("startTime") or job["metadata"]["creationTimestamp"])
        error = around.creation_error()
        waiting = Waiting("PodsRefused", error) if error else Waiting("Starting", "The Job has no pod yet.")
        return until(waiting, since, around.pending_deadline, around.now)
    return next((reading for reading in readings if isinstance(reading, Waiting)), Running())


def image_id(pod: Json) -> str | None:
    """The digest alone: the same image may be pulled through different mirrors."""
    return str(_status(pod, WORKLOAD).get("imageID", "")).rpartition("@")[2] or None


def has_started(pod: Json) -> bool:
    return bool(_state(pod, WORKLOAD, "running") or _state(pod, WORKLOAD, "terminated"))


def has_ended(pod: Json) -> bool:
    """Whether its workload has, or it has failed. Its phase does not tell, since `publish` may still run."""
    return bool(_exit_code(pod, FETCH)) or any(
        _state(pod, name, "terminated") for name in (WORKLOAD, PUBLISH)
    )


def awaited_exit(pod: Json, reading: Reading) -> Exit | None:
    """What `publish` waits to hear. A workload that is evicted may exit with 0 too, with half a checkpoint."""
    ended = _state(pod, WORKLOAD, "terminated")
    if not ended or _state(pod, PUBLISH, "terminated") or is_over(pod):
        return None
    is_sound = not isinstance(reading, Interrupted | Broken) and _interruption_of(pod) is None
    at = time_of(ended.get("finishedAt") or pod["metadata"]["creationTimestamp"])
    return Exit(succeeded=is_sound and ended["exitCode"] == 0, at=at.timestamp())


def end_of(pod: Json, now: datetime) -> datetime:
    """Until when it has held its place on the node, whose clock may be ahead of ours."""
    has_left = is_over(pod) or _exit_code(pod, FETCH) or _is_done(pod)
    return max([*_ends(pod, FETCH, WORKLOAD, PUBLISH), *([] if has_left else [now])], default=now)


def last_words(pod: Json) -> str:
    """The end of a failed workload's log, as the kubelet kept it."""
    return str(_state(pod, WORKLOAD, "terminated").get("message", ""))


def is_over(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def may_act(pod: Json, now: datetime) -> bool:
    """A pod on a dead node never ends, so its grace is the limit."""
    deadline = pod["metadata"].get("deletionTimestamp")
    return not is_over(pod) and (deadline is None or time_of(deadline) > now)


def _interruption_of(pod: Json) -> Interrupted | Broken | None:
    status = pod.get("status", {})
    if status.get("phase") == "Failed" and status.get("reason") not in (None, "", "Terminated", "Preempting"):
        said = f"{status['reason']}: {status.get('message', '')}"
        return Broken(
            Failure("Evicted", f"The kubelet ended its pod. {said} If that recurs, set `resources`.")
        )
    return Interrupted() if is_deleting(pod) or condition_of(pod, "DisruptionTarget") else None


def _interruption(job: Json, pods: Sequence[Json]) -> Interrupted | Broken | None:
    if interruption := next(filter(None, map(_interruption_of, pods)), None):
        return interruption
    status = job.get("status", {})
    ended = status.get("failed", 0) + status.get("succeeded", 0)
    lost = ended > len(pods) or (ended and len(pods) < job["spec"].get("completions", 1))
    return Interrupted() if lost and not condition_of(job, "Complete") else None


def _read_pod(task: Task, pod: Json, around: Surroundings) -> Waiting | Running | Broken:
    for container in (FETCH, WORKLOAD, PUBLISH):
        if _exit_code(pod, container):
            return Broken(_failure(task, pod, container), pod)
    if pod.get("status", {}).get("phase") == "Failed":
        return Broken(Failure("PodFailed", "A container that was injected into the pod failed."), pod)
    if unscheduled := condition_of(pod, "PodScheduled", "False"):
        waiting = Waiting(unscheduled.get("reason", "Unschedulable"), unscheduled.get("message", ""))
        if waiting.reason == "SchedulingGated":
            return Waiting("Queued", waiting.message)
        return until(waiting, around.turn_since(pod), around.pending_deadline, around.now)

    since = max(_moments(pod))
    for status in _statuses(pod):
        reason, message = (
            _state(pod, status["name"], "waiting").get(key, "") for key in ("reason", "message")
        )
        if reason in _PULL_ERRORS | _CONFIG_ERRORS:
            waiting = Waiting(
                "ImagePullFailed" if reason in _PULL_ERRORS else "ContainerNotCreated", f"{reason}: {message}"
            )
            patience = 0 if reason in _HOPELESS else min(around.pending_deadline, _ERROR_PATIENCE_SECONDS)
            return until(waiting, since, patience, around.now)
    if running := _state(pod, WORKLOAD, "running"):
        if (around.now - time_of(running["startedAt"])).total_seconds() > task.workload.timeout_seconds:
            return Broken(timeout_failure(task), pod)
        return Running()
    moving = PUBLISH if has_started(pod) else FETCH
    if running := _state(pod, moving, "running"):
        began = max(time_of(running["startedAt"]), since, around.told_at or since)
        if (around.now - began).total_seconds() > around.pending_deadline:
            return Waiting(
                "TransferFailed", f"Its {moving} container is not done. See its log.", stalled=True
            )
        return Waiting("Fetching", "Its inputs are being fetched.") if moving == FETCH else Running()
    if has_started(pod) and (is_over(pod) or _is_done(pod)):
        return Running()
    outcome = until(Waiting("Starting", "The pod is starting."), since, around.pending_deadline, around.now)
    return Running() if not outcome.stalled and has_started(pod) else outcome


def _failure(task: Task, pod: Json, container: str) -> Failure:
    ended = _state(pod, container, "terminated")
    code, said = ended["exitCode"], (str(ended.get("message", "")).strip().splitlines() or [""])[-1]
    if container != WORKLOAD:
        if code != REFUSED:
            return Failure(
                "TransferFailed", f"The {container} container failed ({ended.get('reason')}). {said}"
            )
        if _exit_code(pod, WORKLOAD) is None:
            return Failure("InputDamaged", said)
        return Failure("InvalidOutput", f"The {task.role} exited 0, but {said}")
    if ended.get("reason") == "OOMKilled":
        return Failure(
            "OutOfMemory", f"The {task.role} was killed for using too much memory. Raise `resources`."
        )
    return exit_failure(task.role, 128 - code if code in _SIGNALLED else code)


def until(waiting: Waiting, since: datetime, patience: float, now: datetime) -> Waiting:
    """Past its patience it stalls. Kubernetes goes on trying all the same, with a backoff of its own."""
    if (now - since).total_seconds() < patience:
        return waiting
    waited = f" It has waited for over {patience:g} s." if patience else ""
    return Waiting(waiting.reason, f"{waiting.message.rstrip('.')}.{waited}", stalled=True)


def _moments(pod: Json) -> Iterator[datetime]:
    """When it last got a step further."""
    yield time_of(pod["metadata"]["creationTimestamp"])
    scheduled = condition_of(pod, "PodScheduled") or {}
    if stamp := scheduled.get("lastTransitionTime"):
        yield time_of(stamp)
    yield from _ends(pod, FETCH, WORKLOAD)


def _ends(pod: Json, *containers: str) -> Iterator[datetime]:
    return map(
        time_of, filter(None, (_state(pod, name, "terminated").get("finishedAt") for name in containers))
    )


def _is_done(pod: Json) -> bool:
    return all(_state(pod, name, "terminated") for name in (WORKLOAD, PUBLISH))


def _statuses(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _status(pod: Json, container: str) -> Json:
    return next((each for each in _statuses(pod) if each["name"] == container), {})


def _state(pod: Json, container: str, state: str) -> Json:
    return dict(_status(pod, container).get("state", {}).get(state) or {})


def _exit_code(pod: Json, container: str) -> int | None:
    return _state(pod, container, "terminated").get("exitCode")
