"""From the gates' findings to a verdict: promote, hold or reject."""

from dataclasses import dataclass
from typing import Literal

from dogma.api.rounds import Gate
from dogma.rules.gates import failures


@dataclass(frozen=True)
class Circumstances:
    """All that a verdict reads beside the gates."""

    contract: str
    is_scored: bool
    is_import: bool
    has_withdrawn_ancestor: bool
    has_live_model: bool
    has_unscored_incumbent: bool  # A model serves, but nothing could be compared with it.
    is_unstable: bool  # The evaluator kept scoring the live model differently.
    is_pinned: bool
    needs_approval: bool
    is_approved: bool
    is_watched: bool = False  # The live model has yet to prove itself in production.


@dataclass(frozen=True)
class Verdict:
    phase: Literal["Held", "Promoted", "Rejected"]
    reason: str
    message: str


def verdict(gates: list[Gate], given: Circumstances) -> Verdict:
    if given.is_import and given.is_scored and not given.has_live_model:
        # It is what already serves. Its flaws are on record, and its successors must still pass every gate.
        failed = [gate.name for gate in gates if not gate.passed]
        flaws = f" It fails {', '.join(failed)}." * bool(failed)
        if given.needs_approval and not given.is_approved:
            return Verdict("Held", "AwaitingApproval", f"It needs approval to become the incumbent.{flaws}")
        return Verdict("Promoted", "Imported", f"It is the incumbent now.{flaws}")
    if faults := failures(gates):
        return Verdict("Rejected", "GatesFailed", "; ".join(faults)[:2000])

    green = f"All eight gates are green under {given.contract}"
    if given.is_pinned:
        return Verdict("Held", "Pinned", f"{green}, but a rollback pins the live model. Release it.")
    if given.is_watched:
        return Verdict("Held", "Watching", f"{green}, but the live model is still being watched.")
    if given.is_approved:
        return Verdict("Promoted", "Approved", f"{green}, and it was approved.")
    uncompared = "the incumbent is contaminated or has no score, so nothing was compared"
    for holds, reason, doubt in (
        (given.has_unscored_incumbent, "IncumbentNotComparable", f", but {uncompared}"),
        (
            given.is_unstable,
            "EvaluatorUnstable",
            ", but the evaluator scores the live model differently each time",
        ),
        (given.is_import, "Unaudited", ", but its ancestry is unknown"),
        (
            given.has_withdrawn_ancestor,
            "AncestorWithdrawn",
            ", but it descends from a model that was rolled back",
        ),
        (given.needs_approval, "AwaitingApproval", ""),
    ):
        if holds:
            return Verdict("Held", reason, f"{green}{doubt}. It needs approval.")
    waived = "" if given.has_live_model else "; with no live model, the comparisons were waived"
    return Verdict("Promoted", "GatesPassed", f"{green}{waived}.")
