"""Archive: keeps the scores of the live model and the elites comparable. J is never compared across policies."""

from collections.abc import Sequence
from dataclasses import replace

from dogma.ledger.events import Assessment, Beside, Evidence, Rescored
from dogma.ledger.snapshot import RoundInFlight
from dogma.loop import challenge, judge
from dogma.loop.step import DONE, Append, Situation, Step, Wait, WorkloadFailed
from dogma.rules.archive import ScoredModel

_HARMLESS_SHARE = 0.1
_MOST_RESTARTS = 2  # An evaluator that never agrees with itself must not keep a round from its verdict.


def rescore(
    now: Situation, models: Sequence[ScoredModel | None], retry_before: int = 0, *, spare: bool = False
) -> Step:
    """Done once all are scored under today's policy.

    A challenge that failed before entry `retry_before` is tried again, in case its cause has passed.
    With `spare`, a model whose challenge fails is left as it was, unranked, rather than marked unscored.
    """
    waits: list[Wait] = []
    for model in filter(None, models):
        is_retry = now.state.is_current(model)
        if is_retry and not (model.entry < retry_before and has_no_score(now, model)):
            continue
        step = _score(now, model, max(now.state.epoch, model.entry * is_retry))
        if isinstance(step, Wait):
            waits.append(step)
        elif not (spare and isinstance(step.event, Rescored) and step.event.assessment is None):
            return step
    return replace(waits[0], jobs=tuple(task for wait in waits for task in wait.jobs)) if waits else DONE


def confirm_yardstick(now: Situation, claimed: RoundInFlight, challenger: Assessment) -> Step:
    """Scores the live model again after a challenge, wherever the policy does not pin all that a score depends on.

    If it scores as it did before that challenge, both were measured alike. If not, every score is taken anew.
    """
    live, job = now.state.live_model, challenger.evidence.challenge.job
    if not (now.state.is_open and live) or job in claimed.confirmed:
        return DONE
    step = _score(now, live, job)
    if not (isinstance(step, Append) and isinstance(rescored := step.event, Rescored)):
        return step
    beside = Beside(candidate=claimed.candidate, job=job)
    if rescored.assessment is None or _agrees(live.objective, rescored.assessment.objective, challenger):
        return Append(rescored.replace(beside=beside, has_drifted=False))
    if len(claimed.confirmed) >= _MOST_RESTARTS:
        return Append(rescored.replace(beside=beside.replace(is_unstable=True), has_drifted=False))
    return Append(rescored.replace(beside=beside, has_drifted=True))


def _agrees(before: float | None, after: float | None, challenger: Assessment) -> bool:
    """Few evaluators repeat themselves to the last digit. What matters is that it could not explain the verdict."""
    if before is None or after is None or challenger.objective is None:
        return before == after
    lead = challenger.interval.high if challenger.interval else challenger.objective - before
    return abs(after - before) <= _HARMLESS_SHARE * abs(lead)


def _score(now: Situation, model: ScoredModel, occasion: int | str) -> Append | Wait:
    before, name = now.view.last_assessment(model), model.candidate
    match challenge.evidence(now, now.view.proposal(before.proposal), before.evidence.training, occasion):
        case Evidence() as evidence:
            after = judge.assess(now.view, before.proposal, evidence, as_challenger=False)
            # A challenge is vouched for only by a score of the live model before it, and another after it.
            restarts = now.state.is_open and model is now.state.live_model
            return Append(Rescored(candidate=name, assessment=after, has_drifted=restarts))
        case WorkloadFailed(_, reason, message):
            return Append(Rescored(candidate=name, message=f"{reason}: {message}"))
        case Wait(reason, message, jobs, stalled):
            return Wait(
                reason if stalled else "Rescoring", f"{name} must be scored again. {message}", jobs, stalled
            )
        case step:
            return step


def has_no_score(now: Situation, model: ScoredModel) -> bool:
    """Whether the evaluator failed on it, which says nothing against the model."""
    return model.objective is None and now.view.judgement(model).assessment is None


def evaluator_works(now: Situation) -> bool:
    """Until it is known to, its failures cost no elite and no held candidate."""
    return any(now.state.is_current(model) and model.objective is not None for model in now.state.models)
