"""Follows the ledger with a LivePointer's status, and with the ConfigMap that consumers read."""

import time

from dogma.api.resources import POINTER
from dogma.followers.queue import Key
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import CONFIG_MAPS, POINTERS
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.status.writing import CONFLICT_SECONDS, announce, write_status
from dogma.ledger import history, live
from dogma.loop.decide import Decision
from dogma.status.pointer import SHOWN_MOVES, pointer_status
from dogma_protocol.records import Json

_MAX_NAME = 253


def entries_shown(cluster: Cluster, pointer: Json) -> int:
    """How many entries of this store's ledger the pointer's status has reflected."""
    status = pointer.get("status", {})
    return int(status.get("ledgerEntries", 0)) if status.get("store") == cluster.store.uri else 0


def show_pointer(cluster: Cluster, key: Key, decision: Decision) -> float | None:
    body = cluster.cache.get(POINTERS, key, key[1])
    # If it is ahead of this decision, another is on its way.
    if body is None or objects.version_of(body) != decision.situation.specs.pointer.version:
        return None
    if entries_shown(cluster, body) > decision.view.head.number:
        return None
    status = pointer_status(decision).replace(history=history.moves(decision.view, SHOWN_MOVES))
    return None if write_status(cluster, POINTER, body, status) else CONFLICT_SECONDS


class ConfigMapFollower:
    """The ConfigMap has no owner, so that pods which mount it can still start while a LivePointer is re-created."""

    def __init__(self, cluster: Cluster, key: Key) -> None:
        self._cluster, self._key = cluster, key
        self._revision, self._look_again_at = 0, 0.0

    def __call__(self, decision: Decision) -> float | None:
        state = decision.view.state
        if state.live is None or (
            state.revision == self._revision and time.monotonic() < self._look_again_at
        ):
            return None
        model = state.live.model
        data = {
            "uri": decision.view.uri_of(model),
            "digest": model.checkpoint,
            "candidate": model.candidate,
            "revision": str(state.revision),
        }
        if not self._write(decision, data):
            return CONFLICT_SECONDS
        self._revision = state.revision
        self._look_again_at = time.monotonic() + self._cluster.installation.resync_seconds
        return None

    def _write(self, decision: Decision, data: Json) -> bool:
        client, (namespace, pointer) = self._cluster.client, self._key
        name = objects.bounded(f"{pointer}-live", _MAX_NAME)
        existing = client.get(CONFIG_MAPS, namespace, name)
        if existing and not existing["metadata"].get("labels", {}).items() >= objects.MANAGED.items():
            message = f"The ConfigMap {name} is someone else's, so consumers are not told. Rename it."
            if body := self._cluster.cache.get(POINTERS, self._key, pointer):
                announce(self._cluster, POINTER, body, "ConfigMapTaken", message, warning=True)
            return True
        if existing and existing.get("data") == data:
            return True
        # Asked after the ConfigMap was read, so that an operator that is behind cannot put an older model back.
        newest = next(live.stored(decision.view.ledger.entries), None)
        if newest and newest.revision > decision.view.state.revision:
            self._cluster.wake(self._key, 0)
            return True
        if existing:
            return client.replace(CONFIG_MAPS, existing | {"data": data}) is not None
        metadata = {"name": name, "namespace": namespace, "labels": objects.MANAGED}
        return client.create(CONFIG_MAPS, {"metadata": metadata, "data": data}) is not None
