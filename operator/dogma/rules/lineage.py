"""A candidate, c = (θ, h, d, a), and the edge that joins it to its parent."""

from dogma.api.rounds import Mutation
from dogma.api.workload import Workload
from dogma_protocol.records import Digest, Json, Record, digest_of, plain_numbers

# The shape of an import whose architecture was not given: any Cycle may go on from it.
ANY_SHAPE = digest_of(b"any")


class Parent(Record):
    candidate: str
    job: Digest
    checkpoint: Digest
    state: Digest | None = None


class Ancestry(Record):
    """Weights inherit their past."""

    data: list[Digest] = []  # Every corpus that these weights were trained on.
    lowest_drawn_share: str = "1"  # An exact fraction.
    flops: float | None = None  # Cumulative; unknown once a trainer has not reported its own.
    unaudited: bool = False  # It began with an import, whose data is unknown.


class Declared(Record):
    """What the user had asked for at the time, to tell their later changes from evolved values."""

    hyperparameters: Json
    trainer: Digest


class Proposal(Record):
    candidate: str
    cycle: str | None = None
    round: int
    branch: str
    shape: Digest  # Equal for architectures that are the same.
    corpus: str
    data: Digest | None = None  # None for an import.
    architecture: Json
    hyperparameters: Json
    budget: Json
    seed: int
    trainer: Workload
    parent: Parent | None = None
    inherited: Ancestry = Ancestry(flops=0)
    mutation: Mutation
    declared: Declared
    why: str
    control: str | None = None  # The name of its unmutated sibling, if it has one.
    is_control: bool = False
    imported: Digest | None = None  # The checkpoint, if it was brought rather than trained.

    def mutated(self, change: Mutation) -> "Proposal":
        values = self.hyperparameters | {str(change.parameter): plain_numbers(change.value)}
        return self.replace(hyperparameters=values, mutation=change)

    @property
    def all_data(self) -> list[str]:
        return list(dict.fromkeys([*self.inherited.data, *filter(None, [self.data])]))
