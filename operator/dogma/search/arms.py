"""The Jobs of one wave of trials. An arm is a trial or their control."""

import re

from dogma.ledger import plans
from dogma.ledger.events import TrialsClaimed
from dogma.rules.lineage import Parent, Proposal
from dogma.rules.policy import Policy
from dogma.search.mutation import derive_seed
from dogma_protocol.contract import RECURSIVE_V2, Contract, Metric
from dogma_protocol.jobs import Job

# The validation split holds sequences and text alone, so the built-in evaluator is asked for no more.
_BUILT_IN_CONTRACT = RECURSIVE_V2.replace(probes=[], metrics=[Metric(name="validationPerplexity", min=1)])


def of(claim: TrialsClaimed, entry: int) -> list[Proposal]:
    """The control unless it has run, then the moves. All read the same batches."""
    draft = claim.draft
    control = draft.replace(
        candidate=f"{draft.candidate}-trial-0",
        budget=claim.budget,
        seed=derive_seed(draft.seed, "trials"),
        why=f"Entry {entry} claimed it.",  # So a later claim never counts on files that were pruned.
    )
    trials = [
        control.mutated(move).replace(candidate=f"{draft.candidate}-trial-{number}")
        for number, move in enumerate(claim.moves, len(claim.memory.trials) + 1)
    ]
    return trials if claim.baseline else [control, *trials]


def may_be_named(name: str) -> bool:
    return bool(re.fullmatch(".+-trial-[0-9]+", name))


def contract(policy: Policy, *, is_built_in: bool) -> Contract:
    """What their evaluator is asked for."""
    context = policy.contract.context_length  # A trial must be scored in the context that J is.
    return _BUILT_IN_CONTRACT.replace(context_length=context) if is_built_in else policy.contract


def scoring(pointer: str, policy: Policy, claim: TrialsClaimed, model: Parent, *, is_built_in: bool) -> Job:
    # An evaluator of the user's expects both splits.
    splits = ["validation"] if is_built_in else ["validation", "test"]
    asked = policy.replace(contract=contract(policy, is_built_in=is_built_in))
    return plans.validate(pointer, claim, model, asked, splits)
