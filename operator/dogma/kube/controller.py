"""Reconciles one pointer: its resources go into the loop, and each decision goes to its followers."""

from collections.abc import Callable
from functools import partial

from dogma.api.pointer import PointerStatus
from dogma.api.resources import POINTER
from dogma.followers.queue import Key
from dogma.kube.jobs.runner import JobRunner
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import CANDIDATES, POINTERS, ApiError
from dogma.kube.runtime.cluster import UNHURRIED_SECONDS, Cluster
from dogma.kube.specs import SpecReader
from dogma.kube.status.pointers import entries_shown
from dogma.kube.status.writing import write_status
from dogma.kube.telling import Telling
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.loop.reconcile import Reconciler, utc_now
from dogma.status.conditions import flag, stall_of
from dogma.status.cycle import next_tick
from dogma_protocol.errors import DogmaError
from dogma_protocol.records import Json


class PointerController:
    def __init__(
        self, cluster: Cluster, key: Key, tell: Callable[[Key, Decision], None], is_busy: Callable[[], bool]
    ) -> None:
        self._cluster, self._key = cluster, key
        self._telling = Telling(partial(tell, key), is_busy)
        self._ledger = Ledger(cluster.store, *key)
        self._reconciler = Reconciler(
            self._ledger,
            JobRunner(cluster, self._ledger),
            is_vouched=cluster.installation.vouches_for_requests,
        )
        self._finished: set[str] = set()  # Of the Candidates that users applied, by UID.
        self.is_failing = False

    def reconcile(self, pointer: Json) -> float | None:
        """Returns the seconds after which to look again."""
        applied = {
            name: body
            for name, body in self._cluster.cache.of(CANDIDATES, self._key).items()
            if not objects.is_proposed(body) and objects.uid_of(body) not in self._finished
        }
        specs = SpecReader(self._cluster, self._key, applied)
        try:
            self._require_whole_ledger(pointer)
            for decision in self._reconciler.reconcile(specs.read, specs.refresh):
                self._telling.consider(decision)
        except DogmaError as error:
            self.is_failing = True
            self._show_error(error)
            raise
        self.is_failing = False
        self._finished |= {
            objects.uid_of(body) for name, body in applied.items() if name not in decision.candidates
        }
        return self._next_look(decision)

    def is_behind(self) -> bool:
        return self._ledger.store.exists(self._ledger.entries.key(self._ledger.last_seen + 1))

    def _require_whole_ledger(self, pointer: Json) -> None:
        shown = entries_shown(self._cluster, pointer)
        if shown > self._ledger.last_seen and shown > self._ledger.head().number:
            remedy = "delete the LivePointer and apply it again"
            raise self._ledger.entries.cut_short(shown, "the LivePointer's status", remedy)

    def _show_error(self, error: DogmaError) -> None:
        """All else in the status stays: consumers must go on finding the live model during an outage."""
        body = self._cluster.cache.get(POINTERS, self._key, self._key[1])
        why = stall_of(error)
        if body is None or isinstance(error, ApiError):
            return
        if (objects.condition_of(body, "Stalled") or {}).get("reason") != why.reason:
            known = PointerStatus.model_validate(body.get("status", {}))
            others = [condition for condition in known.conditions if condition.type != "Stalled"]
            stalled = flag("Stalled", why)
            write_status(self._cluster, POINTER, body, known.replace(conditions=[*others, stalled]))

    def _next_look(self, decision: Decision) -> float | None:
        now = decision.situation
        ticks = filter(None, (next_tick(now, name) for name in now.specs.cycles))
        delays = [max((tick - utc_now()).total_seconds(), 0) for tick in ticks]
        delays += [UNHURRIED_SECONDS] * self._telling.is_owed
        waits = decision.pointer or decision.candidates or decision.cycles
        return min(delays + [self._cluster.poll_seconds()] * bool(waits), default=None)
