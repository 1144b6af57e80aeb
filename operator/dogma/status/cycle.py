"""A Cycle's status."""

from datetime import datetime

from dogma.api.cycle import CyclePhase, CycleSpec, CycleStatus
from dogma.loop import schedules
from dogma.loop.decide import Decision
from dogma.loop.specs import Applied
from dogma.loop.step import Situation, Wait
from dogma.status.candidate import rounds_in_flight
from dogma.status.conditions import MAX_MESSAGE, condition, flag

STAGNANT_AFTER_REJECTIONS = 10
_MOST_REPEATS = 4
_LANGUAGE_PROBES = {"readable-explanation", "self-critique"}
_AT_BOUNDS = Wait(
    "AtBounds", "No scalar can change within its bounds, so rounds only train on. Widen `mutations`."
)


def cycle_status(decision: Decision, name: str) -> CycleStatus:
    now, counts = decision.situation, decision.view.state.counts(name)
    cycle, coming = now.specs.cycles[name], next_tick(now, name)
    phase, note = _phase(decision, name, coming)
    rejections = (
        f"Its last {counts.rejections_in_a_row} candidates were rejected. Try new data, bounds or budget."
    )
    is_stagnant = counts.rejections_in_a_row >= STAGNANT_AFTER_REJECTIONS
    is_complete = phase == "Complete" or (phase == "Scheduled" and counts.tick is not None)
    return CycleStatus(
        phase=phase,
        reason=note.reason,
        message=note.message[:MAX_MESSAGE],
        round=counts.round,
        promoted=counts.promoted,
        rejected=counts.rejected,
        failed=counts.failed,
        in_flight=rounds_in_flight(decision, decision.view.in_flight(name)),
        last_tick=counts.tick and f"{counts.tick:%FT%TZ}",
        next_tick=coming and f"{coming:%FT%TZ}",
        conditions=[
            condition("Complete", is_complete, note.reason, note.message),
            flag("Stalled", note if phase == "Stalled" else None),
            flag("Stagnant", Wait("NoPromotions", rejections) if is_stagnant else None),
            flag(
                "DataUnsuitable",
                warning(now, cycle.spec) if isinstance(cycle, Applied) else None,
                "NoWarning",
            ),
            flag("MutationsExhausted", _AT_BOUNDS if counts.exhausted else None, "NotExhausted"),
        ],
    )


def next_tick(now: Situation, name: str) -> datetime | None:
    cycle = now.specs.cycles[name]
    return (
        schedules.ticks(cycle, now.state.counts(name).tick, now.now)[1]
        if isinstance(cycle, Applied)
        else None
    )


def warning(now: Situation, spec: CycleSpec) -> Wait | None:
    """What is wrong with its data, short of a stall."""
    registration = now.view.registration(spec.data) if now.state.policy else None
    if registration is None:
        return None
    contract, corpus = now.policy.contract, now.view.corpus(registration.digest)
    probes = [probe.name for probe in contract.probes if probe.name in _LANGUAGE_PROBES]
    if probes and all(source.kind == "dna" for source in corpus.sources_in("train")):
        return Wait(
            "NoTextForProbes",
            f"{spec.data} has no text, but {contract.name} has language probes ({', '.join(probes)}) that a model "
            "of DNA alone will not pass. Add a text source, or name a contract of your own without them.",
        )
    drawn = spec.completed("budget", spec.budget)["bytes"] if spec.trainer.is_built_in else 0
    if repeated := [
        f"{name} {n:.0f} times" for name, n in corpus.repeats(drawn).items() if n > _MOST_REPEATS
    ]:
        return Wait(
            "SourceRepeats",
            f"Each round goes through {', '.join(repeated[:5])}, which invites learning by heart. "
            "Add data to that source, or lower its weight.",
        )
    return None


def _phase(decision: Decision, name: str, coming: datetime | None) -> tuple[CyclePhase, Wait]:
    cycle, counts = decision.situation.specs.cycles[name], decision.view.state.counts(name)
    own = [
        decision.cycles.get(name),
        *(decision.candidates.get(r.candidate) for r in decision.view.in_flight(name)),
    ]
    if waits := sorted(filter(None, own), key=lambda wait: not wait.stalled):
        return "Stalled" if waits[0].stalled else "Running", waits[0]
    assert isinstance(cycle, Applied), "one that is unusable has stalled"
    if cycle.spec.suspend:
        return "Suspended", Wait("Suspended", "Set `suspend: false` to go on.")
    if coming:
        return "Scheduled", Wait("Scheduled", f"Its next tick is at {coming:%F %R} UTC.")
    if cycle.spec.trigger:
        return "Scheduled", Wait("AwaitingData", f"It goes on when {cycle.spec.data} is a new version.")
    done = (
        f"{counts.round - counts.replaced} of {cycle.spec.rounds} rounds are done. Raise `rounds` to go on."
    )
    return "Complete", Wait("RoundsDone", done)
