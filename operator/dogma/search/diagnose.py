"""Diagnose: what a mutation did."""

from dogma.api.rounds import Interval
from dogma.ledger.events import Assessment, Judged
from dogma.ledger.view import LedgerView
from dogma.rules import noise
from dogma_protocol.messages import ChallengeResult


def effect(view: LedgerView, mutant: Assessment) -> Interval | None:
    """What its mutation did to J, if a control sibling was judged under the same policy."""
    name = view.proposal(mutant.proposal).control
    control = view.candidate(name) if name else None
    if control is None or not isinstance(control.ending, Judged):
        return None
    theirs, policy = control.ending.assessment, view.ledger.read(control.verdict_entry)[0].state.policy
    if policy is None or theirs.policy != mutant.policy:
        return None
    ours, others = (view.result(each.evidence.challenge.result, ChallengeResult) for each in (mutant, theirs))
    return noise.interval_of(noise.compare(policy.contract, ours, others), control.proposal.candidate)
