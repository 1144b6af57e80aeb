"""What the watches have shown, grouped by pointer. It is a hint: the ledger and compare-and-swap keep us safe."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

from cachetools import FIFOCache

from dogma.followers.queue import Key
from dogma.kube.runtime.client import CORPORA, JOBS, PODS, POINTERS, Endpoint
from dogma.kube.runtime.objects import (
    CORPUS_PREFIX,
    POINTER_KEY,
    annotation,
    controller_of,
    name_of,
    resource_version,
    uid_of,
)
from dogma_protocol.records import Json

_REMEMBERED_DELETIONS = 4096


class Cache:
    def __init__(self, on_change: Callable[[Key, bool], None], has_ended: Callable[[Json], bool]) -> None:
        """`on_change` gets the pointer concerned, and whether a decision may wait for this, as for a pod's end."""
        self._on_change, self._has_ended = on_change, has_ended
        self._lock = threading.Lock()
        self._objects: dict[Endpoint, dict[Key, dict[str, Json]]] = defaultdict(dict)
        self._owned: dict[str, dict[str, Json]] = {}  # Pods, by their Job's UID and their own.
        self._deleted: FIFOCache[str, None] = FIFOCache(_REMEMBERED_DELETIONS)

    def of(self, resource: Endpoint, key: Key) -> dict[str, Json]:
        with self._lock:
            return dict(self._objects[resource].get(key, {}))

    def get(self, resource: Endpoint, key: Key, name: str) -> Json | None:
        with self._lock:
            return self._objects[resource].get(key, {}).get(name)

    def owner(self, key: Key) -> Json | None:
        """The LivePointer or the Corpus."""
        name = key[1].removeprefix(CORPUS_PREFIX)
        return self.get(POINTERS if name == key[1] else CORPORA, key, name)

    def pods_of(self, job: Json) -> list[Json]:
        with self._lock:
            return list(self._owned.get(uid_of(job), {}).values())

    def everywhere(self, resource: Endpoint, namespace: str | None = None) -> list[Json]:
        with self._lock:
            groups = (found for key, found in self._objects[resource].items() if namespace in (None, key[0]))
            return [body for group in groups for body in group.values()]

    def pointers(self) -> set[Key]:
        with self._lock:
            return set().union(*self._objects.values())

    def count(self, resource: Endpoint) -> int:
        with self._lock:
            return sum(map(len, self._objects[resource].values()))

    def put(self, resource: Endpoint, body: Json, *, notify: bool = True) -> None:
        """Our own writes come here too, without `notify`, so that we read them back at once."""
        if (key := _key_of(resource, body)) is None:
            return
        body = body | {"metadata": {k: v for k, v in body["metadata"].items() if k != "managedFields"}}
        with self._lock:
            known = self._objects[resource].get(key, {}).get(name_of(body))
            if uid_of(body) in self._deleted or (known and resource_version(known) >= resource_version(body)):
                return
            self._objects[resource].setdefault(key, {})[name_of(body)] = body
            if resource == PODS:
                self._disown(known)
                self._owned.setdefault(_owner(body), {})[uid_of(body)] = body
        if notify:
            self._on_change(key, self._is_urgent(resource, known, body))

    def remove(self, resource: Endpoint, body: Json) -> None:
        if (key := _key_of(resource, body)) is None:
            return
        with self._lock:
            self._deleted[uid_of(body)] = None
            group = self._objects[resource].get(key, {})
            if (known := group.get(name_of(body))) and uid_of(known) == uid_of(body):
                del group[name_of(body)]
                self._disown(known if resource == PODS else None)
            if not group:
                self._objects[resource].pop(key, None)
        self._on_change(key, resource not in (JOBS, PODS))

    def relist(self, resource: Endpoint, namespace: str | None, pages: Iterable[Json]) -> None:
        """A watch that reconnects never tells of what was deleted meanwhile; a list does."""
        listed, as_of = set(), 0
        for page in pages:
            as_of = resource_version(page)
            for body in page["items"]:
                listed.add(uid_of(body))
                self.put(resource, body)
        for body in self.everywhere(resource, namespace):
            if uid_of(body) not in listed and resource_version(body) <= as_of:
                self.remove(resource, body)

    def _is_urgent(self, resource: Endpoint, known: Json | None, body: Json) -> bool:
        if resource in (JOBS, PODS):
            return resource == PODS and self._has_ended(body) and not (known and self._has_ended(known))
        return known is None or _intent(known) != _intent(body)

    def _disown(self, pod: Json | None) -> None:
        if pod:
            del self._owned[_owner(pod)][uid_of(pod)]
            if not self._owned[_owner(pod)]:
                del self._owned[_owner(pod)]


def _owner(pod: Json) -> str:
    return str(controller_of(pod).get("uid"))


def _key_of(resource: Endpoint, body: Json) -> Key | None:
    if resource in (JOBS, PODS):
        pointer = annotation(body, POINTER_KEY)
    elif resource == CORPORA:
        pointer = CORPUS_PREFIX + name_of(body)
    else:
        pointer = name_of(body) if resource == POINTERS else body.get("spec", {}).get("livePointer")
    return (body["metadata"]["namespace"], pointer) if pointer else None


def _intent(body: Json) -> tuple[str, int | None]:
    return uid_of(body), body["metadata"].get("generation")
