"""Promote or reject: the verdict on a challenged candidate, and a new one on each that is held."""

from collections.abc import Callable, Iterator
from functools import partial

from dogma.ledger.events import Closed, Evidence
from dogma.ledger.snapshot import HeldCandidate, RoundInFlight
from dogma.ledger.view import LedgerView
from dogma.loop import archive, judge
from dogma.loop.step import DONE, Append, Situation, Step, stall
from dogma.rules.archive import ScoredModel, ranked
from dogma_protocol import jobs, trees
from dogma_protocol.errors import CorruptError

MAX_HELD = 8
_CHECKED_REJECTION = 3
# Beyond this a checkpoint's files are only looked for, since a rollback must not wait for a long download.
_HASHED_BYTES = 256 << 20


def conclude(now: Situation, claimed: RoundInFlight, evidence: Evidence) -> Step:
    branch = now.view.proposal(claimed.entry).branch
    rivals = [e for e in now.state.archive if e.cell.branch == branch and e.candidate != claimed.candidate]
    if step := archive.rescore(now, [now.state.live_model], claimed.entry) or archive.rescore(now, rivals):
        return step
    verdict = judge.verdict(now.view, claimed.entry, evidence)
    # A yardstick that has become harsher shows only as rejections, so those are checked now and then too.
    rejections = now.state.counts(claimed.cycle or "").rejections_in_a_row + 1
    is_doubted = verdict.phase != "Rejected" or rejections % _CHECKED_REJECTION == 0
    return (archive.confirm_yardstick(now, claimed, verdict.assessment) if is_doubted else DONE) or Append(
        verdict
    )


def reviews(now: Situation) -> Iterator[tuple[str, Callable[[], Step]]]:
    """A step for each held candidate. Best first, so that a release promotes the best and the others face it."""
    state = now.state
    held = ranked(hold.model for hold in state.held)
    if now.can_judge and all(map(state.is_current, [state.live_model, *held])):
        for model in held:
            if (hold := state.hold(model.candidate)) and hold.circumstances != state.circumstances:
                yield model.candidate, partial(judge_again, now, hold)
        for model in held[MAX_HELD:]:
            message = f"Only the best {MAX_HELD} green candidates are held."
            closed = Closed(candidate=model.candidate, phase="Rejected", reason="Superseded", message=message)
            yield model.candidate, partial(Append, closed)


def judge_again(now: Situation, hold: HeldCandidate, *, approved: bool = False) -> Step:
    """On the evidence that it has, which must be current."""
    before = now.view.last_assessment(hold.model)
    verdict = judge.verdict(now.view, before.proposal, before.evidence, approved=approved)
    return (require_sound(now.view, hold.model) if verdict.phase == "Promoted" else DONE) or Append(verdict)


def require_sound(view: LedgerView, model: ScoredModel) -> Step:
    """For a model that goes live long after a challenge last read its files."""
    try:
        trees.check(view.store, model.checkpoint, jobs.home_of(model.job), _HASHED_BYTES)
    except CorruptError as error:
        return stall("CheckpointDamaged", f"{model.candidate} cannot go live: {error}")
    return DONE
