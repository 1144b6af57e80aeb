"""All that a report says, as data. The page and `-o json` both come from it."""

from collections.abc import Callable, Sequence

from dogma.api.candidate import CandidateStatus
from dogma.api.pointer import Move, PointerStatus
from dogma.ledger import history
from dogma.ledger.chain import DatedEvent
from dogma.ledger.events import Closed, Judged, PolicySet, Rescored, RolledBack
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma.loop.decide import Decision
from dogma.observing import observe
from dogma.report.story import Story, tell
from dogma.rules.diagnosis import Diagnosis
from dogma.status.candidate import candidate_in_detail, candidate_status
from dogma.status.pointer import pointer_status
from dogma.status.stalls import Stall, StallNote
from dogma.tools import sealed, usage
from dogma.tools.reader import as_read
from dogma_protocol.contract import Contract
from dogma_protocol.records import Json, Record, Stored

RECENT_MOVES = 200


class Candidate(Record):
    name: str
    round: int
    parent: str | None
    data: str
    architecture: Json
    hyperparameters: Json
    is_detailed: bool  # Whether its evidence was read, for its probes' outputs, FLOPs and effect.
    status: CandidateStatus


class Point(Record):
    """One verdict. `position` counts the candidates that had ended by then, with or without one."""

    position: int
    candidate: str
    phase: str
    objective: float
    against: float | None = None  # The live model's J at the time.
    low: float | None = None  # The interval of its difference from that.
    high: float | None = None


class Step(Record):
    """The live model's J from this position on; none while it has no score under the policy."""

    position: int
    objective: float | None


class Series(Record):
    """An unbroken stretch under one policy. J means nothing beyond it."""

    policy: str
    contract: str
    held_out: str
    points: list[Point]
    live: list[Step]


class SealedMetric(Record):
    name: str
    test: float | None
    sealed: float | None


class SealedScore(Record):
    candidate: str
    checkpoint: str
    metrics: list[SealedMetric]


class Figures(Stored):
    pointer: str
    as_of: str
    status: PointerStatus
    arrival: Move | None  # The revision that made the live model live.
    stalls: list[Stall]
    story: Story | None
    formula: str  # What J is.
    cost: Json
    probes: list[str]
    series: list[Series]
    candidates: list[Candidate]
    history: list[Move]
    test_decisions: int
    sealed_reads: int
    sealed: SealedScore | None = None
    observed_traces: int = 0
    observed_failures: Diagnosis = {}


def gather(view: LedgerView, details: int, advance: Callable[[int, int], None] = lambda *_: None) -> Figures:
    """Reads the ledger once. Evidence is read for the newest `details` candidates, and those that still matter."""
    events: list[DatedEvent] = []
    for dated in view.ledger.events(view.head.number):
        events.append(dated)
        advance(dated.number, view.head.number)
    decision, state = as_read(view), view.state
    status, histories = pointer_status(decision), history.candidates(view, events)
    models = filter(None, [status.live, status.previous, *status.held, *status.archive])
    detailed = {model.candidate for model in models} | {
        d.proposal.candidate for d in histories[::-1][:details]
    }
    exposure = sealed.exposure(view, events)
    tally = (
        observe.read(view.store, view.pointer, state.live.model.checkpoint)
        if state.live
        else observe.Observations()
    )
    return Figures(
        pointer=view.pointer,
        as_of=f"{events[-1].time:%FT%TZ}" if events else "",
        status=status,
        arrival=history.move_at(view.ledger, history.arrival(view)) if state.live else None,
        stalls=StallNote(view.ledger).read(),
        story=tell(view, events, {past.proposal.candidate: past for past in histories}),
        formula=_formula(state.policy.contract) if state.policy else "",
        cost=usage.report(usage.costs(view, events)),
        probes=[probe.name for probe in state.policy.contract.probes] if state.policy else [],
        series=_series(view, events),
        candidates=[_candidate(decision, d, d.proposal.candidate in detailed) for d in histories],
        history=history.moves(view, RECENT_MOVES),
        test_decisions=exposure.decisions,
        sealed_reads=exposure.sealed_reads,
        observed_traces=tally.traces,
        observed_failures=tally.failures,
    )


def _formula(contract: Contract) -> str:
    terms = [
        f"{'+' if metric.better == 'lower' else '−'} {f'{metric.weight:g} × ' * (metric.weight != 1)}{metric.name}"
        for metric in contract.metrics
        if metric.weight
    ]
    penalties = sorted({probe.penalty for probe in contract.probes if probe.penalty})
    if penalties:
        terms.append(f"+ {' or '.join(f'{each:g}' for each in penalties)} for each probe that fails")
    return " ".join(terms).removeprefix("+ ")


def _candidate(decision: Decision, past: CandidateHistory, is_detailed: bool) -> Candidate:
    proposal = past.proposal
    describe = candidate_in_detail if is_detailed else candidate_status
    return Candidate(
        name=proposal.candidate,
        round=proposal.round,
        parent=proposal.parent.candidate if proposal.parent else None,
        data=proposal.corpus,
        architecture=proposal.architecture,
        hyperparameters=proposal.hyperparameters,
        is_detailed=is_detailed,
        status=describe(decision, past).replace(conditions=[]),
    )


def _series(view: LedgerView, events: Sequence[DatedEvent]) -> list[Series]:
    found: list[Series] = []
    scores: dict[tuple[str | None, str], float | None] = {}  # By candidate and policy.
    ended: set[str] = set()
    live = None
    for dated in events:
        event = dated.event
        if isinstance(event, PolicySet) and not (found and found[-1].policy == event.policy.digest):
            label = event.policy.contract_label
            found.append(
                Series(policy=event.policy.digest, contract=label, held_out=event.corpus, points=[], live=[])
            )
        if isinstance(event, Judged | Closed):
            ended.add(event.candidate)
        if not found:  # An import may come before any policy.
            continue
        series = found[-1]
        if isinstance(event, Judged | Rescored):
            scores[event.candidate, series.policy] = event.assessment.objective if event.assessment else None
        if isinstance(event, Judged):
            points = _point(event, len(ended), scores.get((live, series.policy)))
            is_withdrawn = (
                event.phase == "Promoted"
                and event.assessment.evidence.training.checkpoint in view.state.withdrawn
            )
            series.points.extend(each.replace(phase="Withdrawn") if is_withdrawn else each for each in points)
            live = event.candidate if event.phase == "Promoted" else live
        elif isinstance(event, RolledBack) and (promotion := view.ledger.read(dated.number)[0].state.live):
            live = promotion.model.candidate
        if (now := scores.get((live, series.policy))) != (series.live[-1].objective if series.live else None):
            series.live.append(Step(position=len(ended), objective=now))
    return [series for series in found if series.points or series.live]


def _point(verdict: Judged, position: int, against: float | None) -> list[Point]:
    objective, interval = verdict.assessment.objective, verdict.assessment.interval
    if objective is None:
        return []
    point = Point(
        position=position,
        candidate=verdict.candidate,
        phase=verdict.phase,
        objective=objective,
        against=against,
    )
    return [point.replace(low=interval.low, high=interval.high) if interval else point]
