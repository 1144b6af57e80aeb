"""When a Cycle owes a round, and when a Candidate that a user applied may start."""

from datetime import UTC, datetime

from dogma.api.cycle import CycleSpec
from dogma.api.workload import seconds_of
from dogma.ledger.events import Proposed
from dogma.loop import policy, propose, schedules, trials
from dogma.loop.specs import Applied, Unusable
from dogma.loop.step import DONE, POINTER_STALLED, Append, Situation, Step, Wait, stall, stall_on
from dogma_protocol.records import canonical, digest_of

STALL_AFTER_FAILURES = 3
MAX_CYCLES = 1000
MAX_IN_FLIGHT = 1000
_UNDATED = datetime(2000, 1, 1, tzinfo=UTC)  # Release 0.1.0 recorded no time of a build.
_UNJUDGED = stall(POINTER_STALLED, "Its LivePointer can judge nothing.")


def advance(now: Situation, name: str) -> Step:
    """Done while it owes no round that could start."""
    cycle, counts = now.specs.cycles[name], now.state.counts(name)
    if isinstance(cycle, Unusable):
        return stall_on(cycle)
    if not now.can_judge:
        return _UNJUDGED
    spec, (tick, _) = cycle.spec, schedules.ticks(cycle, counts.tick, now.now)
    if spec.trigger:
        if isinstance(newest := policy.registered(now.view, spec.data), Wait):
            return DONE if spec.suspend else newest
        tick = newest.time or _UNDATED  # Each version is a tick, and those that were missed collapse.
    keeps_failing = counts.failures_in_a_row >= STALL_AFTER_FAILURES
    if keeps_failing and (counts.tick, counts.specs) == (tick, _basis(now, cycle)):
        return stall(
            "RepeatedFailures",
            f"{counts.failures_in_a_row} rounds in a row failed; `dogma explain {counts.last_failure}` has the "
            f"cause. It goes on once its spec or the evaluator changes{', or at its next tick' * spec.recurs}.",
        )
    if not spec.recurs:
        owed = spec.rounds - (counts.round - counts.replaced)
    else:
        owed = spec.rounds - counts.rounds_this_tick * (tick == counts.tick) if tick else 0
    # Also while it owes no round: a Cycle that waits for new data must tell when none comes.
    if not spec.suspend and (owed > 0 or spec.recurs) and (step := _require_fresh(now, spec)):
        return step
    if owed <= 0 or spec.suspend:
        return DONE
    # Trials ask what to do next with the last round's model, so they wait for it.
    if len(now.view.in_flight(name)) >= (1 if trials.are_run(now, spec) else spec.parallelism):
        return DONE
    if name not in now.state.cycles and len(now.state.cycles) >= MAX_CYCLES:
        message = f"This pointer has seen {MAX_CYCLES} Cycle names, which is the limit. Reuse one of them."
        return stall("TooManyCycles", message)
    proposed = _require_room(now) or propose.for_cycle(now, name, cycle, owed)
    if isinstance(proposed, Proposed):
        return Append(proposed.replace(tick=tick, specs=_basis(now, cycle), version=cycle.version))
    return proposed


def admit(now: Situation, name: str) -> Step:
    applied, past = now.specs.candidates[name], now.view.candidate(name)
    if isinstance(applied, Unusable):
        return DONE if past else stall_on(applied)
    if past:
        is_restored = past.proposal.cycle is not None and past.proposal.cycle == applied.spec.cycle
        if is_restored or past.proposed.specs == applied.spec.identity():
            return DONE
        message = f"The ledger has a candidate {name} with another spec, and a spec is immutable."
        return stall("NameTaken", f"{message} Use a new name.")
    if not now.can_judge:
        return _UNJUDGED
    proposed = _require_room(now) or propose.for_applied(now, name, applied)
    return (
        Append(proposed.replace(specs=applied.spec.identity()))
        if isinstance(proposed, Proposed)
        else proposed
    )


def _basis(now: Situation, cycle: Applied[CycleSpec]) -> str:
    """A change to any of these ends a stall."""
    assert isinstance(now.specs.pointer, Applied)
    parts = [cycle.spec, cycle.program, now.specs.pointer.spec.evaluator]
    return digest_of(canonical([*(part.identity() for part in parts), cycle.generation, now.state.epoch]))


def _require_fresh(now: Situation, spec: CycleSpec) -> Step:
    corpus = now.view.registration(spec.data) if spec.max_data_age else None
    if corpus is None or spec.max_data_age is None:
        return DONE
    if corpus.newest is None:
        message = f"An earlier release built {corpus.reference}, so the age of its data is not known."
        return stall("DataTooOld", f"{message} Build a version with new data, or remove `maxDataAge`.")
    if (now.now - corpus.newest).total_seconds() <= seconds_of(spec.max_data_age):
        return DONE
    return stall(
        "DataTooOld",
        f"The newest data of {corpus.reference} is from {corpus.newest:%F %R} UTC, and `maxDataAge` is "
        f"{spec.max_data_age}. See why none arrives; it goes on by itself once some does.",
    )


def _require_room(now: Situation) -> Step:
    is_full = len(now.state.in_flight) >= MAX_IN_FLIGHT
    return (
        Wait("TooManyRounds", f"{MAX_IN_FLIGHT} rounds are in flight for this pointer.") if is_full else DONE
    )
