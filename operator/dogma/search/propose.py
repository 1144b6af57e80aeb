"""Propose: which parent, and which mutation where no trials choose it."""

from collections.abc import Mapping, Sequence

from dogma.api.cycle import Bounds
from dogma.ledger.events import Assessment
from dogma.ledger.view import LedgerView
from dogma.rules import archive, noise
from dogma.rules.archive import ScoredModel
from dogma.rules.lineage import Proposal
from dogma.rules.objective import objective
from dogma.search import diagnose, mutation
from dogma.search.mutation import Choice
from dogma_protocol.contract import Contract
from dogma_protocol.messages import ChallengeResult


def detour(
    view: LedgerView, contract: Contract, child: Proposal, best: ScoredModel, elites: Sequence[ScoredModel]
) -> ScoredModel | None:
    """While the best model has no better child, every other round goes to an elite that could win.

    That is one of another cell whose validation metrics are as good, within the noise.
    """
    origin = view.proposal(view.last_assessment(best).proposal)
    fruitless = view.state.counts(str(child.cycle)).rejections_in_a_row
    if origin.cycle == child.cycle:
        fruitless = min(fruitless, child.round - origin.round - 1)
    if fruitless % 2 == 0:
        return None
    metrics = archive.validating(contract).replace(probes=[])

    def result(model: ScoredModel) -> ChallengeResult:
        return view.result(view.last_assessment(model).evidence.challenge.result, ChallengeResult)

    def could_win(elite: ScoredModel) -> bool:
        ours, theirs = result(elite), result(best)
        if isinstance(difference := noise.compare(metrics, ours, theirs), noise.Difference):
            return difference.value <= difference.standard_error
        return (objective(metrics, ours) or 0) <= (objective(metrics, theirs) or 0)

    cells = {elite.cell.identity(): elite.cell for elite in elites if elite.cell != best.cell}
    leaders = [archive.leader(e for e in elites if e.cell == cell) for _, cell in sorted(cells.items())]
    hopeful = [elite for elite in filter(None, leaders) if could_win(elite)]
    return hopeful[fruitless // 2 % len(hopeful)] if hopeful else None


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
    return mutation.choose(options, view.state.counts(cycle).tried, in_flight, child.seed)
