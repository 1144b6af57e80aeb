"""Propose: which parent, and which mutation where no trials choose it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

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


class Lag(NamedTuple):
    """How much worse one model's validation metrics are than another's. Without any, all of J's count."""

    value: float
    standard_error: float = 0  # 0 if the evaluator measures no noise.

    def is_within(self, errors: float) -> bool:
        return self.value <= errors * self.standard_error


def lag(view: LedgerView, contract: Contract, ours: Assessment, theirs: Assessment) -> Lag:
    metrics = archive.validating(contract).replace(probes=[])
    mine, other = (view.result(each.evidence.challenge.result, ChallengeResult) for each in (ours, theirs))
    if isinstance(difference := noise.compare(metrics, mine, other), noise.Difference):
        return Lag(difference.value, difference.standard_error)
    return Lag(float((objective(metrics, mine) or 0) - (objective(metrics, other) or 0)))


def fruitless_rounds(view: LedgerView, child: Proposal, best: Assessment) -> int:
    """How many of the Cycle's rounds in a row have found no better model."""
    origin, rejections = view.proposal(best.proposal), view.state.counts(str(child.cycle)).rejections_in_a_row
    return min(rejections, child.round - origin.round - 1) if origin.cycle == child.cycle else rejections


def detour(
    view: LedgerView, contract: Contract, child: Proposal, best: ScoredModel, elites: Sequence[ScoredModel]
) -> ScoredModel | None:
    """While the best model has no better child, every other round goes to an elite that could win.

    That is one of another cell whose validation metrics are as good, within the noise.
    """
    ahead = view.last_assessment(best)
    fruitless = fruitless_rounds(view, child, ahead)
    if fruitless % 2 == 0:
        return None
    cells = {elite.cell.identity(): elite.cell for elite in elites if elite.cell != best.cell}
    leaders = [archive.leader(e for e in elites if e.cell == cell) for _, cell in sorted(cells.items())]
    hopeful = [e for e in leaders if e and lag(view, contract, view.last_assessment(e), ahead).is_within(1)]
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
