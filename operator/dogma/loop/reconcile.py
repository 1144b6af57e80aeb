"""Gathers, decides and acts: the only part of the loop that writes to the ledger, or starts and stops Jobs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from dogma.api.pointer import Request
from dogma.ledger import usage
from dogma.ledger.chain import Ledger
from dogma.ledger.events import (
    Event,
    Judged,
    Metered,
    PolicySet,
    ProductionSet,
    Rescored,
    TrialsClaimed,
)
from dogma.ledger.view import LedgerView
from dogma.loop import lifecycle, promote, requests
from dogma.loop.decide import Decision, decide
from dogma.loop.jobs import Jobs
from dogma.loop.runner import Observation, Runner, Task
from dogma.loop.specs import Specs
from dogma.loop.step import Append, Situation, Wait
from dogma.rules.versions import CURRENT
from dogma_protocol import blobs
from dogma_protocol.errors import DogmaError, StoreError

_MAX_POLICY_FLIPS = 6

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


class Reconciler:
    """Holds nothing that matters: killed anywhere, a new one carries on from the store."""

    def __init__(
        self, ledger: Ledger, runner: Runner, clock: Clock = utc_now, *, is_vouched: bool = False
    ) -> None:
        self.ledger, self._jobs, self._clock = ledger, Jobs(ledger.store, runner), clock
        self._situation = partial(Situation, is_vouched=is_vouched)
        self._revision: int | None = None  # The newest that has been yielded.
        self._specs_as_of = 0  # The specs are at least as new as those behind the entries up to this one.
        self._policy_flips = 0

    def reconcile(
        self, read_specs: Callable[[], Specs], refresh: Callable[[], bool] = lambda: False
    ) -> Iterator[Decision]:
        """Yields each decision once it is recorded, and last the one that has nothing to record.

        `read_specs` may answer from a cache, if `refresh` brings that up to date and says whether they changed.
        """
        view, seen = self._read_head(refresh), dict[str, Observation]()

        def gather(tasks: Sequence[Task]) -> None:
            """Each Job once in a pass, or each entry would cost a look at every Job."""
            seen.update({task.id: self._jobs.observe(task) for task in tasks})

        self.ledger.publish(view.head)
        while (decision := decide(self._situation(view, self._clock(), read_specs(), seen), gather)).event:
            # A contract that was tightened a moment ago must already count. A start is judged later anyway.
            if not decision.is_start and refresh():
                continue
            self._count_flips(decision.event)
            if recorded := _record(view, decision.event, self._clock()):
                decision.situation = replace(decision.situation, view=recorded)
                self._revision, self._specs_as_of = recorded.state.revision, recorded.head.number
                yield decision
            else:
                seen.clear()  # The other writer may have started or removed Jobs.
            view = recorded or self._read_head(refresh)
            self.ledger.publish(view.head)
        if self._revision not in (None, view.state.revision):
            # Another writer may have rolled back, which followers must learn even if no Job can be started.
            yield decision
        self._revision = 0  # So that, should this fail, the next pass tells them.
        self._jobs.run_only(decision.wanted.values(), seen)
        self._revision = view.state.revision
        self._policy_flips *= bool(decision.wanted)
        yield decision

    def _read_head(self, refresh: Callable[[], bool]) -> LedgerView:
        """Specs that are older than another writer's would undo what that one recorded."""
        view = LedgerView(self.ledger)
        if view.head.number != self._specs_as_of:
            refresh()
            self._specs_as_of = view.head.number
        return view

    def _count_flips(self, event: Event) -> None:
        if isinstance(event, PolicySet | ProductionSet):
            self._policy_flips += 1
        elif not isinstance(event, Rescored):
            self._policy_flips = 0
        if self._policy_flips > _MAX_POLICY_FLIPS:
            self._policy_flips = 0
            raise DogmaError(
                "The policy keeps changing, so nothing can be judged. Either the evaluator writes to a file that "
                "its command names, its image's tag differs between nodes (pin it by digest), or two writers "
                "have different specs for this pointer."
            )


def carry_out(ledger: Ledger, request: Request, clock: Clock = utc_now) -> None:
    """Makes a request of the ledger itself, under the policy that it last recorded. Raises its refusal."""
    carried: Event | None = None
    while True:
        view = LedgerView(ledger)
        try:
            ledger.publish(view.head)
        except StoreError as error:
            remedy = " The request is recorded, but consumers learn of it only from the next `dogma run`."
            raise StoreError(f"{error}{remedy * bool(carried)}") from error
        now = Situation(view, clock(), can_judge=view.state.rules == CURRENT.version)
        steps = (step() for _, step in promote.reviews(now)) if carried else [requests.act(now, request)]
        step = next((each for each in steps if isinstance(each, Append) or not carried), None)
        if isinstance(step, Wait):
            raise DogmaError(step.message)
        if not isinstance(step, Append):
            break
        if _record(view, step.event, clock()):
            carried = carried or step.event
    if isinstance(carried, Judged) and carried.phase != "Promoted":
        raise DogmaError(
            f"{carried.candidate} was judged once more, and is {carried.phase}. {carried.message}"
        )


def record(ledger: Ledger, event_for: Callable[[LedgerView], Event | None], clock: Clock = utc_now) -> bool:
    """For a writer beside the loop. `event_for` is asked again if another came first; None records nothing."""
    while event := event_for(view := LedgerView(ledger)):
        if recorded := _record(view, event, clock()):
            ledger.publish(recorded.head)
            return True
    return False


def _record(view: LedgerView, event: Event, time: datetime) -> LedgerView | None:
    lifecycle.require_allowed(view.state, event)
    if isinstance(event, TrialsClaimed):
        blobs.put(view.store, view.validation.to_bytes())
    head = view.ledger.append(
        view.head, usage.billed(view, event) if isinstance(event, Metered) else event, time
    )
    return LedgerView(view.ledger, head) if head else None
