"""The operator's process. kopf only watches: it stores nothing on our objects and adds no finalizer."""

import logging
import os
import threading
import time
from functools import partial
from typing import Any

import kopf
import tenacity
from prometheus_client import REGISTRY, start_http_server
from pythonjsonlogger.json import JsonFormatter

from dogma.followers.following import Follower, Followers
from dogma.followers.metrics import Sample, samples_of
from dogma.followers.queue import Key, WorkQueue
from dogma.followers.retention import RetentionFollower
from dogma.kube.controller import PointerController
from dogma.kube.jobs import pods
from dogma.kube.runtime import installation, metrics, objects
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import CANDIDATES, CYCLES, JOBS, PODS, POINTERS, ApiError, Client, Endpoint
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.status.collector import LoopCollector
from dogma.kube.status.pointers import ConfigMapFollower, show_pointer
from dogma.kube.status.rounds import CandidateFollower, CycleFollower, show_orphans
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma_protocol.store import Store

_WORKERS = 8
_START_ATTEMPTS = 30
_STUCK_SECONDS = 600
_WATCH_SECONDS = 240
# For news that no decision waits for. A starting pod's steps then make one write of status between them, and
# two operators that disagree for a moment on a status do not overwrite it in a tight loop.
_UNHURRIED_SECONDS = 1
# Pods before Jobs: a Job that is known to have ended must never seem to have lost its pods.
_WATCHED = {
    POINTERS: None,
    CYCLES: None,
    CANDIDATES: None,
    PODS: objects.MANAGED_SELECTOR,
    JOBS: objects.MANAGED_SELECTOR,
}

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, store: Store, settings: installation.Installation, client: Client) -> None:
        self.queue = WorkQueue(self._reconcile, metrics.count_failure)
        cache = Cache(
            lambda key, urgent: self.queue.add(key, 0 if urgent else _UNHURRIED_SECONDS), pods.has_ended
        )
        self.cluster = cluster = Cluster(client, cache, store, settings, self.queue.add)
        self._controllers: dict[Key, PointerController] = {}
        self._samples: dict[Key, list[Sample]] = {}
        self._followers = Followers(
            [
                partial(ConfigMapFollower, cluster),
                lambda key: partial(self._sample, key),
                lambda key: partial(show_pointer, cluster, key),
                partial(CandidateFollower, cluster),
                partial(CycleFollower, cluster),
                self._retention,
            ],
            metrics.count_failure,
        )

    def start(self) -> None:
        """No work is done on half a picture, so the first list comes before the workers."""
        tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda e: isinstance(e, ApiError) and e.status not in (401, 403, 404)
            ),
            stop=tenacity.stop_after_attempt(_START_ATTEMPTS),
            wait=tenacity.wait_fixed(1),
            before_sleep=tenacity.before_sleep_log(log, logging.WARNING),
            reraise=True,
        )(self._relist)
        self._followers.start()
        self.queue.start(_WORKERS)
        threading.Thread(target=self._resync, daemon=True).start()

    def longest_wait(self) -> float:
        return max(queue.longest_wait() for queue in (self.queue, *self._followers.queues[:-1]))

    def samples(self, key: Key) -> list[Sample]:
        """None while its reconciles fail, since they could be behind those of another operator."""
        controller = self._controllers.get(key)
        return self._samples.get(key, []) if controller and not controller.is_failing else []

    @metrics.RECONCILE_SECONDS.time()
    def _reconcile(self, key: Key) -> float | None:
        if (pointer := self.cluster.cache.get(POINTERS, key, key[1])) is None:
            self._controllers.pop(key, None)
            self._samples.pop(key, None)
            self._followers.forget(key)
            return show_orphans(self.cluster, key)
        if key not in self._controllers:
            self._controllers[key] = PointerController(self.cluster, key, self._followers.tell)
        return self._controllers[key].reconcile(pointer)

    def _sample(self, key: Key, decision: Decision) -> None:
        if decision.event is None:
            self._samples[key] = samples_of(decision)

    def _retention(self, key: Key) -> Follower:
        follower = RetentionFollower(Ledger(self.cluster.store, *key))
        return lambda decision: self.queue.add(key) if follower.prune(decision) else None

    def _relist(self, *, watched: bool = False) -> None:
        namespaces: list[str | None] = [*self.cluster.installation.namespaces] or [None]
        for resource, selector in _WATCHED.items():
            for namespace in namespaces:
                pages = self.cluster.client.pages(resource, namespace, labelSelector=selector or "")
                if watched:
                    known = partial(self.cluster.cache.everywhere, resource, namespace)
                    pages = metrics.counting_missed(resource.plural, pages, known)
                self.cluster.cache.relist(resource, namespace, pages)

    def _resync(self) -> None:
        period = self.cluster.installation.resync_seconds
        while True:
            time.sleep(period)
            try:
                self._relist(watched=True)
                metrics.RELISTS.labels("done").inc()
            except ApiError as error:
                metrics.RELISTS.labels("failed").inc()
                log.warning("Cannot list: %s", error)
            keys = sorted(self.cluster.cache.pointers())
            for position, key in enumerate(keys):
                self.queue.add(key, period / 2 * position / len(keys))


def serve(store: Store) -> None:
    settings = installation.load()
    _log_as_json()
    store.require_create_only()
    operator = Operator(store, settings, Client(in_cluster="KUBECONFIG" not in os.environ))
    metrics.QUEUE_DEPTH.set_function(operator.queue.depth)
    metrics.QUEUE_WAIT.set_function(operator.longest_wait)
    REGISTRY.register(LoopCollector(operator.cluster.cache, operator.samples))
    start_http_server(settings.metrics_port, settings.address)
    operator.start()
    log.info("Started.", extra={"store": store.uri, "namespaces": settings.namespaces or "all"})
    kopf.run(
        registry=_registry(operator),
        settings=_kopf_settings(),
        standalone=True,
        clusterwide=not settings.namespaces,
        namespaces=settings.namespaces,
        liveness_endpoint=f"http://{settings.address}:{settings.health_port}/healthz",
    )


def _registry(operator: Operator) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    def watch(resource: Endpoint) -> None:
        @kopf.on.event(resource.api_version, resource.plural, id=resource.plural, registry=registry)
        async def remember(event: kopf.RawEvent, **_: Any) -> None:
            cache = operator.cluster.cache
            (cache.remove if event["type"] == "DELETED" else cache.put)(resource, dict(event["object"]))

    for resource in _WATCHED:
        watch(resource)

    @kopf.on.login(registry=registry)
    def log_in(**arguments: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**arguments)

    @kopf.on.probe(id="longestWaitSeconds", registry=registry)
    async def check_queue(**_: Any) -> float:
        if (waited := operator.longest_wait()) > _STUCK_SECONDS:
            raise kopf.PermanentError(f"The work queue has been stuck for {waited:.0f} s.")
        return waited

    return registry


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object several times to find its changes, which no handler of ours asks for."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.scanning.disabled = True
    settings.networking.connect_timeout, settings.networking.request_timeout = 10, 30
    settings.watching.server_timeout, settings.watching.client_timeout = _WATCH_SECONDS, _WATCH_SECONDS + 30
    for resource, selector in _WATCHED.items():
        if selector:
            settings.watching.label_selectors[resource.api_version, resource.plural] = selector
    return settings


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("dogma").setLevel(logging.INFO)
