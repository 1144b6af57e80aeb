"""Sets the live checkpoint on a Deployment, a StatefulSet or an InferenceService, and sees it rolled out."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from dogma.api.common import GROUP
from dogma.api.delivery import Rollout
from dogma.api.workload import seconds_of
from dogma.followers.delivery import Arrived, Shipment
from dogma.followers.queue import Key
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import ApiError, Endpoint
from dogma.kube.runtime.cluster import Cluster
from dogma.ledger.production import STUCK
from dogma.loop.reconcile import Clock, utc_now
from dogma.loop.runner import Failure
from dogma_protocol.records import Json

OPT_IN_KEY, CHECKPOINT_KEY = f"{GROUP}/deliver-from", f"{GROUP}/checkpoint"
_ENDPOINTS = {
    "Deployment": Endpoint("apps/v1", "deployments"),
    "StatefulSet": Endpoint("apps/v1", "statefulsets"),
    "InferenceService": Endpoint("serving.kserve.io/v1beta1", "inferenceservices"),
}
# Whatever keeps undoing our change must not have pods replaced every second.
_BETWEEN_PATCHES = timedelta(minutes=1)
_PATIENCE = timedelta(seconds=30)


@dataclass
class _Attempt:
    revision: int
    uid: str
    since: datetime
    patched: datetime | None = None


class Rollouts:
    def __init__(self, cluster: Cluster, key: Key, clock: Clock = utc_now) -> None:
        self._cluster, self._clock = cluster, clock
        self._namespace, self._pointer = key
        self._attempts: dict[Rollout, _Attempt] = {}
        self._failing_since: dict[Rollout, datetime] = {}

    def __call__(self, rollout: Rollout, shipment: Shipment, had_arrived: bool) -> Arrived | Failure | None:
        if not self._cluster.installation.deliver.rollouts:
            return Failure(
                "RolloutsOff", "This installation makes no rollouts. Set the chart's deliver.rollouts."
            )
        try:
            outcome = self._advance(rollout, shipment, had_arrived)
        except ApiError as error:
            # A conflict or a busy server passes. A webhook that is down may not.
            since = self._failing_since.setdefault(rollout, self._clock())
            is_lasting = error.status in (400, 403, 422) or (
                self._clock() - since > _PATIENCE and not had_arrived
            )
            return Failure("RolloutRefused", str(error)) if is_lasting else None
        self._failing_since.pop(rollout, None)
        return outcome

    def _advance(self, rollout: Rollout, shipment: Shipment, had_arrived: bool) -> Arrived | Failure | None:
        name, now = f"{rollout.kind}/{rollout.name}", self._clock()
        body = self._cluster.client.get(_ENDPOINTS[rollout.kind], self._namespace, rollout.name)
        if body is None:
            return Failure("NotFound", f"{name} does not exist in namespace {self._namespace}. Create it.")
        if objects.annotation(body, OPT_IN_KEY) != self._pointer:
            return Failure(
                "NotOptedIn", f"{name} has not opted in. Annotate it {OPT_IN_KEY}={self._pointer}."
            )
        if (wanted := _wanted(rollout, body, shipment)) is None:
            return Failure(
                "NoModelField", f"{name} has no `model` or `storageUri` in its predictor. Add one."
            )
        attempt = self._attempts.get(rollout)
        if attempt is None or (attempt.revision, attempt.uid) != (shipment.revision, objects.uid_of(body)):
            attempt = self._attempts[rollout] = _Attempt(shipment.revision, objects.uid_of(body), now)
        if not _includes(body["spec"], wanted):
            was_set = had_arrived or attempt.patched
            self._set(rollout, body, wanted, shipment, attempt)
            message = (
                f"Something changed the model of {name}, so it is set again. Keep that field out of a sync."
            )
            return Failure("Reverted", message) if was_set else None
        # Once it is there, a pod that restarts or a change of scale is no news of the model.
        if had_arrived or _is_rolled_out(rollout, body):
            return Arrived(name)
        if now - attempt.since < timedelta(seconds=seconds_of(rollout.timeout)):
            return None
        return Failure(STUCK, f"{name} is not rolled out after {rollout.timeout}. Look at its pods.")

    def _set(self, rollout: Rollout, body: Json, wanted: Json, shipment: Shipment, attempt: _Attempt) -> None:
        now = self._clock()
        if not (attempt.patched and now - attempt.patched < _BETWEEN_PATCHES) and not shipment.is_overtaken:
            # On the version that was read, in which it had opted in and before which the ledger was asked.
            patch = {"metadata": {"resourceVersion": body["metadata"]["resourceVersion"]}, "spec": wanted}
            self._cluster.client.patch(_ENDPOINTS[rollout.kind], self._namespace, rollout.name, patch)
            attempt.patched = attempt.since = now


def _wanted(rollout: Rollout, body: Json, shipment: Shipment) -> Json | None:
    """Without the revision, so that a rollback goes back to the very pod template that served before."""
    if rollout.kind != "InferenceService":
        annotations = {
            CHECKPOINT_KEY: shipment.model.checkpoint,
            objects.CANDIDATE_KEY: shipment.model.candidate,
        }
        return {"template": {"metadata": {"annotations": annotations}}}
    for field, value in body["spec"].get("predictor", {}).items():
        if field == "model" or (isinstance(value, dict) and "storageUri" in value):
            return {"predictor": {field: {"storageUri": shipment.uri}}}
    return None


def _includes(whole: object, part: object) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_includes(whole.get(key), value) for key, value in part.items())
    return whole == part


def _is_rolled_out(rollout: Rollout, body: Json) -> bool:
    status = body.get("status", {})
    if status.get("observedGeneration", 0) < body["metadata"]["generation"]:
        return False
    if rollout.kind == "InferenceService":
        is_up_to_date = status.get("modelStatus", {}).get("transitionStatus") == "UpToDate"
        return is_up_to_date and objects.condition_of(body, "Ready") is not None
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    return counts == {body["spec"]["replicas"]}
