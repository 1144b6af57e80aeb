"""Writes status, and posts an Event for each change that matters."""

import logging
import secrets
from collections.abc import Callable, Collection

from dogma.api.common import API_VERSION, Status
from dogma.api.resources import Kind
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import EVENTS, Endpoint
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.runtime.objects import name_of, stamp_of
from dogma.loop.reconcile import utc_now
from dogma_protocol.records import Json, plain_numbers

CONFLICT_SECONDS = 0.05  # Until the watch has brought what someone else wrote first.
_MAX_EVENT_MESSAGE = 1000
_TROUBLES = ("Stalled", "RequestRefused", "Unproven", "Stagnant", "DataUnsuitable", "MutationsExhausted")

log = logging.getLogger(__name__)


class StatusWriter:
    """Keeps the objects of one kind up to date, and does no work for those that are."""

    def __init__(self, cluster: Cluster, kind: Kind) -> None:
        self._cluster, self._kind = cluster, kind
        # By name: the object's version, and all that its status was made from.
        self.checked: dict[str, tuple[str, object]] = {}

    def is_right(self, body: Json, basis: object) -> bool:
        return self.checked.get(name_of(body)) == (body["metadata"]["resourceVersion"], basis)

    def write(self, body: Json, basis: object, status: Status) -> bool:
        """False if someone else wrote first."""
        if written := write_status(self._cluster, self._kind, body, status):
            self.checked[name_of(body)] = (written["metadata"]["resourceVersion"], basis)
        return written is not None

    def each(self, names: Collection[str], show: Callable[[str], bool]) -> float | None:
        """An object that cannot be written holds up no other. `show` says whether it is done."""
        self.checked = {name: seen for name, seen in self.checked.items() if name in names}
        is_done, errors = True, []
        for name in names:
            try:
                is_done &= show(name)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return None if is_done else CONFLICT_SECONDS


def write_status(cluster: Cluster, kind: Kind, body: Json, status: Status) -> Json | None:
    """Returns the object as it now is, or None if someone else wrote first."""
    generation, before = body["metadata"]["generation"], body.get("status", {})
    conditions = []
    for condition in status.conditions:
        same = objects.condition_of(body, condition.type, condition.status) or {}
        since = same.get("lastTransitionTime") or stamp_of(utc_now())
        conditions.append(condition.replace(observed_generation=generation, last_transition_time=since))
    wanted = plain_numbers(status.replace(observed_generation=generation, conditions=conditions).to_json())
    if wanted == before:
        return body
    endpoint = Endpoint(API_VERSION, kind.plural)
    whole = body | {"apiVersion": API_VERSION, "kind": kind.name, "status": wanted}
    if written := cluster.client.replace(endpoint, whole, "status"):
        cluster.cache.put(endpoint, written, notify=False)
        _announce_changes(cluster, kind, body, written)
    return written


def announce(cluster: Cluster, kind: Kind, body: Json, reason: str, message: str, *, warning: bool) -> None:
    namespace, now = body["metadata"]["namespace"], stamp_of(utc_now())
    subject = {"apiVersion": API_VERSION, "kind": kind.name, "namespace": namespace, "name": name_of(body)}
    event = {
        "metadata": {
            "name": f"{objects.bounded(name_of(body))}.{secrets.token_hex(8)}",
            "namespace": namespace,
        },
        "involvedObject": subject | {"uid": objects.uid_of(body)},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:_MAX_EVENT_MESSAGE],
        "source": {"component": "dogma"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    details = {"object": f"{kind.name} {namespace}/{name_of(body)}", "reason": reason}
    log.log(logging.WARNING if warning else logging.INFO, "%s", event["message"], extra=details)
    cluster.later(lambda: cluster.client.create(EVENTS, event))


def _announce_changes(cluster: Cluster, kind: Kind, before: Json, after: Json) -> None:
    """Only the writer whose status was accepted gets here, so two operators post each Event once."""
    old, new = before.get("status", {}), after["status"]
    if (phase := new.get("phase")) != old.get("phase") and phase not in ("Pending", "Stalled"):
        announce(cluster, kind, after, phase, new["message"], warning=phase == "Failed")
    for move in new.get("history", []):
        if move["revision"] > old.get("revision", new["revision"]):
            message = (
                f"Revision {move['revision']}: {move.get('candidate', 'nothing')} is live. {move['why']}"
            )
            announce(cluster, kind, after, move["action"].capitalize(), message, warning=False)
    for trouble in _TROUBLES:
        was, now = objects.condition_of(before, trouble), objects.condition_of(after, trouble)
        if now and (was is None or was["reason"] != now["reason"]):
            announce(
                cluster, kind, after, now["reason"], now["message"], warning=now["reason"] != "Rescoring"
            )
