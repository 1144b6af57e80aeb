"""MAP-Elites: the lowest J in each cell of architecture features × probes passed."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from dogma.rules.objective import cost
from dogma_protocol.contract import Contract, Metric
from dogma_protocol.records import Digest, Record

MAX_ELITES = 64


class Cell(Record):
    # A user's evaluator may report the same features for two architectures; each branch keeps its own best.
    branch: str
    features: list[str] = []
    probes_passed: list[str] = []


class ScoredModel(Record):
    """What decisions need to know of a judged model. The rest is in the entry that it names."""

    candidate: str
    job: Digest
    checkpoint: Digest
    shape: Digest
    cell: Cell
    entry: int  # Its latest judgement.
    policy: Digest  # What that judgement was made under.
    rules: int = 1
    objective: float | None = None
    standing: float | None = None  # J as the validation split alone shows it. It decides who is a parent.
    valid: bool  # The first four gates are green and its metrics are finite.


def admit(
    archive: list[ScoredModel], model: ScoredModel, comparable_since: int = 0, leading_since: int = 0
) -> list[ScoredModel]:
    """Places a model that has just been judged. On a tie the older elite stays.

    Beside the lowest J, a cell keeps its `leader` among those judged since that entry, if that is another model.
    """
    others = [elite for elite in archive if elite.candidate != model.candidate]
    if not model.valid:
        return others
    # An elite from another policy is not ranked until it has been challenged again, so both stay for now.
    rivals = [
        e for e in others if (e.cell, e.policy) == (model.cell, model.policy) and e.entry >= comparable_since
    ]
    contenders = [e for e in [*rivals, model] if e.standing is not None and e.entry >= leading_since]
    winners = [best([*rivals, model]), leader(contenders)]
    kept = [elite for elite in [*others, model] if elite in winners or elite not in [*rivals, model]]
    if len(kept) > MAX_ELITES:
        crowded = Counter(elite.cell.branch for elite in kept).most_common(1)[0][0]
        crowd = [elite for elite in kept if elite.cell.branch == crowded]
        stale = [elite for elite in crowd if elite.policy != model.policy]
        kept.remove(stale[0] if stale else ranked(crowd)[-1])
    return kept


def ranked(models: Iterable[ScoredModel]) -> list[ScoredModel]:
    """Best first. They must share a policy."""
    return sorted(models, key=lambda model: (model.objective is None, model.objective))


def leader(models: Iterable[ScoredModel]) -> ScoredModel | None:
    """The best by standing. A line of parents that was chosen by J would gather luck on the test split,
    round after round, until gate 8 took the sum for a gain."""
    return min(models, key=lambda model: (model.standing is None, model.standing), default=None)


def is_ahead(model: ScoredModel, other: ScoredModel) -> bool:
    """By J or by standing, of two that both have a score."""
    return other.objective is not None and model in (best([other, model]), leader([other, model]))


def validation_metrics(contract: Contract) -> list[Metric]:
    """The metrics of J that are named for the validation split."""
    return [m for m in contract.metrics if m.weight and re.match("validation|val(?![a-z])", m.name)]


def validating(contract: Contract) -> Contract:
    """With J's whole weight on the metrics that are named for the validation split, if it has such."""
    own = validation_metrics(contract)
    scale = (
        sum(metric.weight for metric in contract.metrics) / sum(metric.weight for metric in own) if own else 1
    )
    return contract.replace(metrics=[m.replace(weight=m.weight * scale) for m in own] or contract.metrics)


def standing(contract: Contract, metrics: Mapping[str, float], cell: Cell) -> float:
    penalties = sum(probe.penalty for probe in contract.probes if probe.name not in cell.probes_passed)
    return penalties + sum(m.weight * float(cost(m, metrics[m.name])) for m in validating(contract).metrics)


def best(models: Iterable[ScoredModel]) -> ScoredModel | None:
    return next(iter(ranked(models)), None)
