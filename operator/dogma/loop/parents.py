"""Which models may be parents. The search chooses among them."""

from dataclasses import dataclass

from dogma.api.cycle import CycleSpec
from dogma.api.recipe import Recipe
from dogma.ledger.ancestry import descends_from
from dogma.ledger.effects import leading_since, regresses, scored_model
from dogma.ledger.events import Assessment, Judged
from dogma.ledger.view import CandidateHistory
from dogma.loop import archive, challenge, judge
from dogma.loop.step import DONE, Append, Situation, Step, Wait, stall
from dogma.rules import gates
from dogma.rules.archive import ScoredModel, is_ahead, leader, validation_metrics
from dogma.rules.lineage import ANY_SHAPE, Proposal
from dogma.search import lengths
from dogma.search import propose as search
from dogma_protocol import builtin
from dogma_protocol.records import Json, canonical, digest_of, short

# In standard errors: how far a child may fall behind and still be trained on. Luck hardly ever takes it so far.
_SETBACK = 3


@dataclass(frozen=True)
class Origin:
    parent: Assessment | None  # Under `parent: none`, it gives its settings alone.
    why: str
    fruitless: int = 0  # Rounds in a row that have gained nothing on validation.


def branch_of(shape: str, *own: str) -> str:
    return short(digest_of(canonical([shape, *own])))


def cycle_branch(name: str, spec: CycleSpec) -> str:
    """Cycles with one architecture share a branch, unless `from` sets one apart."""
    shape = spec.shape_of(spec.architecture)
    return branch_of(shape) if spec.start in (None, "live") else branch_of(shape, name, str(spec.start))


def choose(now: Situation, spec: CycleSpec, child: Proposal) -> Origin | Append | Wait:
    view, live = now.view, now.state.live_model

    def belongs(model: ScoredModel) -> bool:
        is_shared = spec.start in (None, "live")
        return model.shape in (child.shape, ANY_SHAPE) and (is_shared or model.cell.branch == child.branch)

    if step := _await_import(now, spec) or archive.rescore(now, [live]):
        return step
    if live and not live.valid:
        # An evaluator that failed on it says nothing against it, and the lineage must not be lost to that.
        vetted = named(now, live.candidate) if archive.has_no_score(now, live) else None
        if isinstance(vetted, Wait) and vetted.jobs:
            return vetted
        live = live if isinstance(vetted, Assessment) else None
    live_here = live if live and belongs(live) else None
    if live_here and spec.parent == "live":
        return Origin(view.last_assessment(live_here), "from the live model, as `parent` asks")
    contract = now.policy.contract
    if live and spec.parent != "none" and not (contract.plain_rule or validation_metrics(contract)):
        why = "since J has no validation metric by which to choose a better parent"
        if live_here:
            return Origin(view.last_assessment(live_here), f"from the live model, {why}")
        if newest := _newest_sound(now, child):
            return Origin(newest, f"from the newest sound model of its branch, {why}")
    elites = list(filter(belongs, now.state.archive))
    if step := archive.rescore(now, elites, spare=not archive.evaluator_works(now)):
        return step
    elites = [
        e for e in elites if now.state.is_current(e) and (not live_here or _may_follow(now, e, live_here))
    ]
    contenders = [elite for elite in elites if elite.entry >= leading_since(now.state, elite)]
    if chosen := leader(filter(None, [live_here, *contenders])):
        if spec.parent == "none":
            why = f"from initialization, as `parent` asks, with the settings of {chosen.candidate}"
            return Origin(view.last_assessment(chosen), why)
        if other := search.detour(view, contract, child, chosen, elites):
            why = f"from an elite whose metrics rival those of {chosen.candidate}, which has had no better child"
            return Origin(view.last_assessment(other), why)
        why = "from the live model" if chosen is live_here else "from the best model of its branch"
        # Without trials every child is a mutant, and going back to the best is all that selects.
        if spec.parent == "best" and lengths.of(spec):
            return _best_or_last(now, child, chosen, live_here, why)
        return Origin(view.last_assessment(chosen), why)
    return _first_of_branch(now, spec, live)


def _first_of_branch(now: Situation, spec: CycleSpec, live: ScoredModel | None) -> Origin | Append | Wait:
    view = now.view
    if spec.named_parent:
        parent = named(now, spec.named_parent)
        if isinstance(parent, Wait):
            return parent
        misfit = require_fit(spec, spec.architecture, view.proposal(parent.proposal))
        return misfit or Origin(parent, f"from {spec.start}, as `from` asks")
    if spec.start == "live" and live:
        parent = view.last_assessment(live)
        if not require_fit(spec, spec.architecture, view.proposal(parent.proposal)):
            return Origin(parent, "from the live model, as `from` asks")
    return Origin(None, "from initialization, since its branch has no model that may be a parent")


def _best_or_last(
    now: Situation, child: Proposal, best: ScoredModel, live: ScoredModel | None, why: str
) -> Origin:
    """A last round that is behind the best by noise alone is trained on, or its training would be lost to chance."""
    view, ahead, past = now.view, now.view.last_assessment(best), _last_round(now, child)
    if not (
        past
        and past.verdict_entry > best.entry
        and (last := _comparable(now, past.proposal.candidate, child))
    ):
        return Origin(ahead, why)
    lag = search.lag(view, now.policy.contract, last, ahead)
    if lag.value < 0:  # It gained, so a probe or a regression is what holds it back.
        return Origin(ahead, why)
    fruitless = search.fruitless_rounds(view, child, ahead)
    if (
        lag.standard_error
        and lag.is_within(_SETBACK)
        and last.cell == best.cell
        and _has_all_data(now, last, ahead)
        and not (live and _regresses(now, last, live))
    ):
        return Origin(
            last, f"from the last round's model, which is within the noise of {best.candidate}", fruitless
        )
    return Origin(ahead, why, fruitless)


def _newest_sound(now: Situation, child: Proposal) -> Assessment | None:
    """The last round's model, or its parent if it failed or is plainly worse. Neither is chosen for its luck."""
    if (past := _last_round(now, child)) is None:
        return None
    last = _comparable(now, past.proposal.candidate, child)
    parent = _comparable(now, edge.candidate, child) if (edge := past.proposal.parent) else None
    if last and parent and not search.lag(now.view, now.policy.contract, last, parent).is_within(_SETBACK):
        return parent
    return last or parent


def _last_round(now: Situation, child: Proposal) -> CandidateHistory | None:
    """The newest of the child's Cycle that has ended, if the snapshot still lists it."""
    ended = (now.view.candidate(each.name) for each in reversed(now.state.recent))
    return next(
        (p for p in ended if p and p.proposal.cycle == child.cycle and not p.proposal.is_control), None
    )


def _comparable(now: Situation, candidate: str, child: Proposal) -> Assessment | None:
    """If it is of the child's branch, may be a parent, and has a score of today. It need not be an elite."""
    past = now.view.candidate(candidate)
    if not (past and isinstance(past.ending, Judged) and (score := past.assessment)):
        return None
    is_comparable = score.policy == now.policy.digest and now.state.is_current(
        scored_model(now.state, candidate, score, past.verdict_entry)
    )
    is_ours = (past.proposal.branch, past.proposal.shape) == (child.branch, child.shape)
    return score if is_comparable and is_ours and isinstance(named(now, candidate), Assessment) else None


def _may_follow(now: Situation, elite: ScoredModel, live: ScoredModel) -> bool:
    """Whether a line through this elite would keep all that the live model has learnt, and could replace it."""
    ours, theirs = now.view.last_assessment(elite), now.view.last_assessment(live)
    return (
        elite.candidate != live.candidate
        and live.objective is not None
        and _has_all_data(now, ours, theirs)
        and not (is_ahead(elite, live) and _regresses(now, ours, live))
    )


def _has_all_data(now: Situation, ours: Assessment, theirs: Assessment) -> bool:
    return set(now.view.proposal(theirs.proposal).all_data) <= set(now.view.proposal(ours.proposal).all_data)


def _regresses(now: Situation, ours: Assessment, live: ScoredModel) -> bool:
    if (ours.against, ours.policy) != (live.candidate, live.policy):
        ours = judge.assess(now.view, ours.proposal, ours.evidence, as_challenger=True)
    return regresses(ours)


def named(now: Situation, candidate: str) -> Assessment | Wait:
    """A parent must pass the gates of valid science under today's policy."""
    if now.state.round_in_flight(candidate):
        return Wait("ParentInFlight", f"The parent {candidate} has no verdict yet.")
    past = now.view.candidate(candidate)
    if past is None or (before := past.assessment) is None:
        message = f"{candidate} is not a judged candidate of this pointer. `dogma candidates` lists them."
        return stall("UnknownParent", message)
    audits = challenge.audits(now, past.proposal.all_data, f"the data of {candidate}")
    if isinstance(audits, Wait):
        return audits
    today = judge.assess(
        now.view, before.proposal, before.evidence.replace(audits=audits), as_challenger=False
    )
    doubts = {
        "its checkpoint was retired": past.is_retired,
        "its metrics are not finite": before.objective is None,
        "it is an import that was never promoted": not past.was_promoted and past.proposal.imported,
        "it descends from a model that was rolled back": not past.was_promoted
        and descends_from(now.view, past.proposal, now.state.withdrawn),
    }
    if faults := [*gates.failures(today.gates, gates.SCIENCE_GATES), *filter(doubts.get, doubts)]:
        return stall("InvalidParent", f"{candidate} may not be a parent ({'; '.join(faults)}). Name another.")
    return before


def require_fit(recipe: Recipe, architecture: Json, parent: Proposal) -> Step:
    """Only the built-in trainer's shapes are known here; another trainer answers for its own."""
    try:
        if not recipe.trainer.is_built_in or builtin.Architecture.model_validate(architecture).can_start_from(
            builtin.Architecture.model_validate(parent.architecture)
        ):
            return DONE
    except ValueError:
        pass
    message = f"The weights of {parent.candidate} do not fit this architecture. Keep its family and width."
    return stall("IncompatibleParent", message)


def _await_import(now: Situation, spec: CycleSpec) -> Step:
    """It is about to be the incumbent, and so the parent."""
    first = [hold.round for hold in now.state.held] if now.state.live is None and spec.start != "init" else []
    for awaited, rounds in (("verdict on", now.view.in_flight(None)), ("approval of", first)):
        for claimed in rounds:
            if now.view.proposal(claimed.entry).imported:
                return Wait("ImportPending", f"It waits for the {awaited} the import {claimed.candidate}.")
    return DONE
