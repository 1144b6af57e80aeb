"""The operator's process: the watches, the loop's workers, the followers, and the ports for probes and metrics."""

import asyncio
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aiohttp import web
from prometheus_client import REGISTRY
from prometheus_client.aiohttp import make_aiohttp_handler
from pythonjsonlogger.json import JsonFormatter

from dogma.followers.following import Follower, Followers
from dogma.followers.metrics import Sample, samples_of
from dogma.followers.queue import Key, WorkQueue
from dogma.followers.retention import RetentionFollower
from dogma.kube.controller import PointerController
from dogma.kube.corpora import Corpora, is_corpus
from dogma.kube.jobs import pods
from dogma.kube.production.followers import Delivering, Notifying, Signing, Watching
from dogma.kube.runtime import installation, metrics
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import POINTERS, Client
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.runtime.watching import NamespaceWatch
from dogma.kube.status.collector import LoopCollector
from dogma.kube.status.pointers import ConfigMapFollower, show_pointer
from dogma.kube.status.rounds import CandidateFollower, CycleFollower, show_orphans
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.status.stalls import StallNote
from dogma.tools import attest
from dogma_protocol.errors import DogmaError
from dogma_protocol.store import Store

_WORKERS = 8
_STUCK_SECONDS = 600
# For news that no decision waits for. A starting pod's steps then make one write of status between them, and
# two operators that disagree for a moment on a status do not overwrite it in a tight loop.
_UNHURRIED_SECONDS = 1
_LEDGER_SECONDS, _LEDGERS_A_SECOND = 3, 10

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, store: Store, settings: installation.Installation, client: Client) -> None:
        self.queue = WorkQueue(self._reconcile, metrics.count_failure)
        cache = Cache(
            lambda key, urgent: self._wake(key, 0 if urgent else _UNHURRIED_SECONDS), pods.has_ended
        )
        self.cluster = cluster = Cluster(client, cache, store, settings, self._wake)
        self._corpora = Corpora(cluster, self._is_served)
        self._controllers: dict[Key, PointerController] = {}
        namespaces: list[str | None] = [*settings.namespaces] or [None]
        self._watches = {namespace: NamespaceWatch(cluster, namespace) for namespace in namespaces}
        self._samples: dict[Key, list[Sample]] = {}
        self._calling_out: list[Callable[[Key], Follower]] = [
            partial(Watching, cluster),
            partial(Notifying, cluster),
        ]
        self._followers = Followers(
            [
                partial(ConfigMapFollower, cluster),
                partial(Signing, cluster),
                partial(Delivering, cluster),
                lambda key: partial(self._sample, key),
                lambda key: partial(show_pointer, cluster, key),
                partial(CandidateFollower, cluster),
                partial(CycleFollower, cluster),
                lambda key: StallNote(Ledger(store, *key)).keep,
                *self._calling_out,
                self._retention,
            ],
            metrics.count_failure,
        )

    def start(self) -> None:
        for watch in self._watches.values():
            watch.start()
        self._followers.start(self._calling_out)
        self._corpora.start()
        self.queue.start(_WORKERS)
        threading.Thread(target=self._notice_other_writers, daemon=True).start()

    def longest_wait(self) -> float:
        """Without the last followers. Calls and a prune may take long, and a restart would mend neither."""
        return max(
            queue.longest_wait()
            for queue in (self.queue, *self._followers.queues[: -1 - len(self._calling_out)])
        )

    def samples(self, key: Key) -> list[Sample]:
        """None while its reconciles fail, since they could be behind those of another operator."""
        controller = self._controllers.get(key)
        return self._samples.get(key, []) if controller and not controller.is_failing else []

    def _wake(self, key: Key, delay: float) -> None:
        (self._corpora.queue if is_corpus(key) else self.queue).add(key, delay)

    def _is_served(self, namespace: str) -> bool:
        return (self._watches.get(namespace) or self._watches[None]).is_served

    @metrics.RECONCILE_SECONDS.time()
    def _reconcile(self, key: Key) -> float | None:
        is_served = self._is_served(key[0])
        if not is_served or (pointer := self.cluster.cache.get(POINTERS, key, key[1])) is None:
            self._controllers.pop(key, None)
            self._samples.pop(key, None)
            self._followers.forget(key)
            return show_orphans(self.cluster, key) if is_served else None
        if key not in self._controllers:
            self._controllers[key] = PointerController(self.cluster, key, self._followers.tell)
        return self._controllers[key].reconcile(pointer)

    def _sample(self, key: Key, decision: Decision) -> None:
        if decision.event is None:
            self._samples[key] = samples_of(decision)

    def _retention(self, key: Key) -> Follower:
        follower = RetentionFollower(Ledger(self.cluster.store, *key))
        return lambda decision: self.queue.add(key) if follower.prune(decision) else None

    def _notice_other_writers(self) -> None:
        """An import, or a request that was made of the store itself, shows in no watch."""
        while True:
            time.sleep(_LEDGER_SECONDS)
            for key, controller in list(self._controllers.items()):
                with suppress(DogmaError):
                    if controller.is_behind():
                        self.queue.add(key)
                time.sleep(1 / _LEDGERS_A_SECOND)


def serve(store: Store) -> None:
    settings = installation.load()
    _log_as_json()
    store.require_create_only()
    attest.configured_key()  # One that cannot be read stops the start, and not each delivery.
    operator = Operator(store, settings, Client(in_cluster="KUBECONFIG" not in os.environ))
    metrics.QUEUE_DEPTH.set_function(operator.queue.depth)
    metrics.QUEUE_WAIT.set_function(operator.longest_wait)
    REGISTRY.register(LoopCollector(operator.cluster.cache, operator.samples))
    operator.start()
    log.info("Started.", extra={"store": store.uri, "namespaces": settings.namespaces or "all"})
    asyncio.run(_listen(operator, settings))


async def _listen(operator: Operator, settings: installation.Installation) -> None:
    """Until SIGTERM or SIGINT."""

    async def health(request: web.Request) -> web.Response:
        waited = operator.longest_wait()
        return web.json_response(
            {"longestWaitSeconds": waited}, status=500 if waited > _STUCK_SECONDS else 200
        )

    application, stopped = web.Application(), asyncio.Event()
    application.add_routes([web.get("/healthz", health), web.get("/metrics", make_aiohttp_handler())])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    for port in (settings.metrics_port, settings.health_port):
        await web.TCPSite(runner, settings.address, port).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    await stopped.wait()
    await runner.cleanup()


def _log_as_json() -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time")
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    # It would only warn that it leaves signals to the main thread.
    logging.getLogger("kopf._core.reactor.running").setLevel(logging.ERROR)
    logging.getLogger("dogma").setLevel(logging.INFO)
