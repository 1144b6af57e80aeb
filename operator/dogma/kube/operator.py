"""The operator's process: the watches, the loop's workers, the followers, and the ports for probes and metrics."""

import asyncio
import gc
import logging
import os
import signal
import threading
import time
from contextlib import suppress
from functools import partial

from aiohttp import web
from prometheus_client import REGISTRY
from prometheus_client.aiohttp import make_aiohttp_handler
from pythonjsonlogger.json import JsonFormatter

from dogma.followers.following import WORKERS_FOR_CALLS, Follower, FollowerKind, Followers
from dogma.followers.metrics import Sample, samples_of
from dogma.followers.queue import Key, WorkQueue
from dogma.followers.retention import RetentionFollower, retention_of
from dogma.kube.controller import PointerController
from dogma.kube.corpora import Corpora, is_corpus
from dogma.kube.jobs import pods
from dogma.kube.production.followers import Delivering, Notifying, Signing, TellingStalls, Watching
from dogma.kube.runtime import installation, metrics
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import POINTERS, Client
from dogma.kube.runtime.cluster import UNHURRIED_SECONDS, Cluster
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
_LEDGER_SECONDS, _LEDGERS_A_SECOND = 3, 10

log = logging.getLogger(__name__)


class Operator:
    def __init__(self, store: Store, settings: installation.Installation, client: Client) -> None:
        self.queue = WorkQueue(self._reconcile, metrics.count_failure)
        cache = Cache(lambda key, urgent: self._wake(key, 0 if urgent else UNHURRIED_SECONDS), pods.has_ended)
        self.cluster = cluster = Cluster(client, cache, store, settings, self._wake)
        self._corpora = Corpora(cluster, self._is_served)
        self._controllers: dict[Key, PointerController] = {}
        namespaces: list[str | None] = [*settings.namespaces] or [None]
        self._watches = {namespace: NamespaceWatch(cluster, namespace) for namespace in namespaces}
        self._samples: dict[Key, list[Sample]] = {}
        self._followers = Followers(self._follower_kinds(), metrics.count_failure)
        self._stalls = WorkQueue(self._tell_stalls, metrics.count_failure)
        self._tellers: dict[Key, TellingStalls] = {}

    def _follower_kinds(self) -> list[FollowerKind]:
        # A key that cannot be read stops the start, and not each delivery.
        cluster, signs = self.cluster, attest.configured_key() is not None
        calling_out = partial(FollowerKind, workers=WORKERS_FOR_CALLS, may_take_long=True)
        # A decision with an event does not yet say what everything waits for.
        at_rest = partial(FollowerKind, concerns=lambda decision: decision.event is None)
        return [
            FollowerKind(partial(ConfigMapFollower, cluster), lambda decision: decision.view.state.live),
            FollowerKind(partial(Signing, cluster), lambda decision: signs and decision.view.state.live),
            FollowerKind(partial(Delivering, cluster), lambda decision: decision.view.state.production),
            at_rest(lambda key: partial(self._sample, key)),
            FollowerKind(lambda key: partial(show_pointer, cluster, key)),
            FollowerKind(partial(CandidateFollower, cluster)),
            at_rest(partial(CycleFollower, cluster)),
            at_rest(lambda key: StallNote(Ledger(cluster.store, *key)).keep),
            calling_out(partial(Watching, cluster), lambda decision: decision.view.state.open_watch),
            calling_out(partial(Notifying, cluster), lambda decision: decision.view.state.production),
            FollowerKind(self._retention, retention_of, may_take_long=True),
        ]

    def start(self) -> None:
        for watch in self._watches.values():
            watch.start()
        self._followers.start()
        self._stalls.start(WORKERS_FOR_CALLS)
        self._corpora.start()
        self.queue.start(_WORKERS)
        threading.Thread(target=self._notice_other_writers, daemon=True).start()

    def longest_wait(self) -> float:
        return max(self.queue.longest_wait(), self._followers.longest_wait())

    def samples(self, key: Key) -> list[Sample]:
        """None while its reconciles fail, since they could be behind those of another operator."""
        controller = self._controllers.get(key)
        return self._samples.get(key, []) if controller and not controller.is_failing else []

    def _wake(self, key: Key, delay: float) -> None:
        (self._corpora.queue if is_corpus(key) else self.queue).add(key, delay)

    def _is_busy(self) -> bool:
        return self.queue.pressing() > _WORKERS

    def _is_served(self, namespace: str) -> bool:
        return (self._watches.get(namespace) or self._watches[None]).is_served

    @metrics.RECONCILE_SECONDS.time()
    def _reconcile(self, key: Key) -> float | None:
        is_served = self._is_served(key[0])
        if not is_served or (pointer := self.cluster.cache.get(POINTERS, key, key[1])) is None:
            self._controllers.pop(key, None)
            self._samples.pop(key, None)
            self._tellers.pop(key, None)
            self._followers.forget(key)
            return show_orphans(self.cluster, key) if is_served else None
        if pointer["spec"].get("notify") and key not in self._tellers:
            self._tellers[key] = TellingStalls(self.cluster, key)
            self._stalls.add(key)
        if key not in self._controllers:
            self._controllers[key] = PointerController(self.cluster, key, self._followers.tell, self._is_busy)
        return self._controllers[key].reconcile(pointer)

    def _tell_stalls(self, key: Key) -> float | None:
        teller = self._tellers.get(key)
        return teller() if teller else None

    def _sample(self, key: Key, decision: Decision) -> None:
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
    operator = Operator(store, settings, Client(in_cluster="KUBECONFIG" not in os.environ))
    metrics.QUEUE_DEPTH.set_function(operator.queue.depth)
    metrics.QUEUE_WAIT.set_function(operator.longest_wait)
    REGISTRY.register(LoopCollector(operator.cluster.cache, operator.samples))
    gc.freeze()  # Or each full collection walks all that the libraries have loaded.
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
