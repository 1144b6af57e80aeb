"""What the realShare and overlap gates ask of data. A Cycle asks the same before it spends any training."""

import math
from collections.abc import Mapping
from fractions import Fraction

from dogma_protocol.contract import SUITE_DATA, Contract
from dogma_protocol.corpora import Corpus
from dogma_protocol.messages import AuditResult
from dogma_protocol.records import exact


def format_share(share: Fraction) -> str:
    """Rounded down, so that a share just under its limit never reads as equal to it."""
    return f"{math.floor(share * 10_000) / 10_000:g}"


def declared_share_fault(contract: Contract, corpus: Corpus) -> str | None:
    share = corpus.real_share()
    if share is None:
        return "has no train split. Add a source to train on."
    if share < exact(contract.min_real_share):
        return (
            f"has a real share of {format_share(share)}; the contract needs {contract.min_real_share:g}. "
            "Lower the synthetic sources' weight, or add real data, and build a new version."
        )
    return None


def held_out_fault(contract: Contract, corpus: Corpus) -> str | None:
    """What the built-in evaluator would miss, and only after a round had been trained."""
    if not (corpus.sources_in("validation") and corpus.sources_in("test")):
        return "needs both a validation and a test split. Add data, or set `split`."
    roles, gated = {part.role for part in corpus.suite or []}, {metric.name for metric in contract.metrics}
    for metric, role in SUITE_DATA.items():
        if metric in gated and role not in roles:
            return (
                f"has no `suite.{role}`, which {contract.name} needs for {metric}. Build a version that has."
            )
    return None


def overlap_fault(audit: AuditResult) -> str | None:
    if not audit.count:
        return None
    example = ""
    for first in audit.overlaps[:1]:
        example = f", such as {first.train_id[:80]} with {first.eval_id[:80]} ({first.identity_share:.0%} identical)"
    return (
        f"overlaps the held-out data or a probe's prompt in {audit.count} place{'s' * (audit.count > 1)}{example}. "
        "Build a new version that lists the held-out corpus under `exclude`, or drop those records. "
        "To keep the models that were trained on it, list it under the held-out corpus's `trainedOn` instead."
    )


def drawn_share(corpus: Corpus, drawn: Mapping[str, float | None] | None) -> Fraction | str:
    """The share of what a trainer drew that was real, or why that cannot be told."""
    if drawn is None:
        return "the trainer did not report `drawn`"
    provenance = {source.name: source.provenance for source in corpus.sources_in("train")}
    amounts = {"real": Fraction(), "synthetic": Fraction()}
    for name, amount in drawn.items():
        if amount is None or amount < 0:
            return f"`drawn` gives no usable amount for {name[:80]}"
        if name in provenance:
            amounts[provenance[name]] += exact(amount)
        elif amount:
            return f"`drawn` names {name[:80]}, which is not a training source"
    total = sum(amounts.values())
    return amounts["real"] / total if total else "`drawn` says that nothing was drawn"
