"""The followers that act on `deliver`, `watch` and `notify`. `kube/operator.py` says what concerns each."""

import base64
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar

from pydantic import ValidationError

from dogma.api.delivery import Target
from dogma.api.notify import Receiver
from dogma.api.resources import POINTER
from dogma.api.watch import Watch
from dogma.api.workload import KeyReference
from dogma.followers import sending
from dogma.followers.delivery import DeliveryFollower
from dogma.followers.notices import Notice
from dogma.followers.notifying import NoticeFollower
from dogma.followers.outbound import CallError
from dogma.followers.prometheus import Prometheus
from dogma.followers.queue import Key
from dogma.followers.stalls import StallFollower
from dogma.followers.watch import WatchFollower
from dogma.kube.jobs.runner import JobRunner
from dogma.kube.production.rollouts import Rollouts
from dogma.kube.production.stalls import shown_stalls
from dogma.kube.runtime.client import POINTERS, Endpoint
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.status.writing import announce
from dogma.ledger.chain import Ledger
from dogma.loop.decide import Decision
from dogma.loop.specs import Applied
from dogma.tools.attest import sign
from dogma_protocol import documents
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Record

R = TypeVar("R", bound=Record)

_SECRETS = Endpoint("v1", "secrets")
_WHILE_DELIVERING_SECONDS, _WHILE_FAILING_SECONDS, _FOR_DRIFT_SECONDS = 0.5, 5, 30
_FOR_STALLS_SECONDS = 5


class _Follower:
    def __init__(self, cluster: Cluster, key: Key) -> None:
        self._cluster, self._key = cluster, key

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._cluster.store, *self._key)

    def _spec(self, part: str, kind: type[R]) -> list[R]:
        """Each target, watch or receiver on its own. A faulty one stalls the pointer, and holds up no other."""
        body = self._cluster.cache.get(POINTERS, self._key, self._key[1]) or {"spec": {}}
        written, found = body["spec"].get(part, []), []
        for each in written if isinstance(written, list) else [written]:
            with suppress(ValidationError):
                found.append(documents.validate(kind, each))
        return found

    def _secret(self, reference: KeyReference) -> str:
        if reference.name not in self._cluster.installation.outbound.allowed_secrets:
            remedy = "Have it added to the chart's outbound.allowedSecrets."
            raise CallError(f"The Secret {reference.name} is not allowed. {remedy}")
        body = self._cluster.client.get(_SECRETS, self._key[0], reference.name) or {}
        if (value := body.get("data", {}).get(reference.key)) is None:
            raise CallError(f"There is no Secret {reference.name} with the key {reference.key}. Create it.")
        return base64.b64decode(value).decode("utf-8-sig", "replace").strip()

    def _send(self, receiver: Receiver, notice: Notice) -> None:
        send = partial(sending.send, hosts=self._cluster.installation.outbound.allowed_hosts)
        if receiver.cloud_events:
            send(self._secret(receiver.cloud_events), notice.cloud_event(self._ledger))
        elif receiver.chat:
            send(self._secret(receiver.chat), notice.chat(self._ledger))

    def _complain(self, reason: str, message: str) -> None:
        if body := self._cluster.cache.get(POINTERS, self._key, self._key[1]):
            announce(self._cluster, POINTER, body, reason, message, warning=True)

    def _tell_the_loop(self, decision: Decision) -> None:
        if self._ledger.last_seen > decision.view.head.number:
            self._cluster.wake(self._key, 0)


class Signing(_Follower):
    _signed = 0

    def __call__(self, decision: Decision) -> None:
        if decision.view.state.last_move > self._signed:
            try:
                sign(decision.view)
            except CorruptError as error:
                self._complain("NotSigned", str(error))
                raise
            self._signed = decision.view.state.last_move


class Delivering(_Follower):
    _follower: DeliveryFollower | None = None

    def __call__(self, decision: Decision) -> float | None:
        state = decision.view.state
        if not (state.production and state.live):
            return None
        targets = self._spec("deliver", Target)
        if self._follower is None:
            # With the loop's ledger, which knows the head: a runner spares Jobs from entries past it.
            runner = JobRunner(self._cluster, decision.view.ledger, stages=["deliver"])
            self._follower = DeliveryFollower(self._ledger, runner, Rollouts(self._cluster, self._key))
        self._follower.deliver(
            decision.view, targets, is_declared=isinstance(decision.situation.specs.pointer, Applied)
        )
        self._tell_the_loop(decision)
        if pending := [state.production.targets[name] for name in state.production.pending]:
            return (
                _WHILE_FAILING_SECONDS if all(each.faults for each in pending) else _WHILE_DELIVERING_SECONDS
            )
        return _FOR_DRIFT_SECONDS if any(target.rollout for target in targets) else None


class Watching(_Follower):
    @cached_property
    def _follower(self) -> WatchFollower:
        prometheus = Prometheus(self._cluster.installation.outbound.allowed_hosts, self._secret)
        return WatchFollower(self._ledger, prometheus.read)

    def __call__(self, decision: Decision) -> float | None:
        if not (watches := self._spec("watch", Watch)):
            return None
        again = self._follower.watch(decision.view, watches[0])
        self._tell_the_loop(decision)
        return again


class Notifying(_Follower):
    @cached_property
    def _follower(self) -> NoticeFollower:
        return NoticeFollower(self._ledger, self._send, partial(self._complain, "NoticeNotSent"))

    def __call__(self, decision: Decision) -> float | None:
        return self._follower.notify(decision.view, self._spec("notify", Receiver))


class TellingStalls(_Follower):
    """It follows status, since a pointer that cannot be reconciled makes no decision."""

    @cached_property
    def _follower(self) -> StallFollower:
        return StallFollower(self._ledger, self._send, partial(self._complain, "NoticeNotSent"))

    def __call__(self) -> float:
        self._follower.notify(shown_stalls(self._cluster.cache, self._key), self._spec("notify", Receiver))
        return _FOR_STALLS_SECONDS
