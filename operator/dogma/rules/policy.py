"""The policy: the contract, the held-out data and the evaluator. J means nothing outside one."""

from functools import cached_property

from dogma.api.pointer import ContractSpec
from dogma.api.workload import Variable
from dogma_protocol.contract import BUILT_IN_CONTRACTS, Contract
from dogma_protocol.records import Digest, Record, short


class Program(Record):
    """What decides a workload's results. Placement does not."""

    image: str | None = None
    command: list[str] = []
    env: list[Variable] = []
    files: Digest | None = None  # The scripts or ConfigMaps that it names.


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
        metrics=[
            metric.replace(min=1.0) if metric.min is None and metric.is_perplexity else metric
            for metric in contract.metrics
        ],
        probes=[probe.replace(prompt=probe.prompt or prompts.get(probe.name)) for probe in contract.probes],
    )
