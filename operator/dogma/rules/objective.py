"""J, and the reading of metrics and probes that it shares with the gates. All arithmetic is exact."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import get_args

from dogma_protocol.contract import OF_SOURCE, Contract, Metric
from dogma_protocol.corpora import Kind
from dogma_protocol.messages import ChallengeResult
from dogma_protocol.records import exact

_MOST_BY_SOURCE = 256  # Each is kept in the ledger's state, and shown in a status.


def objective(contract: Contract, result: ChallengeResult) -> Fraction | None:
    """Lower is better. None unless every metric of the contract has a possible value."""
    values = measured(contract, result)
    if any(metric.name not in values for metric in contract.metrics):
        return None
    total = sum(exact(metric.weight) * cost(metric, values[metric.name]) for metric in contract.metrics)
    failed = probe_faults(contract, result)
    return Fraction(total + sum(exact(probe.penalty) for probe in contract.probes if probe.name in failed))


def cost(metric: Metric, value: float) -> Fraction:
    """The value, signed so that lower is better."""
    return exact(value) if metric.better == "lower" else -exact(value)


def by_kind(contract: Contract) -> Iterator[tuple[str, Metric]]:
    """The names under which each metric may also be reported for one kind of source."""
    return ((f"{metric.name}.{kind}", metric) for metric in contract.metrics for kind in get_args(Kind))


def by_source(contract: Contract, reported: Iterable[str]) -> list[tuple[str, Metric]]:
    """Those of the names that are of a metric on one source."""
    metrics = {metric.name: metric for metric in contract.metrics}
    parted = ((name, *name.partition(OF_SOURCE)) for name in sorted(set(reported) - metrics.keys()))
    return [(name, metrics[of]) for name, of, _, source in parted if source and of in metrics][
        :_MOST_BY_SOURCE
    ]


def measured(contract: Contract, result: ChallengeResult) -> dict[str, float]:
    """The contract's metrics, overall, by kind and by source, that were reported with a possible value."""
    return {
        name: value
        for name, metric in (*names(contract), *by_source(contract, result.metrics))
        if (value := result.metrics.get(name)) is not None
        and (metric.min is None or value >= metric.min)
        and (metric.max is None or value <= metric.max)
    }


def best_of(contract: Contract, *readings: Mapping[str, float]) -> dict[str, float]:
    return {
        name: (min if metric.better == "lower" else max)(values)
        for name, metric in (
            *names(contract),
            *by_source(contract, (name for each in readings for name in each)),
        )
        if (values := [reading[name] for reading in readings if name in reading])
    }


def probe_faults(contract: Contract, result: ChallengeResult) -> dict[str, str]:
    """Why each probe that did not pass under every seed did not."""
    verdicts = defaultdict(list)
    for probe in result.probes:
        verdicts[probe.name, probe.seed].append(probe.passed)
    faults = {}
    for name in (probe.name for probe in contract.probes):
        seeds_by_fault = defaultdict(list)
        for seed in contract.seeds:
            if (found := verdicts[name, seed]) != [True]:
                fault = "failed" if found == [False] else "is repeated" if found else "is missing"
                seeds_by_fault[fault].append(str(seed))
        if seeds_by_fault:
            faults[name] = " and ".join(f"{f} under seed {', '.join(s)}" for f, s in seeds_by_fault.items())
    return faults


def names(contract: Contract) -> list[tuple[str, Metric]]:
    return [*((metric.name, metric) for metric in contract.metrics), *by_kind(contract)]
