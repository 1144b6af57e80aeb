"""Propose: which parent, and which mutation. These three functions are all that the loop asks of a search."""

from collections.abc import Mapping, Sequence

from dogma.api.cycle import Bounds
from dogma.ledger.events import Assessment
from dogma.ledger.view import LedgerView
from dogma.rules import archive
from dogma.rules.archive import ScoredModel
from dogma.rules.lineage import Proposal
from dogma.search import diagnose, mutation
from dogma.search.mutation import Choice

BRANCH_EVERY = 3


def reads_archive(child: Proposal, live: ScoredModel | None) -> bool:
    """If so, the loop first has the branch's elites scored under today's policy."""
    return live is None or child.round % BRANCH_EVERY == 0


def parent(
    child: Proposal, live: ScoredModel | None, elites: Sequence[ScoredModel]
) -> tuple[ScoredModel, str] | None:
    """One of the models of the child's branch that may be parents, and why."""
    usual = live or archive.best(elites)
    others = [elite for elite in elites if usual and elite.candidate != usual.candidate]
    if others and child.round % BRANCH_EVERY == 0:
        return others[child.seed % len(others)], "from another elite, as every third round is"
    return (usual, "from the live model" if live else "from the best elite of its branch") if usual else None


def scalar(
    view: LedgerView, child: Proposal, parent: Assessment, bounds: Mapping[str, Bounds]
) -> Choice | None:
    """The one bounded change to the child's hyperparameters. None if no scalar can change."""
    options = list(mutation.moves(child.hyperparameters, bounds))
    if not options:
        return None
    before, cycle = view.proposal(parent.proposal), str(child.cycle)
    # Moves that only take turns cancel each other, so one that beat its control is made again.
    again = [option for option in options if option.move == before.mutation.move]
    is_next_round = (before.cycle, before.round + 1) == (child.cycle, child.round)
    if again and is_next_round and (effect := diagnose.effect(view, parent)) and effect.high < 0:
        return Choice(again[0], f"the move with which {before.candidate} beat its control")
    in_flight = {view.proposal(claimed.entry).mutation.move for claimed in view.in_flight(cycle)}
    tried, failures = view.state.counts(cycle).tried, diagnose.failures(view, cycle, parent)
    return mutation.choose(options, tried, in_flight, failures, child.seed)
