"""MAP-Elites: the lowest J in each cell of architecture features × probes passed."""

from collections import Counter
from collections.abc import Iterable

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
    valid: bool  # The first four gates are green and its metrics are finite.


def admit(archive: list[ScoredModel], model: ScoredModel, comparable_since: int = 0) -> list[ScoredModel]:
    """Places a model that has just been judged. On a tie the older elite stays."""
    others = [elite for elite in archive if elite.candidate != model.candidate]
    if not model.valid:
        return others
    # An elite from another policy is not ranked until it has been challenged again, so both stay for now.
    rivals = [
        e for e in others if (e.cell, e.policy) == (model.cell, model.policy) and e.entry >= comparable_since
    ]
    winner = best([*rivals, model])
    kept = [elite for elite in [*others, model] if elite is winner or elite not in [*rivals, model]]
    if len(kept) > MAX_ELITES:
        crowded = Counter(elite.cell.branch for elite in kept).most_common(1)[0][0]
        crowd = [elite for elite in kept if elite.cell.branch == crowded]
        stale = [elite for elite in crowd if elite.policy != model.policy]
        kept.remove(stale[0] if stale else ranked(crowd)[-1])
    return kept


def ranked(models: Iterable[ScoredModel]) -> list[ScoredModel]:
    """Best first. They must share a policy."""
    return sorted(models, key=lambda model: (model.objective is None, model.objective))


def best(models: Iterable[ScoredModel]) -> ScoredModel | None:
    return next(iter(ranked(models)), None)
