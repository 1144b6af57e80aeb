"""Builds a proposal: a parent, and the recorded way in which the candidate differs from it."""

from typing import Any

from dogma.api.candidate import CandidateSpec
from dogma.api.cycle import CycleSpec
from dogma.api.recipe import Recipe
from dogma.api.rounds import Mutation
from dogma.ledger.ancestry import inherited_from
from dogma.ledger.events import Assessment, ParentsNamed, Proposed
from dogma.ledger.view import LedgerView
from dogma.loop import challenge, parents, policy, trials
from dogma.loop.specs import Applied
from dogma.loop.step import DONE, Append, Situation, Step, Wait, stall
from dogma.rules import data
from dogma.rules.lineage import ANY_SHAPE, Declared, Parent, Proposal
from dogma.rules.policy import Program
from dogma.search import mutation
from dogma.search import propose as search
from dogma.search.mutation import derive_seed
from dogma_protocol.corpora import Registration
from dogma_protocol.records import Json, canonical, digest_of, plain_numbers, short

_MAX_NAME = 253
_AT_BOUNDS = "No scalar can change within its bounds, so it trains on."


def for_cycle(now: Situation, name: str, cycle: Applied[CycleSpec], owed: int) -> Proposed | Append | Wait:
    """`owed` counts this round, and those that the Cycle is known to want after it."""
    view, spec, number = now.view, cycle.spec, now.state.counts(name).round + 1
    if isinstance(corpus := _vetted(now, spec.data), Wait):
        return corpus
    child = _root(spec, cycle.program, corpus, _free_name(view, name, str(number))).replace(
        cycle=name,
        round=number,
        seed=derive_seed(spec.seed, name, number),
        branch=parents.cycle_branch(name, spec),
    )
    if not isinstance(origin := parents.choose(now, spec, child), parents.Origin):
        return origin
    child, parent = child.replace(why=f"It starts {origin.why}."), origin.parent
    if parent is None:
        shapes = {model.shape for model in (*now.state.archive, now.state.live_model) if model}
        is_new_shape = shapes and child.shape not in shapes
        draft = Proposed(
            proposal=child.replace(mutation=Mutation(kind="architecture")) if is_new_shape else child
        )
    elif view.proposal(parent.proposal).shape not in (child.shape, ANY_SHAPE):
        return _descend(view, child, parent, Mutation(kind="architecture"))
    else:
        draft = _go_on(view, spec, child, parent)
    # A user's change gets one round to itself. If it is rejected, or is routine like fresh data, the search goes on.
    if draft.changes not in (None, now.state.counts(name).changes):
        return draft

    child = draft.proposal
    if trials.are_run(now, spec):
        outcome = trials.choose(
            now, cycle, child, owed, is_new_lineage=parent is None, fruitless=origin.fruitless
        )
        if not isinstance(outcome, trials.Outcome):
            return outcome
        is_exhausted = not any(mutation.moves(child.hyperparameters, spec.bounds))
        draft = draft.replace(trials=outcome.trials, memory=outcome.memory, is_exhausted=is_exhausted)
        change, why = outcome.winner, _AT_BOUNDS if is_exhausted else outcome.why
    elif choice := parent and search.scalar(view, child, parent, spec.bounds):
        change, why = choice.mutation, f"{choice.mutation.describe()} is {choice.why}."
    else:
        change, why = None, _AT_BOUNDS * (child.mutation.kind == "continue")
    if change:
        kind = "scalar" if child.parent else child.mutation.kind
        child = child.mutated(change.replace(kind=kind, changes=child.mutation.changes)).replace(
            control=_free_name(view, name, f"{number}-control") if spec.control and parent else None
        )
    return draft.replace(proposal=child.replace(why=f"{child.why} {why}".rstrip()))


def _go_on(view: LedgerView, spec: CycleSpec, child: Proposal, parent: Assessment) -> Proposed:
    """With the parent's evolved values and the user's changes, but no mutation yet."""
    before = view.proposal(parent.proposal)
    child = child.replace(hyperparameters=_with_declared_changes(before, child.declared.hyperparameters))
    changes = _changes(before, child)
    mark = digest_of(canonical([changes, child.declared.hyperparameters])) if changes else None
    if changes:
        child = child.replace(why=f"{child.why} Its lineage had not seen the Cycle's {', '.join(changes)}.")
    if spec.parent == "none":
        return Proposed(proposal=child, changes=mark)
    return _descend(view, child, parent, _unmutated(changes)).replace(changes=mark)


def control(now: Situation) -> Step:
    """The same parent, seed and data order, without the mutation: what more training alone would give."""
    for entry in filter(None, (counts.control_owed_to for counts in now.state.cycles.values())):
        sibling = now.view.proposal(entry)
        change = sibling.mutation
        proposal = sibling.replace(
            candidate=sibling.control,
            control=None,
            is_control=True,
            hyperparameters=sibling.hyperparameters | {change.parameter: plain_numbers(change.parent_value)},
            mutation=_unmutated(change.changes) if sibling.parent else Mutation(kind="root"),
            why=f"It is the unmutated control of {sibling.candidate}.",
        )
        return Append(now.view.ledger.event(entry).event.replace(proposal=proposal, trials=[], memory=None))
    return DONE


def for_applied(now: Situation, name: str, applied: Applied[CandidateSpec]) -> Proposed | Append | Wait:
    """The mutation and the ancestry come from the ledger, whatever the Candidate claims."""
    view, spec = now.view, applied.spec
    if isinstance(corpus := _vetted(now, spec.data), Wait):
        return corpus
    if spec.trainer.is_concealed:
        return stall(
            "InvalidSpec", "spec.trainer.env: holds the digests that the ledger keeps. Give the values."
        )
    if spec.parent is None:
        return Proposed(proposal=_root(spec, applied.program, corpus, name))
    if isinstance(parent := parents.named(now, spec.parent), Wait):
        return parent
    before = view.proposal(parent.proposal)
    if spec.trainer.is_built_in and not before.trainer.is_built_in:
        message = f"{spec.parent} was not trained by the built-in trainer. Give this Candidate a `trainer`."
        return stall("IncompatibleParent", message)
    sections = ("architecture", "hyperparameters", "budget")
    merged = spec.replace(**{each: getattr(before, each) | getattr(spec, each) for each in sections})
    try:
        child = _root(merged, applied.program, corpus, name)
    except ValueError:
        message = f"These settings do not go with those of {spec.parent}. Give them in full, or no parent."
        return stall("IncompatibleParent", message)
    if before.shape not in (child.shape, ANY_SHAPE):
        misfit = parents.require_fit(spec, child.architecture, before)
        return misfit or _descend(view, child, parent, Mutation(kind="architecture"))
    # A Cycle that goes on from here must not mistake this one-off for a change to its own spec.
    child = child.replace(
        branch=child.branch if before.imported else before.branch,
        declared=child.declared.replace(hyperparameters=before.declared.hyperparameters),
    )
    return _descend(view, child, parent, _unmutated(_changes(before, child)))


def note_named_parents(now: Situation) -> Step:
    """A name is kept while its resource is away, unless that has had its round: a laptop sees only some files."""

    def has_begun(owner: str) -> bool:
        kind, _, name = owner.partition("/")
        return name in now.state.cycles if kind == "Cycle" else now.view.candidate(name) is not None

    named: dict[str, Any] = {o: parent for o, parent in now.state.named_parents.items() if not has_begun(o)}
    for name, cycle in now.specs.cycles.items():
        known = now.state.named_parents.get(owner := f"Cycle/{name}")
        named[owner] = cycle.spec.named_parent if isinstance(cycle, Applied) else known
    for name, applied in now.specs.candidates.items():
        if (
            isinstance(applied, Applied)
            and applied.spec.parent
            and not has_begun(owner := f"Candidate/{name}")
        ):
            named[owner] = applied.spec.parent
    named = {owner: parent for owner, parent in named.items() if parent}
    return DONE if named == now.state.named_parents else Append(ParentsNamed(parents=named))


def _vetted(now: Situation, reference: str) -> Registration | Wait:
    """Data that could never pass stalls here, before any training is spent on it."""
    if isinstance(corpus := policy.registered(now.view, reference), Wait):
        return corpus
    if step := policy.require_kept(now.view, corpus):
        return step
    if fault := data.declared_share_fault(now.policy.contract, now.view.corpus(corpus.digest)):
        return stall("RealShareTooLow", f"realShare: {corpus.reference} {fault}")
    if isinstance(audits := challenge.audits(now, [corpus.digest], corpus.reference), Wait):
        return audits
    for audit in now.view.audits(audits).values():
        if fault := data.overlap_fault(audit):
            return stall("DataOverlaps", f"overlap: {corpus.reference} {fault}")
    return corpus


def _root(recipe: Recipe, trainer: Program, corpus: Registration, name: str) -> Proposal:
    hyperparameters = recipe.completed("hyperparameters", recipe.hyperparameters)
    shape = recipe.shape_of(recipe.architecture)
    return Proposal(
        candidate=name,
        round=getattr(recipe, "round", None) or 1,
        branch=parents.branch_of(shape),
        shape=shape,
        corpus=corpus.reference,
        data=corpus.digest,
        architecture=recipe.completed("architecture", recipe.architecture),
        hyperparameters=hyperparameters,
        budget=recipe.completed("budget", recipe.budget),
        seed=recipe.seed,
        trainer=recipe.trainer.concealed(),
        mutation=Mutation(kind="root"),
        declared=Declared(hyperparameters=hyperparameters, trainer=trainer.identity()),
        why="A user applied it.",
    )


def _unmutated(changes: list[str] | None) -> Mutation:
    return Mutation(kind="declared", changes=changes) if changes else Mutation(kind="continue")


def _descend(view: LedgerView, child: Proposal, parent: Assessment, change: Mutation) -> Proposed:
    training = parent.evidence.training
    edge = Parent(
        candidate=view.proposal(parent.proposal).candidate,
        job=training.job,
        checkpoint=training.checkpoint,
        state=None if change.kind == "architecture" else training.state,
    )
    return Proposed(
        proposal=child.replace(parent=edge, inherited=inherited_from(view, parent), mutation=change)
    )


def _with_declared_changes(parent: Proposal, declared: Json) -> Json:
    """Evolved values stay, except where the user has changed or removed the declared one."""
    seen = parent.declared.hyperparameters
    removed = seen.keys() - declared.keys()
    changed = {name: value for name, value in declared.items() if name not in seen or seen[name] != value}
    merged = declared | parent.hyperparameters | changed
    return {name: value for name, value in merged.items() if name not in removed}


def _changes(parent: Proposal, child: Proposal) -> list[str]:
    if parent.imported:
        return ["data", "trainer"]
    ours, theirs = child.hyperparameters, parent.hyperparameters
    return [
        *(["data"] if child.data != parent.data else []),
        *(["trainer"] if child.declared.trainer != parent.declared.trainer else []),
        *(["budget"] if child.budget != parent.budget else []),
        *(name for name in sorted(ours.keys() | theirs.keys()) if ours.get(name) != theirs.get(name)),
    ]


def _free_name(view: LedgerView, cycle: str, ending: str) -> str:
    name, attempt = f"{cycle}-{ending}", 0
    while len(name) > _MAX_NAME or view.candidate(name):
        attempt += 1
        suffix = f"-{short(digest_of(canonical([cycle, attempt])))}-{ending}"
        name = cycle[: _MAX_NAME - len(suffix)].rstrip(".-") + suffix
    return name
