"""What each event does to the snapshot. This is the only code that moves the live pointer."""

from dogma.api.pointer import CARRIED_OUT, Answer
from dogma.api.rounds import Mutation, Round
from dogma.ledger.events import (
    Answered,
    Assessment,
    Closed,
    Delivery,
    Event,
    Judged,
    OwnerChanged,
    ParentsNamed,
    PolicySet,
    ProductionSet,
    Promotion,
    Proposed,
    Released,
    Requested,
    Rescored,
    Retired,
    RolledBack,
    SealedRead,
    TrialsClaimed,
    TrialsEnded,
    Watched,
)
from dogma.ledger.production import Production
from dogma.ledger.snapshot import HeldCandidate, Looks, RoundInFlight, State
from dogma.rules import archive, gates
from dogma.rules.archive import ScoredModel
from dogma.rules.objective import best_of
from dogma.rules.policy import Policy

RECENT_ROUNDS = 10
_REMEMBERED_POLICIES, _REMEMBERED_SPLITS, _REMEMBERED_CONFIRMATIONS = 8, 16, 4


def apply(state: State, event: Event, number: int) -> State:
    """The snapshot of entry `number`, from that of the entry before it."""
    held = (hold.model.candidate for hold in state.held)
    state = state.replace(totals=state.totals.after(event, number, held=held))
    if isinstance(event, Requested) and (request := event.request):
        answer = Answer(request=request, reason=CARRIED_OUT, message=f"Ledger entry {number} carried it out.")
        if isinstance(event, Judged) and event.phase != "Promoted":
            answer = answer.replace(reason=event.reason, message=event.message)
        state = state.replace(void_request=request, answer=answer)
    state = state.replace(production=_production_after(state, event, number))
    match event:
        case PolicySet():
            return _set_policy(state, event, number)
        case TrialsClaimed() | TrialsEnded():
            return _note_trials(state, event, number)
        case Proposed():
            return _claim(state, event, number)
        case Judged():
            return _judge(state, event, number)
        case Closed():
            return _conclude(state, event)
        case Rescored():
            return _rescore(state, event, number)
        case RolledBack():
            return _roll_back(state, event, number)
        case Released():
            return _next_revision(state.replace(pinned=False), number)
        case Answered():
            return state.replace(void_request=event.request, answer=event.answer)
        case OwnerChanged():
            claimed = round_of(state, event.candidate)
            return _with_round(state, claimed.replace(owner_missing_since=number * event.is_missing))
        case ParentsNamed():
            return state.replace(named_parents=event.parents)
        case Retired() | SealedRead() | ProductionSet() | Delivery() | Watched():
            return state


def _production_after(state: State, event: Event, number: int) -> Production | None:
    if state.production is None and not isinstance(event, ProductionSet | Delivery | Watched):
        return None
    production = state.production or Production(revision=state.revision)
    match event:
        case ProductionSet():
            return production.after_declaration(event, number)
        case Judged(phase="Promoted"):
            return production.after_promotion(event.candidate, state.revision + 1, number)
        case RolledBack():
            return production.after_rollback(state.revision + 1, number)
        case Released():
            return production.after_ending("Released", number)
        case Delivery():
            return production.after_delivery(event, number)
        case Watched():
            return production.after_readings(event, number)
    return production


def scored_model(state: State, candidate: str, assessment: Assessment, number: int) -> ScoredModel:
    is_ranked = assessment.rules > 1 and assessment.objective is not None
    contract = _policy_of(state).contract
    return ScoredModel(
        candidate=candidate,
        job=assessment.evidence.training.job,
        checkpoint=assessment.evidence.training.checkpoint,
        shape=assessment.shape,
        cell=assessment.cell,
        entry=number,
        policy=assessment.policy,
        rules=assessment.rules,
        objective=assessment.objective,
        standing=archive.standing(contract, assessment.metrics, assessment.cell) if is_ranked else None,
        valid=not gates.failures(assessment.gates, gates.SCIENCE_GATES) and assessment.objective is not None,
    )


def is_comparable(assessment: Assessment | None) -> bool:
    """Whether a challenger may be measured against this score: a contaminated one flatters its model."""
    return bool(assessment and assessment.objective is not None and "overlap" not in assessment.failed_gates)


def leading_since(state: State, model: ScoredModel) -> int:
    """A promotion starts the contest for the lead of its branch afresh."""
    return state.live.since if state.live and state.live.model.cell.branch == model.cell.branch else 0


def regresses(assessment: Assessment) -> bool:
    """Whether it fell short of the live model in something that is guarded."""
    return bool(gates.failures(assessment.gates, ("metrics", "regressions")))


def _next_revision(state: State, number: int) -> State:
    return state.replace(revision=state.revision + 1, last_move=number)


def _set_policy(state: State, event: PolicySet, number: int) -> State:
    state = state.replace(
        policy=event.policy,
        corpus=event.corpus,
        approval=event.approval,
        rules=event.rules,
        is_open=event.is_open,
        epoch=number if event.rechallenge else state.epoch,
        drifted=number if event.is_open > state.is_open and state.policy else state.drifted,
    )
    for hold in state.held if event.rechallenge else ():
        state = _with_round(state, hold.round.replace(confirmed=[]))
    state = _with_looks(state, event.looks) if event.rules > 1 else state
    return _next_revision(state, number) if event.voids_approvals else state


def _with_looks(state: State, count: int) -> State:
    held_out = _policy_of(state).held_out
    others = [looks for looks in state.looks if looks.held_out != held_out and looks.count]
    return state.replace(looks=[*others, Looks(held_out=held_out, count=count)][-_REMEMBERED_SPLITS:])


def _note_trials(state: State, event: TrialsClaimed | TrialsEnded, number: int) -> State:
    cycle = event.cycle if isinstance(event, TrialsEnded) else str(event.draft.cycle)
    counts = state.counts(cycle)
    if counts.trials_in_flight != (event.claim if isinstance(event, TrialsEnded) else 0):
        raise ValueError(f"{cycle} has other trials in flight")
    if isinstance(event, TrialsEnded):
        parent = counts.trial_parent if event.baseline else None
        counts = counts.replace(search=number, trials_in_flight=0, trial_parent=parent)
    else:
        parent = event.draft.parent.candidate if event.draft.parent else None
        counts = counts.replace(trials_in_flight=number, trial_parent=parent)
    return state.replace(cycles=state.cycles | {cycle: counts})


def _claim(state: State, event: Proposed, number: int) -> State:
    proposal = event.proposal
    claimed = RoundInFlight(
        candidate=proposal.candidate,
        cycle=proposal.cycle,
        round=proposal.round,
        entry=number,
        mutation=proposal.mutation.describe(),
        version=event.version,
        is_control=proposal.is_control,
        specs=event.specs,
    )
    expects_incumbent = state.expects_incumbent or proposal.imported is not None
    state = state.replace(in_flight=[*state.in_flight, claimed], expects_incumbent=expects_incumbent)
    if proposal.cycle is None:
        return state
    counts = state.counts(proposal.cycle)
    if proposal.is_control:
        return state.replace(cycles=state.cycles | {proposal.cycle: counts.replace(control_owed_to=0)})
    same_tick = event.tick == counts.tick
    counts = counts.replace(
        round=proposal.round,
        tick=event.tick,
        rounds_this_tick=counts.rounds_this_tick * same_tick + 1,
        specs=event.specs,
        failures_in_a_row=counts.failures_in_a_row if same_tick and event.specs == counts.specs else 0,
        tried=tried_after(counts.tried, proposal.mutation),
        changes=event.changes,
        exhausted=proposal.mutation.kind == "continue" if event.is_exhausted is None else event.is_exhausted,
        search=number if event.memory else counts.search,
        trial_parent=None,
        control_owed_to=number if proposal.control else 0,
    )
    return state.replace(cycles=state.cycles | {proposal.cycle: counts})


def tried_after(tried: list[str], mutation: Mutation) -> list[str]:
    """The sweep of moves once this one is proposed. A repeat starts the next sweep."""
    if mutation.parameter is None:
        return tried
    return [mutation.move] if mutation.move in tried else [*tried, mutation.move]


def _judge(state: State, event: Judged, number: int) -> State:
    claimed = round_of(state, event.candidate)
    model = scored_model(state, event.candidate, event.assessment, number)
    state = _conclude(state, event)
    if look := event.assessment.look:
        state = _with_looks(state, max(look, state.looks[-1].count))
    if event.phase == "Promoted" and state.is_open and state.live is None:
        # With nothing live to score again, no other challenge so far is known to share this one's yardstick.
        state = state.replace(epoch=number, drifted=number)
    if event.phase == "Promoted" or not (event.is_doubtful or _would_capture(state, model, event.assessment)):
        since = number if event.phase == "Promoted" else leading_since(state, model)
        state = state.replace(archive=archive.admit(state.archive, model, state.drifted, since))
    if event.phase == "Held":
        return state.replace(
            held=[
                *state.held,
                HeldCandidate(model=model, round=claimed, circumstances=state.circumstances),
            ]
        )
    if event.phase == "Promoted":
        promotion = Promotion(model=model, since=number, best=state.live.best if state.live else {})
        promotion = _with_best(promotion, _policy_of(state), event.assessment)
        return _next_revision(state.replace(live=promotion, previous=state.live), number)
    return state


def _would_capture(state: State, model: ScoredModel, assessment: Assessment) -> bool:
    """Whether it bought its lead over the live model with a regression. It would oust an elite that did not."""
    live = state.live_model
    return (
        assessment.rules > 1
        and live is not None
        and archive.is_ahead(model, live)
        and regresses(assessment)
        and any(elite.cell.branch == assessment.cell.branch for elite in state.archive)
    )


def _conclude(state: State, event: Judged | Closed) -> State:
    """Takes a candidate out of claimed or off hold, and counts how it ended."""
    claimed = round_of(state, event.candidate)
    assessment = event.assessment if isinstance(event, Judged) else None
    summary = Round(
        name=claimed.candidate,
        round=claimed.round,
        phase=event.phase,
        reason=event.reason,
        mutation=claimed.mutation,
        objective=assessment.objective if assessment else None,
        failed_gates=assessment.failed_gates if assessment else [],
    )
    if claimed.cycle is not None:
        counts = state.counts(claimed.cycle)
        counts = counts.replace(
            promoted=counts.promoted + (event.phase == "Promoted"),
            rejected=counts.rejected + (event.phase == "Rejected"),
            failed=counts.failed + (event.phase == "Failed"),
        )
        if claimed in state.in_flight and assessment:
            counts = counts.replace(
                failures_in_a_row=0,
                rejections_in_a_row=counts.rejections_in_a_row + 1 if event.phase == "Rejected" else 0,
                diagnosis=assessment.diagnosis,
            )
        elif isinstance(event, Closed) and event.is_replaced:
            refund = not claimed.is_control
            counts = counts.replace(
                replaced=counts.replaced + refund,
                rounds_this_tick=max(counts.rounds_this_tick - refund, 0),
            )
        elif claimed in state.in_flight and claimed.specs == counts.specs:
            counts = counts.replace(
                failures_in_a_row=counts.failures_in_a_row + 1, last_failure=claimed.candidate
            )
        state = state.replace(cycles=state.cycles | {claimed.cycle: counts})
    return state.replace(
        in_flight=[other for other in state.in_flight if other != claimed],
        held=[hold for hold in state.held if hold.round != claimed],
        recent=[*(r for r in state.recent if r.name != claimed.candidate), summary][-RECENT_ROUNDS:],
    )


def _rescore(state: State, event: Rescored, number: int) -> State:
    policy = _policy_of(state)
    promotions = {"live": state.live, "previous": state.previous}
    if event.assessment:
        model = scored_model(state, event.candidate, event.assessment, number)
    else:
        before = next(model for model in state.models if model.candidate == event.candidate)
        model = before.replace(
            entry=number, policy=policy.digest, rules=state.rules, objective=None, standing=None, valid=False
        )
    if event.has_drifted:
        state = state.replace(epoch=number, drifted=number)
    if beside := event.beside:
        claimed = round_of(state, beside.candidate)
        confirmed = [*claimed.confirmed, beside.job][-_REMEMBERED_CONFIRMATIONS:]
        state = _with_round(state, claimed.replace(confirmed=confirmed, is_unstable=beside.is_unstable))
        if event.assessment and not event.has_drifted:
            return state  # The earlier score stays the measure, so that small drifts cannot add up.
    for role, promotion in promotions.items():
        if promotion and promotion.model.candidate == event.candidate:
            promotion = promotion.replace(best={}) if promotion.model.entry < state.drifted else promotion
            state = state.replace(
                **{role: _with_best(promotion.replace(model=model), policy, event.assessment)}
            )
    return state.replace(
        archive=archive.admit(state.archive, model, state.drifted, leading_since(state, model))
    )


def _roll_back(state: State, event: RolledBack, number: int) -> State:
    restored = event.to or state.previous
    if state.live is None or restored is None:
        raise ValueError("a rollback needs a previous model")
    withdrawn = [model.checkpoint for model in (state.live.model, *event.between)]
    elites = [
        e for e in state.archive if e.checkpoint not in withdrawn and e.candidate not in event.descendants
    ]
    if state.is_current(restored.model):
        elites = archive.admit(elites, restored.model, state.drifted)
    state = state.replace(
        live=restored,
        previous=event.previous,
        pinned=True,
        withdrawn=[*state.withdrawn, *withdrawn],
        archive=elites,
    )
    return _next_revision(state, number)


def _with_best(promotion: Promotion, policy: Policy, assessment: Assessment | None) -> Promotion:
    if assessment is None or not is_comparable(assessment):
        return promotion
    others = {digest: best for digest, best in promotion.best.items() if digest != policy.digest}
    mine = best_of(policy.contract, promotion.best.get(policy.digest, {}), assessment.metrics)
    # Which older policy is forgotten is arbitrary: sorting keeps it the same before and after storing.
    return promotion.replace(
        best=dict(sorted(others.items())[: _REMEMBERED_POLICIES - 1]) | {policy.digest: mine}
    )


def _with_round(state: State, changed: RoundInFlight) -> State:
    name = changed.candidate
    return state.replace(
        in_flight=[changed if each.candidate == name else each for each in state.in_flight],
        held=[hold.replace(round=changed) if hold.round.candidate == name else hold for hold in state.held],
    )


def round_of(state: State, candidate: str) -> RoundInFlight:
    hold = state.hold(candidate)
    if claimed := hold.round if hold else state.round_in_flight(candidate):
        return claimed
    raise ValueError(f"{candidate} is neither in flight nor held")


def _policy_of(state: State) -> Policy:
    if state.policy is None:
        raise ValueError("no policy has been set")
    return state.policy
