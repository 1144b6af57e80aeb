"""Weights inherit their past."""

from collections.abc import Collection
from fractions import Fraction

from dogma.ledger.events import Assessment
from dogma.ledger.view import LedgerView
from dogma.rules import data
from dogma.rules.lineage import Ancestry, Proposal
from dogma_protocol.messages import TrainResult


def descends_from(view: LedgerView, proposal: Proposal, withdrawn: Collection[str]) -> bool:
    """Whether a withdrawn model is among its ancestors, with no promotion since to vouch for it."""
    # A rollback clears the archive of descendants, so an elite ends the walk however long its line is.
    is_cleared = set(withdrawn) <= set(view.state.withdrawn)
    cleared = {elite.candidate for elite in view.state.archive if is_cleared}
    while withdrawn and proposal.parent:
        if proposal.parent.checkpoint in withdrawn:
            return True
        parent = None if proposal.parent.candidate in cleared else view.candidate(proposal.parent.candidate)
        if parent is None or parent.was_promoted:
            break
        proposal = parent.proposal
    return False


def inherited_from(view: LedgerView, parent: Assessment) -> Ancestry:
    proposal = view.proposal(parent.proposal)
    trained, before = view.result(parent.evidence.training.result, TrainResult), proposal.inherited
    if proposal.data is None:
        return before
    drawn = data.drawn_share(view.corpus(proposal.data), trained.drawn)
    # What cannot be told counts as nothing real, should a later contract come to ask.
    lowest = Fraction() if isinstance(drawn, str) else min(drawn, Fraction(before.lowest_drawn_share))
    return before.replace(
        data=proposal.all_data,
        lowest_drawn_share=str(lowest),
        flops=None if before.flops is None or trained.flops is None else before.flops + trained.flops,
    )
