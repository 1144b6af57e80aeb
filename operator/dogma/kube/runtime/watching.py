"""Keeps the cache up to date for one namespace. kopf only watches: it stores nothing and adds no finalizer."""

import logging
import threading
import time
from functools import partial
from typing import Any

import kopf

from dogma.kube.runtime import metrics, objects
from dogma.kube.runtime.client import CANDIDATES, CORPORA, CYCLES, JOBS, PODS, POINTERS, ApiError, Endpoint
from dogma.kube.runtime.cluster import Cluster

_WATCH_SECONDS = 240
_RETRY_SECONDS = 5
# Pods before Jobs: a Job that is known to have ended must never seem to have lost its pods.
_WATCHED = {
    CORPORA: None,
    POINTERS: None,
    CYCLES: None,
    CANDIDATES: None,
    PODS: objects.MANAGED_SELECTOR,
    JOBS: objects.MANAGED_SELECTOR,
}

log = logging.getLogger(__name__)


class NamespaceWatch:
    """Each has a kopf of its own, which a refusal ends. So one that is missing or forbidden costs only itself."""

    def __init__(self, cluster: Cluster, namespace: str | None) -> None:
        """None stands for all namespaces."""
        self._cluster, self._namespace = cluster, namespace
        self.is_served = False  # No work is done on half a picture.
        self._problem = ""
        metrics.SERVED.labels(namespace or "*").set_function(lambda: self.is_served)

    def start(self) -> None:
        """Raises only what holds for every namespace: the CRDs are missing, or the operator has no identity."""
        if (error := self._list()) and error.status in (401, 404):
            raise error
        for work in (self._watch, self._resync):
            threading.Thread(target=work, daemon=True).start()

    def _watch(self) -> None:
        while True:
            if self.is_served:
                try:
                    scope: Any = (
                        {"namespaces": [self._namespace]} if self._namespace else {"clusterwide": True}
                    )
                    kopf.run(registry=self._registry(), settings=_settings(), standalone=True, **scope)
                except Exception as error:
                    log.warning("The watch of %s ended: %s", self._namespace or "the cluster", error)
            time.sleep(_RETRY_SECONDS)
            self._list()

    def _resync(self) -> None:
        period = self._cluster.installation.resync_seconds
        while True:
            time.sleep(period)
            metrics.RELISTS.labels("failed" if self._list() else "done").inc()
            self._wake_all(within=period / 2)

    def _list(self) -> ApiError | None:
        cache, namespace = self._cluster.cache, self._namespace
        try:
            for resource, selector in _WATCHED.items():
                pages = self._cluster.client.pages(resource, namespace, labelSelector=selector or "")
                if self.is_served:
                    known = partial(cache.everywhere, resource, namespace)
                    pages = metrics.counting_missed(resource.plural, pages, known)
                cache.relist(resource, namespace, pages)
        except ApiError as error:
            self.is_served &= error.status != 403
            if str(error) != self._problem:
                log.warning("Cannot list %s: %s", namespace or "the cluster", error)
            self._problem = str(error)
            return error
        if not self.is_served:
            self.is_served = True
            self._wake_all(within=0)
        self._problem = ""
        return None

    def _wake_all(self, within: float) -> None:
        keys = sorted(key for key in self._cluster.cache.pointers() if self._namespace in (None, key[0]))
        for position, key in enumerate(keys):
            self._cluster.wake(key, within * position / len(keys))

    def _registry(self) -> kopf.OperatorRegistry:
        registry, cache = kopf.OperatorRegistry(), self._cluster.cache

        def watch(resource: Endpoint) -> None:
            @kopf.on.event(resource.api_version, resource.plural, id=resource.plural, registry=registry)
            async def remember(event: kopf.RawEvent, **_: Any) -> None:
                (cache.remove if event["type"] == "DELETED" else cache.put)(resource, dict(event["object"]))

        for resource in _WATCHED:
            watch(resource)

        @kopf.on.login(registry=registry)
        def log_in(**arguments: Any) -> kopf.ConnectionInfo | None:
            return kopf.login_via_client(**arguments)

        return registry


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object several times to find its changes, which no handler of ours asks for."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _settings() -> kopf.OperatorSettings:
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
