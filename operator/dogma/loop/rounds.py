"""Takes a claimed round through its stages."""

from datetime import timedelta

from dogma.ledger.events import Closed, Evidence, OwnerChanged, Training
from dogma.ledger.snapshot import HeldCandidate, RoundInFlight
from dogma.loop import archive, challenge, promote, train
from dogma.loop.step import DONE, POINTER_STALLED, Append, Situation, Step, Wait, WorkloadFailed, stall

ABANDONED_AFTER = timedelta(days=7)


def advance(now: Situation, claimed: RoundInFlight) -> Step:
    proposal = now.view.proposal(claimed.entry)
    if not proposal.imported and (step := _require_owner(now, claimed)):
        return step

    training = train.training(now, claimed)
    if not isinstance(training, Training):
        return training

    if not now.can_judge:
        return stall(POINTER_STALLED, "It is trained, and waits for its LivePointer to be mended.")
    evidence = challenge.evidence(now, proposal, training)
    if not isinstance(evidence, Evidence):
        return evidence.close() if isinstance(evidence, WorkloadFailed) else evidence

    # Or which of two near equals goes live would depend on whose Job ended first.
    if proposal.control and now.state.round_in_flight(proposal.control):
        return Wait("AwaitingControl", f"It is judged after its control, {proposal.control}.")
    return promote.conclude(now, claimed, evidence)


def challenge_again(now: Situation, hold: HeldCandidate) -> Step:
    """For a held candidate whose score is from before today's policy."""
    if now.state.is_current(hold.model):
        return DONE
    training = now.view.last_assessment(hold.model).evidence.training
    match challenge.evidence(now, now.view.proposal(hold.round.entry), training):
        case Evidence() as evidence:
            return promote.conclude(now, hold.round, evidence)
        case WorkloadFailed() as failed if archive.evaluator_works(now):
            return failed.close()
        case WorkloadFailed(task, _, message):
            message = f"It stays held until the new policy's evaluator works. {message}"
            return Wait("EvaluatorFails", message, (task,), stalled=True)
        case step:
            return step


def _require_owner(now: Situation, claimed: RoundInFlight) -> Step:
    """A resource that is missing may be on its way back, as in a restore, so its round is kept for a while."""
    name, since = claimed.candidate, claimed.owner_missing_since
    is_missing = claimed.cycle not in now.specs.cycles if claimed.cycle else name not in now.specs.candidates
    if is_missing != bool(since):
        return Append(OwnerChanged(candidate=name, is_missing=is_missing))
    if not is_missing:
        return DONE
    message = f"Its {f'Cycle {claimed.cycle}' if claimed.cycle else 'Candidate'} is gone."
    if now.now - now.view.ledger.event(since).time > ABANDONED_AFTER:
        return Append(Closed(candidate=name, phase="Failed", reason="Cancelled", message=message))
    return Wait("OwnerMissing", f"{message} Apply it again to resume.")
