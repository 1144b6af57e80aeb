"""Archive: keeps the scores of the live model and the elites comparable. J is never compared across policies."""

from collections.abc import Sequence

from dogma.ledger.events import Evidence, Rescored
from dogma.loop import challenge, judge
from dogma.loop.step import DONE, Append, Situation, Step, Wait, WorkloadFailed
from dogma.rules.archive import ScoredModel
from dogma_protocol.records import short


def rescore(
    now: Situation, models: Sequence[ScoredModel | None], retry_before: int = 0, *, spare: bool = False
) -> Step:
    """Done once all are scored under today's policy.

    A challenge that failed before entry `retry_before` is tried again, in case its cause has passed.
    With `spare`, a model whose challenge fails is left as it was, unranked, rather than marked unscored.
    """
    waits: list[tuple[ScoredModel, Wait]] = []
    for model in filter(None, models):
        is_retry = now.state.is_current(model)
        if is_retry and not (model.entry < retry_before and has_no_score(now, model)):
            continue
        before = now.view.last_assessment(model)
        proposal = now.view.proposal(before.proposal)
        match challenge.evidence(now, proposal, before.evidence.training, model.entry * is_retry):
            case Evidence() as evidence:
                assessment = judge.assess(now.view, before.proposal, evidence, as_challenger=False)
                return Append(Rescored(candidate=model.candidate, assessment=assessment))
            case WorkloadFailed(_, reason, message) if not spare:
                return Append(Rescored(candidate=model.candidate, message=f"{reason}: {message}"))
            case Append() as first:
                return first
            case Wait() as wait:
                waits.append((model, wait))
    if not waits:
        return DONE
    model, wait = waits[0]
    message = f"{model.candidate} must be scored under policy {short(now.policy.digest)}. {wait.message}"
    jobs = tuple(task for _, each in waits for task in each.jobs)
    return Wait(wait.reason if wait.stalled else "Rescoring", message, jobs, wait.stalled)


def has_no_score(now: Situation, model: ScoredModel) -> bool:
    """Whether the evaluator failed on it, which says nothing against the model."""
    return model.objective is None and now.view.judgement(model).assessment is None


def evaluator_works(now: Situation) -> bool:
    """Until it is known to, its failures cost no elite and no held candidate."""
    return any(now.state.is_current(model) and model.objective is not None for model in now.state.models)
