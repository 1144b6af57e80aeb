"""A LivePointer's status."""

from dogma.api.pointer import Elite, Model, PointerStatus, PolicyStatus
from dogma.api.rounds import Round
from dogma.ledger import history
from dogma.ledger.view import LedgerView
from dogma.loop.decide import Decision
from dogma.loop.step import Wait
from dogma.rules import archive, gates
from dogma.rules.archive import ScoredModel
from dogma.status import production
from dogma.status.candidate import WITHDRAWN, rounds_in_flight
from dogma.status.conditions import condition, flag

SHOWN_MOVES = 20


def pointer_status(decision: Decision) -> PointerStatus:
    view, state = decision.view, decision.view.state
    policy, live, answer = state.policy, state.live_model, state.answer

    def model(scored: ScoredModel) -> Model:
        return Model(
            candidate=scored.candidate,
            checkpoint=scored.checkpoint,
            uri=view.uri_of(scored),
            objective=scored.objective if state.is_current(scored) else None,
        )

    ready = (
        ("ModelLive", f"{live.candidate} is live.") if live else ("NoLiveModel", "Nothing is promoted yet.")
    )
    refusal = Wait(answer.reason, answer.message) if answer and answer.is_refusal else None
    held = archive.ranked(hold.model for hold in state.held)
    # A cell is shown by its lowest J, although it may also keep a parent that is better on validation.
    lowest = {(e.cell.identity(), state.is_current(e)): e for e in reversed(archive.ranked(state.archive))}
    elites = sorted(archive.ranked(reversed(lowest.values())), key=lambda elite: not state.is_current(elite))
    return PointerStatus(
        live=live and model(live),
        previous=state.previous and model(state.previous.model),
        revision=state.revision,
        pinned=state.pinned,
        held=list(map(model, held)),
        held_names=",".join(each.candidate for each in held) or None,
        answer=answer,
        deliveries=(deliveries := production.deliveries(state)),
        watch=(watch := production.watch(view)),
        archive=[
            Elite(**dict(model(e)), features=e.cell.features, probes_passed=e.cell.probes_passed)
            for e in elites
        ],
        recent=_recent(view),
        in_flight=rounds_in_flight(decision, state.in_flight),
        policy=policy
        and PolicyStatus(
            digest=policy.digest,
            contract=policy.contract.name,
            contract_digest=policy.contract.identity(),
            held_out=state.corpus,
            evaluator_image=policy.image_id,
        ),
        store=view.store.uri,
        ledger_entries=view.head.number,
        conditions=[
            condition("Ready", live is not None, *ready),
            flag("Stalled", decision.stall),
            flag("Unproven", _doubt(view), "NoDoubt"),
            flag("RequestRefused", decision.pointer.get("approval") or refusal, "NoRequestWaiting"),
            *production.conditions(deliveries, watch),
        ],
    )


def _recent(view: LedgerView) -> list[Round]:
    moves = history.moves(view, SHOWN_MOVES) if view.state.withdrawn else []
    withdrawn = {move.candidate for move in moves if move.checkpoint in view.state.withdrawn}
    changes = {"phase": "Withdrawn", "reason": WITHDRAWN.reason}
    return [each.replace(**changes) if each.name in withdrawn else each for each in view.state.recent]


def _doubt(view: LedgerView) -> Wait | None:
    """Why the live model is not proven under today's policy. It keeps serving meanwhile."""
    if (model := view.state.live_model) is None:
        return None
    if not view.state.is_current(model):
        return Wait(
            "Rescoring",
            f"{model.candidate} awaits a new challenge, since the policy or the evaluator changed.",
        )
    judgement = view.judgement(model)
    if judgement.assessment is None:
        return Wait("NotScored", f"{model.candidate} could not be scored. {judgement.message}")
    failed = "; ".join(gates.failures(judgement.assessment.gates))
    return Wait("GatesFailed", f"Under today's policy {model.candidate} fails {failed}") if failed else None
