"""The rules of earlier releases, as they differ from today's. Only `dogma verify` uses them, and reads no message."""

import math
from dataclasses import replace

from dogma.api.rounds import Gate
from dogma.rules import promotion
from dogma.rules.gates import GATES, GateInput, GateResult
from dogma.rules.objective import objective
from dogma.rules.promotion import Circumstances, Verdict
from dogma.rules.versions import CURRENT, Rules
from dogma_protocol.contract import Contract, Metric
from dogma_protocol.messages import ChallengeResult
from dogma_protocol.records import exact

_RESAMPLES, _BATCH, _FEWEST_BLOCKS = 2000, 250, 20
_AGREEMENT, _LARGEST_LOG = 1e-4, 250


def _verdict_1(gates: list[Gate], given: Circumstances) -> Verdict:
    """A first import needed no approval."""
    is_first_import = given.is_import and not given.has_live_model
    return promotion.verdict(gates, replace(given, needs_approval=False) if is_first_import else given)


def _metrics_1(case: GateInput) -> GateResult:
    """A first model had no baseline to beat."""
    return GATES["metrics"](replace(case, result=case.result.replace(baselines={})))


def _objective_1(case: GateInput) -> GateResult:
    """Any lower J would do. With `confidence`, each look was tested on its own."""
    contract, mine = case.contract, objective(case.contract, case.result)
    if mine is None or case.incumbent is None:
        return mine is not None, ""
    live = objective(contract, case.incumbent.result)
    if live is None or not (mine < live and live - mine >= exact(contract.min_improvement)):
        return False, ""
    if not contract.confidence:
        return True, ""
    shift = _bootstrap(contract, case.result, case.incumbent.result)
    return shift is not None and float(mine - live) + shift < 0, ""


def _bootstrap(contract: Contract, ours: ChallengeResult, theirs: ChallengeResult) -> float | None:
    """How far the upper end of the interval lies above the difference in J."""
    import numpy as np

    # Metrics on the same blocks were resampled together.
    groups: dict[tuple[float | None, ...], list[Metric]] = {}
    for metric in (metric for metric in contract.metrics if metric.weight):
        if not (_adds_up(metric, ours) and _adds_up(metric, theirs)):
            return None
        if (sizes := ours.blocks[metric.name].sizes) != theirs.blocks[metric.name].sizes:
            return None
        groups.setdefault(tuple(sizes), []).append(metric)

    # The legacy generator, whose stream never changes.
    random, shifts = np.random.RandomState(0), np.zeros(_RESAMPLES)
    for group, metrics in groups.items():
        weights = np.array(group, float)
        for first in range(0, _RESAMPLES, _BATCH):
            drawn = random.randint(len(group), size=(_BATCH, len(group)), dtype=np.int32)
            drawn_sizes = weights[drawn].sum(1)
            for metric in metrics:
                for sign, result in ((1, ours), (-1, theirs)):
                    totals = np.array(result.blocks[metric.name].totals, float)
                    means = np.append(totals[drawn].sum(1) / drawn_sizes, totals.sum() / weights.sum())
                    values = np.exp(means.clip(max=_LARGEST_LOG)) if metric.is_perplexity else means
                    direction = sign if metric.better == "lower" else -sign
                    shifts[first : first + _BATCH] += direction * metric.weight * (values[:-1] - values[-1])
    return float(np.quantile(shifts, (1 + contract.confidence) / 2))


def _adds_up(metric: Metric, result: ChallengeResult) -> bool:
    if (blocks := result.blocks.get(metric.name)) is None:
        return False
    totals = [total for total in blocks.totals if total is not None]
    sizes = [size for size in blocks.sizes if size is not None and size >= 1]
    if not len(totals) == len(sizes) == len(blocks.totals) == len(blocks.sizes) >= _FEWEST_BLOCKS:
        return False
    mean = sum(totals) / sum(sizes)
    value = math.exp(min(mean, _LARGEST_LOG)) if metric.is_perplexity else mean
    return math.isclose(value, result.metrics[metric.name] or 0, rel_tol=_AGREEMENT, abs_tol=1e-9)


BY_VERSION = {
    1: Rules(1, {**GATES, "metrics": _metrics_1, "objective": _objective_1}, _verdict_1),
    CURRENT.version: CURRENT,
}
