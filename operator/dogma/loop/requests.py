"""Rollback, release and approve. A request acts at most once, and always gets an answer."""

from collections.abc import Iterator

from dogma.api.pointer import CARRIED_OUT, Answer, Request
from dogma.ledger import history
from dogma.ledger.ancestry import descends_from
from dogma.ledger.events import Answered, Asker, Promotion, Released, Requested, RolledBack
from dogma.ledger.view import LedgerView
from dogma.loop import promote
from dogma.loop.step import DONE, POINTER_STALLED, Append, Situation, Step, Wait, stall
from dogma.rules.archive import ScoredModel


def answer(now: Situation, *actions: str) -> Step:
    """For the request in the spec, if it asks for one of `actions`. Its answer stands while it stays there."""
    request, state = now.specs.request, now.state
    if request is None:
        is_forgotten = state.void_request is None or (state.answer and not state.answer.is_refusal)
        return DONE if is_forgotten else Append(Answered())
    if request.action not in actions or (request == state.void_request and state.answer):
        return DONE
    if request == state.void_request:  # Release 0.1.0 recorded only this refusal, and no words for it.
        step: Step = _too_early(request)
    elif _has_acted(now.view, request):
        step = stall(CARRIED_OUT, "It was carried out before. To ask the same again, give it a new `id`.")
    else:
        step = act(now, request)
    if isinstance(step, Append) and isinstance(step.event, Requested):
        return Append(step.event.replace(request=request))
    if isinstance(step, Wait) and step.stalled:
        found = Answer(request=request, reason=step.reason, message=step.message)
        return Append(Answered(request=request, answer=found))
    return step


def act(now: Situation, request: Request) -> Step:
    """The event that carries a request out. A stall is its refusal."""
    step = _act(now, request)
    if not (isinstance(step, Append) and (request.by or request.reason)):
        return step
    asked = Asker(
        by=request.by or "", reason=request.reason or "", is_vouched=now.is_vouched and bool(request.by)
    )
    return Append(step.event.replace(asked=asked))


def _act(now: Situation, request: Request) -> Step:
    revision, live = now.state.revision, now.state.live_model
    if request.revision is not None and request.revision > revision:
        return _too_early(request)
    if request.revision is not None and request.revision < revision:
        return stall(
            "Overtaken",
            f"The request to {request.action} is for revision {request.revision}, and the pointer is at {revision}, "
            f"with {live.candidate if live else 'nothing'} live. If you still want it, ask for revision {revision}, "
            "or name the `candidate` that is to be live in place of a revision.",
        )
    if request.action == "approve":
        return _approve(now, request)
    if request.action == "rollback":
        step = roll_back(now.view, request.model)
        if isinstance(step, Append) and isinstance(step.event, RolledBack):
            restored = step.event.to or now.state.previous
            return (promote.require_sound(now.view, restored.model) if restored else DONE) or step
        return step
    if live is None or not (now.state.pinned or now.state.open_watch):
        return stall(
            "NotPinned", "The live model is neither pinned nor watched, so there is nothing to release."
        )
    if request.model and not _is(live, request.model):
        return stall("NotPinned", f"The live model is {live.candidate}, not {request.model}. Name that one.")
    return Append(Released())


def roll_back(view: LedgerView, target: str | None) -> Step:
    """To `target`, by default the previous model. Every model that was live after it is withdrawn."""
    state = view.state
    if state.live is None or (state.previous is None and target is None):
        return stall("NoPreviousModel", "There is no previous model to roll back to.")
    if target and _is(state.live.model, target):
        return stall("AlreadyLive", f"{target} is live. For a rollback, name the model to go back to.")
    between: list[ScoredModel] = []
    for restored in _earlier(view, state.live):
        if target is None or _is(restored.model, target):
            break
        between.append(restored.model)
    else:
        message = f"{target} was not live before {state.live.model.candidate}, or it has been withdrawn."
        return stall("NoSuchModel", f"{message} `dogma history` lists the models to go back to.")
    withdrawn = [model.checkpoint for model in (state.live.model, *between)]

    def may_return(promotion: Promotion) -> bool:
        past = view.candidate(promotion.model.candidate)
        return promotion.model.checkpoint not in [*state.withdrawn, *withdrawn] and not (
            past and past.is_retired
        )

    if restored is not state.previous and not may_return(restored):
        return stall(
            "NoSuchModel", f"The checkpoint of {target} was pruned or withdrawn. Name another model."
        )
    previous = view.predecessor(restored)
    elites = {e.candidate: view.proposal(view.last_assessment(e).proposal) for e in state.archive}
    return Append(
        RolledBack(
            to=None if restored is state.previous else restored,
            between=between,
            previous=previous if previous and may_return(previous) else None,
            descendants=[
                name for name, proposal in elites.items() if descends_from(view, proposal, withdrawn)
            ],
        )
    )


def _earlier(view: LedgerView, live: Promotion) -> Iterator[Promotion]:
    promotion = view.state.previous or view.predecessor(live)
    while promotion:
        yield promotion
        promotion = view.predecessor(promotion)


def _approve(now: Situation, request: Request) -> Step:
    state = now.state
    hold = next((hold for hold in state.held if _is(hold.model, request.model)), None)
    if hold is None:
        held = ", ".join(other.model.candidate for other in state.held) or "none"
        return stall("NotHeld", f"{request.model} is not awaiting approval. Held candidates: {held}.")
    if state.pinned:
        return stall("Pinned", "A rollback pins the live model. Release it, then approve.")
    if state.open_watch:
        return stall("Watching", "The live model is still being watched. Wait or release it, then approve.")
    if not now.can_judge:
        return Wait(
            POINTER_STALLED,
            "No approval acts until `dogma run` or the operator has accepted the LivePointer.",
        )
    if not (state.is_current(hold.model) and state.is_current(state.live_model)):
        message = f"{request.model} and the live model must be challenged again first, by `dogma run` or the operator."
        return Wait("Rescoring", message)
    return promote.judge_again(now, hold, approved=True)


def _has_acted(view: LedgerView, request: Request) -> bool:
    if request.revision is None:
        return bool(view.ledger.about(request, view.head.number))
    # Whoever asked for it, the move from that revision is what this request asks for.
    for move in history.moves_backwards(view):
        if move.revision <= request.revision + 1:
            is_alike = {"import": "approve"}.get(move.action, move.action) == request.action
            names = (None, move.candidate, move.checkpoint)
            return move.revision == request.revision + 1 and is_alike and request.model in names
    return False


def _too_early(request: Request) -> Wait:
    """Or a request that was copied from elsewhere would lie in wait until the pointer reached its revision."""
    message = (
        f"The request to {request.action} named revision {request.revision} before the pointer had reached it"
    )
    return stall("WrongRevision", f"{message}, so it never acts. Remove it.")


def _is(model: ScoredModel, name: str | None) -> bool:
    return name in (model.candidate, model.checkpoint)
