"""The policy: the contract, the held-out data and the evaluator. J means nothing outside one."""

import re
from functools import cached_property

from dogma.api.pointer import ContractSpec, MetricSpec
from dogma.api.workload import Variable
from dogma_protocol.contract import (
    BUILT_IN_CONTRACTS,
    DNA_V1,
    GENOMIC_V1,
    NONSENSE_AUROC,
    RECURSIVE_V2,
    SUITE_DATA,
    Contract,
    Metric,
)
from dogma_protocol.corpora import Corpus
from dogma_protocol.records import Digest, Record, short

_SHARE = re.compile("error|rate|share|fraction|percent|brier", re.IGNORECASE)


class Program(Record):
    """What decides a workload's results. Placement does not."""

    image: str | None = None
    command: list[str] = []
    env: list[Variable] = []
    files: Digest | None = None  # The scripts or ConfigMaps that it names.

    def concealed(self) -> "Program":
        return self.replace(env=[variable.concealed() for variable in self.env])


class Policy(Record):
    contract: Contract
    held_out: Digest  # The tree, not the corpus: new training data beside it changes nothing.
    evaluator: Program
    image_id: str | None = None  # What `evaluator.image` turned out to be, once a pod has run.

    @cached_property
    def digest(self) -> str:
        return self.identity()

    @property
    def contract_label(self) -> str:
        name = self.contract.name
        return name if name in BUILT_IN_CONTRACTS else f"{name}@{short(self.contract.identity())}"


def resolve(spec: ContractSpec, held_out: Corpus | None = None) -> Contract:
    base = BUILT_IN_CONTRACTS[spec.extends or spec.name]
    if base is DNA_V1 and held_out:
        base = _fitted(base, spec, held_out)
    contract = base.replace(
        **{name: value for name, value in spec if name != "extends" and value is not None}
    )
    probes = {probe.name: probe for probe in base.probes}
    # Restating a list must not drop what made its members safe: a perplexity's floor, a probe's prompt.
    return contract.replace(
        metrics=list(map(_resolved, spec.metrics)) if spec.metrics else base.metrics,
        probes=[
            p.replace(prompt=p.prompt or known.prompt, min_bytes=p.min_bytes or known.min_bytes)
            for p in contract.probes
            for known in [probes.get(p.name, p)]
        ],
        plain_rule=spec.confidence == 0 or None,
    )


def _fitted(base: Contract, spec: ContractSpec, held_out: Corpus) -> Contract:
    """Settled in the policy and not by the evaluator, so that every metric that remains must be reported."""
    roles = {part.role for part in held_out.suite or []}
    lacking = {metric for metric, role in SUITE_DATA.items() if role not in roles}
    of_suite = {metric.name for metric in GENOMIC_V1.metrics} - {
        metric.name for metric in RECURSIVE_V2.metrics
    }
    is_asked_for = spec.suite or any(
        metric.name in {*of_suite, NONSENSE_AUROC} for metric in spec.metrics or []
    )
    if len(lacking) == len(SUITE_DATA) and not is_asked_for:
        base, lacking = base.replace(suite=None), of_suite
    return base.replace(metrics=[metric for metric in base.metrics if metric.name not in lacking])


def _resolved(spec: MetricSpec) -> Metric:
    metric = Metric(**dict(spec) | {"better": spec.better or "lower"})
    if metric.min is None and metric.is_perplexity:
        metric = metric.replace(min=1.0)
    # Short of a natural end of its scale, a bound on the bad side is meant as a bar. Were a live model that
    # drifts past it taken for a fault of the evaluator, nothing could be compared with it, or replace it.
    if metric.better == "higher" and metric.at_least is None and (metric.min or 0) > 0:
        return metric.replace(min=0.0, at_least=metric.min)
    is_whole_share = metric.max in (1, 100) and _SHARE.search(metric.name)
    if metric.better == "lower" and metric.at_most is None and metric.max is not None and not is_whole_share:
        return metric.replace(max=None, at_most=metric.max)
    return metric
