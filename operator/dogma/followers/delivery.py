"""Takes the live model to each target, and records how that went. Only the newest revision is ever sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from dogma.api.delivery import Rollout, Target
from dogma.ledger import history
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Delivery, RolledBack
from dogma.ledger.production import TargetState
from dogma.ledger.view import LedgerView
from dogma.loop.jobs import Jobs
from dogma.loop.production import as_declared
from dogma.loop.reconcile import Clock, record, utc_now
from dogma.loop.retries import Backoff
from dogma.loop.runner import Failure, Observation, Runner, Success, Task, Waiting
from dogma.rules.archive import ScoredModel
from dogma.tools import attest
from dogma_protocol import jobs
from dogma_protocol.errors import DogmaError, StoreError
from dogma_protocol.jobs import Job
from dogma_protocol.messages import DeliverRequest, DeliverResult
from dogma_protocol.records import Json

_MAX_MESSAGE = 1000
_PROBATION = Backoff(timedelta(minutes=5), timedelta(days=365))


@dataclass(frozen=True)
class Arrived:
    reference: str


@dataclass(frozen=True)
class Shipment:
    """The live model, as one revision made it live."""

    view: LedgerView
    revision: int
    model: ScoredModel

    @property
    def uri(self) -> str:
        return self.view.uri_of(self.model)

    @property
    def is_overtaken(self) -> bool:
        """Asked of the store, so that an operator that is behind cannot put an older model back."""
        production = self.view.ledger.head().state.production
        return production is None or production.revision != self.revision

    @cached_property
    def evidence(self) -> Json:
        ledger, entry = self.view.ledger, history.arrival(self.view)
        try:
            attest.sign(self.view)
        except StoreError:
            raise
        except DogmaError:
            if not isinstance(ledger.event(entry).event, RolledBack):  # Nothing delays a rollback.
                raise
        key = attest.configured_key()
        signed = key and attest.attestation(ledger.store, ledger.namespace, ledger.name, entry, key)
        return {"statement": attest.statement(ledger, entry), "attestation": signed}


# Also given whether the ledger shows it as arrived. It returns None while it is under way.
RollOut = Callable[[Rollout, Shipment, bool], Arrived | Failure | None]


class DeliveryFollower:
    def __init__(
        self, ledger: Ledger, runner: Runner, roll_out: RollOut | None = None, clock: Clock = utc_now
    ) -> None:
        """`ledger` is one of its own, since it is just another writer."""
        self._ledger, self._jobs = ledger, Jobs(ledger.store, runner)
        self._roll_out, self._clock = roll_out, clock
        self._shipment: Shipment | None = None
        self._arrived: dict[str, datetime] = {}  # By target: since when it has had that one.
        self.tasks: dict[str, Task] = {}  # By target: those that have yet to succeed.
        self.seen: dict[str, Observation] = {}  # By Job.

    def deliver(self, view: LedgerView, targets: Sequence[Target], *, is_declared: bool = True) -> bool:
        """Says whether it recorded anything.

        While a fault elsewhere in the spec keeps an edit from being declared, a target is taken as it is written.
        """
        production, model = view.state.production, view.state.live_model
        if production is None or model is None:
            return False
        if self._shipment is None or self._shipment.revision != production.revision:
            self._shipment = Shipment(LedgerView(self._ledger, view.head), production.revision, model)
            self._arrived = {}
        self.tasks, self.seen, is_recorded = {}, {}, False
        # Rollouts first: they need no evidence, so nothing that is wrong with that delays them.
        for target in sorted(targets, key=lambda each: each.rollout is None):
            known = production.targets.get(target.name)
            if known and (known.declared == as_declared(target) or not is_declared):
                outcome = self._send(target, known, self._shipment)
                is_recorded |= self._note(target.name, known, self._shipment, outcome)
        if not (self.tasks and self._shipment.is_overtaken):
            self._jobs.run_only(self.tasks.values(), self.seen)
        return is_recorded

    def _send(self, target: Target, known: TargetState, shipment: Shipment) -> Arrived | Failure | None:
        if target.rollout:
            had_arrived = bool(known.entry) or (known.relapses > 0 and target.name in self._arrived)
            outcome = self._roll_out(target.rollout, shipment, had_arrived) if self._roll_out else None
            return self._once_it_lasts(target.name, known, outcome)
        if known.entry:
            return None
        try:
            task = _task(target, known, shipment)
        except StoreError:
            raise
        except DogmaError as error:
            return Failure("NoEvidence", str(error))
        seen = self._jobs.observe(task)
        if isinstance(seen, Success):
            return Arrived(
                jobs.load_result(self._ledger.store, seen.manifest.result, DeliverResult).reference
            )
        self.tasks[target.name], self.seen[task.id] = task, seen
        if isinstance(seen, Waiting) and seen.stalled:
            return Failure(seen.reason, seen.message)
        if isinstance(seen, Failure) and seen.reason == "Crashed" and target.workload.is_built_in:
            # Ours end their logs with the cause and never print a credential. Of another's, neither is known.
            return Failure(seen.reason, (seen.private or seen.message).splitlines()[-1])
        return seen if isinstance(seen, Failure) else None

    def _once_it_lasts(
        self, name: str, known: TargetState, outcome: Arrived | Failure | None
    ) -> Arrived | Failure | None:
        """A target that keeps losing the model must keep it ever longer to count, or the ledger would grow for ever."""
        if isinstance(outcome, Failure):
            self._arrived.pop(name, None)
        elif outcome:
            kept = self._clock() - self._arrived.setdefault(name, self._clock())
            if known.relapses > 1 and kept < _PROBATION.after(known.relapses - 1):
                return None
        return outcome

    def _note(
        self, name: str, known: TargetState, shipment: Shipment, outcome: Arrived | Failure | None
    ) -> bool:
        if outcome is None:
            return False
        event = Delivery(target=name, revision=shipment.revision, model=shipment.model.candidate)
        if isinstance(outcome, Arrived):
            event = event.replace(reference=outcome.reference)
        else:
            event = event.replace(fault=outcome.reason, message=outcome.message[:_MAX_MESSAGE])

        def if_news(view: LedgerView) -> Delivery | None:
            production = view.state.production
            target = (
                production.targets.get(name) if production and production.revision == event.revision else None
            )
            return event if target and target.since == known.since and _is_news(event, target) else None

        return _is_news(event, known) and record(self._ledger, if_news, self._clock)


def _is_news(event: Delivery, target: TargetState) -> bool:
    """An attempt that fails as an earlier one did makes no entry."""
    return event.fault not in (each.fault for each in target.faults) if event.fault else not target.entry


def _task(target: Target, known: TargetState, shipment: Shipment) -> Task:
    ledger, model = shipment.view.ledger, shipment.model
    request = DeliverRequest(
        target=target.name,
        kind=target.kind,
        settings=target.all_settings,
        namespace=ledger.namespace,
        pointer=ledger.name,
        revision=shipment.revision,
        candidate=model.candidate,
        checkpoint=model.checkpoint,
        uri=shipment.uri,
        **shipment.evidence,
    )
    job = Job(
        stage="deliver",
        scope=f"{ledger.entries.pointer} {known.since}",
        request=request.to_json(),
        inputs={} if target.git else {"checkpoint": model.checkpoint},
        makers={} if target.git else {"checkpoint": model.job},
    )
    return Task(job, target.workload, target.name)
