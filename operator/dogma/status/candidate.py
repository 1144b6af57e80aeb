"""A Candidate's spec and status."""

from collections.abc import Sequence

from dogma.api.candidate import CandidateSpec, CandidateStatus, Digests, ProbeOutput, SuiteReading
from dogma.api.common import Phase
from dogma.api.rounds import Round
from dogma.ledger.ancestry import inherited_from
from dogma.ledger.events import Assessment, Closed, Judged, Rescored
from dogma.ledger.snapshot import RoundInFlight
from dogma.ledger.view import CandidateHistory, LedgerView
from dogma.loop.decide import Decision
from dogma.loop.runner import Running
from dogma.loop.step import Wait
from dogma.rules.lineage import Proposal
from dogma.search.diagnose import effect
from dogma.status.conditions import MAX_MESSAGE, condition, flag
from dogma_protocol import jobs
from dogma_protocol.messages import ChallengeResult, Progress
from dogma_protocol.records import canonical, digest_of

WITHDRAWN = Wait("RolledBack", "It was promoted, and then withdrawn by a rollback.")
_SHOWN_IN_FLIGHT = 20
_SHOWN_TRIALS = 64
_BOUNDED_OUTPUT = 400


def candidate_status(decision: Decision, past: CandidateHistory) -> CandidateStatus:
    proposal, ending = past.proposal, past.ending
    status = CandidateStatus(
        mutation=proposal.mutation.describe(),
        why=proposal.why,
        trials=past.proposed.trials[:_SHOWN_TRIALS],
        job=ending.job if isinstance(ending, Closed) else None,
        ledger_entry=past.events[-1].number,
    )
    if isinstance(ending, Judged):
        verdict, assessment = ending.assessment, _standing(past, ending)[1]
        status = status.replace(
            checkpoint=assessment.evidence.training.checkpoint,
            objective=assessment.objective,
            metrics=assessment.metrics,
            gates=assessment.gates,
            gates_at_promotion=None if assessment is verdict else verdict.gates,
            proof=_proof(verdict) if past.was_promoted else None,
            interval=verdict.interval,
            retired=past.is_retired or None,
            diagnosis=assessment.diagnosis,
            evidence=assessment.evidence.challenge.result,
            policy=assessment.policy,
        )
    if past.was_promoted and status.checkpoint in decision.view.state.withdrawn:
        return in_phase(status, "Withdrawn", WITHDRAWN)
    if ending and proposal.candidate not in decision.candidates:
        return in_phase(status, ending.phase, Wait(ending.reason, ending.message))
    phase, wait, progress = activity(decision, proposal)
    return in_phase(status.replace(progress=progress), phase, wait)


def candidate_in_detail(
    decision: Decision, past: CandidateHistory, most: int | None = None
) -> CandidateStatus:
    """With what only the evidence holds. `most` bounds the probes, for a status that must stay small."""
    status, view = candidate_status(decision, past), decision.view
    if not isinstance(past.ending, Judged):
        return status
    (entry, assessment), length = _standing(past, past.ending), most and _BOUNDED_OUTPUT
    result = jobs.load_result(view.store, assessment.evidence.challenge.result, ChallengeResult)
    prompts = _prompts(view, entry, assessment.policy) if result.probes else {}
    return status.replace(
        probes=[
            ProbeOutput(
                **dict(p) | {"output": (p.output or "")[:length], "reason": (p.reason or "")[:length]},
                prompt=prompts[p.name][:length] if p.name in prompts else None,
            )
            for p in sorted(result.probes, key=lambda probe: probe.passed)[:most]
        ],
        suite=[
            SuiteReading(**dict(r) | {"baselines": {n: v for n, v in r.baselines.items() if v is not None}})
            for r in result.suite
        ],
        flops=inherited_from(view, assessment).flops,
        effect=effect(view, past.ending.assessment),
    )


def _standing(past: CandidateHistory, verdict: Judged) -> tuple[int, Assessment]:
    """With its entry. A promoted model stands on its latest policy; any other on the verdict that it got."""
    for dated in reversed(past.events) if past.was_promoted else ():
        if isinstance(dated.event, Rescored) and (again := dated.event.assessment):
            if again.policy != verdict.assessment.policy and dated.number > past.verdict_entry:
                return dated.number, again
            break
    return past.verdict_entry, verdict.assessment


def _proof(verdict: Assessment) -> str:
    if verdict.against is None:
        return "It was the first live model, so it had none to beat."
    if verdict.interval is None:
        return f"No gain over {verdict.against} is proven: there is no interval, so luck cannot be ruled out."
    if verdict.interval.high < 0:
        return f"Its gain over {verdict.against} is beyond the noise."
    return f"No gain over {verdict.against} is proven: its interval does not lie below zero."


def _prompts(view: LedgerView, entry: int, digest: str) -> dict[str, str]:
    policy = view.state.policy
    if policy is None or policy.digest != digest:
        policy = view.ledger.read(entry)[0].state.policy
    return {probe.name: probe.prompt for probe in policy.contract.probes if probe.prompt} if policy else {}


def in_phase(status: CandidateStatus, phase: Phase, why: Wait) -> CandidateStatus:
    return status.replace(
        phase=phase,
        reason=why.reason,
        message=why.message[:MAX_MESSAGE],
        job=why.jobs[0].id if why.jobs else status.job,
        conditions=[
            condition("Complete", phase not in ("Pending", "Training", "Challenging"), phase),
            condition("Promoted", phase == "Promoted", why.reason),
            flag("Stalled", why if why.stalled else None),
        ],
    )


def candidate_spec(pointer: str, proposal: Proposal) -> CandidateSpec:
    same = ("architecture", "hyperparameters", "budget", "seed", "trainer", "cycle", "round", "mutation")
    # Not validated again: the ledger's word stands even if a later release's limits are tighter.
    return CandidateSpec.model_construct(
        **{name: getattr(proposal, name) for name in same},
        live_pointer=pointer,
        data=proposal.corpus,
        parent=proposal.parent.candidate if proposal.parent else None,
        digests=Digests(
            hyperparameters=digest_of(canonical(proposal.hyperparameters)),
            data=proposal.data,
            architecture=proposal.shape,
        ),
    )


def rounds_in_flight(decision: Decision, rounds: Sequence[RoundInFlight]) -> list[Round]:
    shown = []
    for claimed in rounds[:_SHOWN_IN_FLIGHT]:
        phase, wait, progress = activity(decision, decision.view.proposal(claimed.entry))
        names = {"name": claimed.candidate, "mutation": claimed.mutation, "reason": wait.reason}
        shown.append(Round(**names, round=claimed.round, phase=phase, progress=progress))
    return shown


def activity(decision: Decision, proposal: Proposal) -> tuple[Phase, Wait, str | None]:
    """What a candidate without a verdict is doing, and how far it is."""
    if wait := decision.candidates.get(proposal.candidate):
        task = wait.jobs[0] if wait.jobs else None
        seen = decision.situation.seen.get(task.id) if task else None
        progress = describe_progress(seen.progress) if isinstance(seen, Running) else None
        if task and task.job.stage == "train":
            return "Training" if isinstance(seen, Running) else "Pending", wait, progress
        return "Pending" if wait.reason == "OwnerMissing" else "Challenging", wait, progress
    # A reader has no runner to ask, so it goes by what has reached the store.
    store, job = decision.view.store, decision.view.training_job(proposal).id
    if jobs.find_manifest(store, job):
        return "Challenging", Wait("Challenging", "It is trained, and has no verdict yet."), None
    wait = Wait("Training", "Its round is claimed, and its training has not ended.")
    return "Training", wait, describe_progress(jobs.find_progress(store, job))


def describe_progress(progress: Progress | None) -> str | None:
    if progress is None:
        return None
    loss = "" if progress.loss is None else f", loss {progress.loss:.4g}"
    return f"{min(progress.done / progress.total, 1):.0%}{loss}"
