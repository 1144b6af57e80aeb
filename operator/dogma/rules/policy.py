"""The policy: the contract, the held-out data and the evaluator. J means nothing outside one."""

import re
from functools import cached_property

from dogma.api.pointer import ContractSpec, MetricSpec
from dogma.api.workload import Variable
from dogma_protocol.contract import BUILT_IN_CONTRACTS, Contract, Metric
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


def resolve(spec: ContractSpec) -> Contract:
    base = BUILT_IN_CONTRACTS[spec.extends or spec.name]
    contract = base.replace(
        **{name: value for name, value in spec if name != "extends" and value is not None}
    )
    prompts = {probe.name: probe.prompt for probe in base.probes}
    # Restating a list must not drop what made its members safe: a perplexity's floor, a probe's prompt.
    return contract.replace(
        metrics=list(map(_resolved, spec.metrics)) if spec.metrics else base.metrics,
        probes=[probe.replace(prompt=probe.prompt or prompts.get(probe.name)) for probe in contract.probes],
        plain_rule=spec.confidence == 0 or None,
    )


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
