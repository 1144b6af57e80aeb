"""How much better the live model is than the first, how sure that is, and what made it so."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from dogma.api.rounds import Interval, Trial
from dogma.ledger.chain import DatedEvent
from dogma.ledger.events import Assessment, Judged, PolicySet, Rescored
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma.rules import noise, objective
from dogma.rules.policy import Policy
from dogma_protocol.messages import ChallengeResult, TrainResult
from dogma_protocol.records import Record

_ROUNDS_IN_A_CURVE, _POINTS_IN_A_CURVE = 200, 500


class MetricChange(Record):
    name: str
    before: float | None
    now: float
    is_better: bool | None  # None if it is the same, or was not measured before.


class Comparison(Record):
    """With the earliest model that was live and has a score under the same policy."""

    against: str
    is_first: bool  # Whether that is the first of all.
    held_out: str
    before: float
    now: float
    interval: Interval | None


class ScalarStep(Record):
    candidate: str
    before: float
    value: float
    is_declared: bool
    trials: list[Trial]


class Stretch(Record):
    """Generations in a row that were trained on one corpus."""

    corpus: str
    first: str
    last: str
    rounds: int


class Story(Record):
    comparison: Comparison | None
    metrics: list[MetricChange]
    generations: int
    trials: int
    scalars: dict[str, list[ScalarStep]]  # Each that changed or was tried among the live model's ancestors.
    data: list[Stretch]
    curve: list[tuple[float, float]]  # The training loss, by how much its newest ancestors had trained on.


def tell(
    view: LedgerView, events: Sequence[DatedEvent], histories: Mapping[str, CandidateHistory]
) -> Story | None:
    if (live := view.state.live_model) is None:
        return None
    line = [histories[live.candidate]]
    while parent := line[-1].proposal.parent:
        line.append(histories[parent.candidate])
    line.reverse()
    comparison, metrics = _compare(view, events, live.candidate)
    stretches = (
        [each.proposal for each in group] for _, group in groupby(line, lambda each: each.proposal.corpus)
    )
    return Story(
        comparison=comparison,
        metrics=metrics,
        generations=len(line),
        trials=sum(len(each.proposed.trials) for each in line),
        scalars=_scalars(line),
        curve=_curve(view, line[-_ROUNDS_IN_A_CURVE:]),
        data=[
            Stretch(corpus=s[0].corpus, first=s[0].candidate, last=s[-1].candidate, rounds=len(s))
            for s in stretches
        ],
    )


def _compare(
    view: LedgerView, events: Sequence[DatedEvent], live: str
) -> tuple[Comparison | None, list[MetricChange]]:
    promoted: dict[str, Assessment] = {}
    # Scores are comparable until the policy changes, or the evaluator is found to have.
    yardsticks: list[tuple[PolicySet, dict[str, Assessment]]] = []
    for event in (dated.event for dated in events):
        if isinstance(event, PolicySet) and (event.rechallenge or not yardsticks):
            yardsticks.append((event, {}))
        elif isinstance(event, Rescored) and event.has_drifted:
            yardsticks.append((yardsticks[-1][0], {}))
        if (
            isinstance(event, Judged | Rescored)
            and event.assessment
            and event.assessment.objective is not None
        ):
            yardsticks[-1][1].setdefault(event.candidate, event.assessment)
        if isinstance(event, Judged) and event.phase == "Promoted":
            promoted[event.candidate] = event.assessment
    earlier = list(promoted)[: list(promoted).index(live)]
    scored = [(policy, scores) for policy, scores in reversed(yardsticks) if live in scores]
    for policy, scores in scored:
        if against := next((name for name in earlier if name in scores), None):
            ours, theirs = scores[live], scores[against]
            results = [
                view.result(each.evidence.challenge.result, ChallengeResult) for each in (ours, theirs)
            ]
            # At the level that its promotion had to meet, which allows for the looks that chose it.
            level = proof.confidence if (proof := promoted[live].interval) else noise.DEFAULT_CONFIDENCE
            comparison = Comparison(
                against=against,
                is_first=against == earlier[0],
                held_out=policy.corpus,
                before=theirs.objective or 0,
                now=ours.objective or 0,
                interval=noise.interval_of(noise.compare(policy.policy.contract, *results), against, level),
            )
            return comparison, _changes(policy.policy, theirs.metrics, ours.metrics)
    return None, _changes(scored[0][0].policy, {}, scored[0][1][live].metrics) if scored else []


def _changes(policy: Policy, before: Mapping[str, float], now: Mapping[str, float]) -> list[MetricChange]:
    changes = []
    for name, metric in sorted(
        [*objective.names(policy.contract), *objective.by_source(policy.contract, now)],
        key=lambda named: policy.contract.metrics.index(named[1]),
    ):
        if name in now:
            is_better = None
            if name in before and before[name] != now[name]:
                is_better = objective.cost(metric, now[name]) < objective.cost(metric, before[name])
            changes.append(
                MetricChange(name=name, before=before.get(name), now=now[name], is_better=is_better)
            )
    return changes


def _scalars(line: Sequence[CandidateHistory]) -> dict[str, list[ScalarStep]]:
    paths: dict[str, list[ScalarStep]] = {}
    inherited = line[0].proposal.declared.hyperparameters
    for past in line:
        proposal, change = past.proposal, past.proposal.mutation
        for name, value in proposal.hyperparameters.items():
            before = change.parent_value if change.parameter == name else inherited.get(name, value)
            trials = [trial for trial in past.proposed.trials if trial.mutation.parameter == name]
            if _is_number(before) and _is_number(value) and (trials or before != value):
                is_declared = before != value and change.parameter != name
                step = {"candidate": proposal.candidate, "before": before, "value": value}
                paths.setdefault(name, []).append(ScalarStep(**step, is_declared=is_declared, trials=trials))
        inherited = proposal.hyperparameters
    return paths


def _curve(view: LedgerView, line: Sequence[CandidateHistory]) -> list[tuple[float, float]]:
    points, before = [], 0.0
    for assessment in filter(None, (past.assessment for past in line)):
        curve = view.result(assessment.evidence.training.result, TrainResult).curve
        points += [(before + point.done, point.loss) for point in curve if point.loss is not None]
        before += max((point.done for point in curve), default=0)
    return sorted(points)[:: len(points) // _POINTS_IN_A_CURVE + 1]


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
