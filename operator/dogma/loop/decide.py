"""The loop, from top to bottom. The first step that has something to record makes the decision."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from dogma.ledger.events import Event, PolicySet, Proposed
from dogma.ledger.view import LedgerView
from dogma.loop import archive, cycles, policy, production, promote, propose, requests, rounds, trials
from dogma.loop.runner import Task
from dogma.loop.step import Append, Situation, Step, Wait, stall
from dogma_protocol.errors import DogmaError, StoreError

log = logging.getLogger(__name__)
Waits = dict[str, Wait]


@dataclass
class Decision:
    """At most one event or, if there is none, what everything waits for."""

    situation: Situation
    event: Event | None = None
    is_start: bool = False  # The event only begins a ledger or a round, and settles nothing.
    pointer: Waits = field(default_factory=dict)  # By step.
    candidates: Waits = field(default_factory=dict)
    cycles: Waits = field(default_factory=dict)

    @property
    def view(self) -> LedgerView:
        return self.situation.view

    @cached_property
    def wanted(self) -> dict[str, Task]:
        waits = (wait for each in (self.pointer, self.candidates, self.cycles) for wait in each.values())
        return {task.id: task for wait in waits for task in wait.jobs}

    @property
    def stall(self) -> Wait | None:
        """Why the pointer can judge nothing."""
        return next((wait for wait in self.pointer.values() if wait.stalled), None)


def decide(situation: Situation, gather: Callable[[Sequence[Task]], None]) -> Decision:
    """`gather` adds Jobs to `situation.seen`. A step that waits for one that is not there yet is asked again."""
    decision = Decision(situation)
    for waits, name, step in _steps(decision):
        while isinstance(outcome := _isolated(step), Wait) and (
            unseen := [task for task in outcome.jobs if task.id not in situation.seen]
        ):
            gather(unseen)
        if isinstance(outcome, Append):
            decision.event = outcome.event
            decision.is_start = isinstance(
                outcome.event, Proposed if situation.view.head.number else PolicySet
            )
            break
        if outcome:
            waits[name] = outcome
    return decision


def _steps(decision: Decision) -> Iterator[tuple[Waits, str, Callable[[], Step]]]:
    now, state = decision.situation, decision.situation.state
    # A rollback needs no policy and no Job, so nothing that is wrong with those can delay it.
    yield decision.pointer, "rollback", partial(requests.answer, now, "rollback", "release")
    yield decision.pointer, "production", partial(production.declare, now)
    yield decision.pointer, "parents", partial(propose.note_named_parents, now)
    # Before any verdict, while the sibling in flight still keeps their parent from being retired.
    yield decision.pointer, "control", partial(propose.control, now)
    yield decision.pointer, "policy", partial(policy.adopt, now)
    now = decision.situation = replace(now, can_judge="policy" not in decision.pointer)
    if now.can_judge:
        yield decision.pointer, "live", partial(archive.rescore, now, [state.live_model])
    yield decision.pointer, "approval", partial(requests.answer, now, "approve")
    if now.can_judge:
        for hold in state.held:
            yield decision.candidates, hold.model.candidate, partial(rounds.challenge_again, now, hold)
        for name, step in promote.reviews(now):
            yield decision.candidates, name, step
    for claimed in state.in_flight:
        yield decision.candidates, claimed.candidate, partial(rounds.advance, now, claimed)
    for name in now.specs.candidates:
        if name not in decision.candidates:
            yield decision.candidates, name, partial(cycles.admit, now, name)
    for name, counts in state.cycles.items():
        if counts.trials_in_flight:
            yield decision.cycles, name, partial(trials.advance, now, name)
    for name in now.specs.cycles:
        if name not in decision.cycles:
            yield decision.cycles, name, partial(cycles.advance, now, name)


def _isolated(step: Callable[[], Step]) -> Step:
    """A fault stalls the one resource that met it. Only the store's own passes on, to be tried again."""
    try:
        outcome = step()
        if isinstance(outcome, Append):
            outcome.event.to_bytes()
    except StoreError:
        raise
    except DogmaError as error:
        return stall("CannotDecide", str(error))
    except Exception as error:
        log.debug("A step failed.", exc_info=True)
        return stall("CannotDecide", f"dogma failed unexpectedly: {error!r}. Check the spec, and report it.")
    return outcome
