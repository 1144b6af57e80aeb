"""Every decision is one of these, and one entry of the ledger."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from dogma.api.pointer import Answer, Approval, Request
from dogma.api.rounds import Gate, Interval, Mutation, Trial
from dogma.api.watch import Reading
from dogma.ledger.memory import Memory
from dogma.rules.archive import Cell, ScoredModel
from dogma.rules.diagnosis import Diagnosis
from dogma.rules.lineage import Proposal
from dogma.rules.policy import Policy
from dogma_protocol.records import Digest, Json, Record


class Training(Record):
    job: Digest
    result: Digest
    checkpoint: Digest
    state: Digest | None = None
    seconds: float


class JobResult(Record):
    job: Digest
    result: Digest


class Evidence(Record):
    """Everything that the gates read, by digest."""

    training: Training
    challenge: JobResult
    audits: dict[Digest, JobResult] = {}  # By corpus.


class Assessment(Record):
    """What the gates made of the evidence. `dogma verify` derives it again."""

    rules: int = 1  # The version of the rules that made it.
    proposal: int  # The entry that proposed the candidate.
    evidence: Evidence
    policy: Digest
    against: str | None = None  # The live model at the time.
    look: int | None = None  # Which look at the test split it took, if it could have been promoted by one.
    gates: list[Gate]
    objective: float | None = None
    interval: Interval | None = None
    metrics: dict[str, float] = {}
    cell: Cell
    shape: Digest
    diagnosis: Diagnosis = {}

    def gate(self, name: str) -> Gate:
        return next(gate for gate in self.gates if gate.name == name)

    @property
    def failed_gates(self) -> list[str]:
        return [gate.name for gate in self.gates if not gate.passed]


class Promotion(Record):
    """A model that is live, or that a rollback would restore."""

    model: ScoredModel
    since: int  # The entry that promoted it.
    # By policy: the best of each metric among this model and those live before it.
    best: dict[Digest, dict[str, float]] = {}


class Usage(Record):
    """What Jobs cost, in whole seconds. It is kept by stage and outcome, and no decision reads it."""

    attempts: int = 0
    queue_seconds: int = 0
    seconds: int = 0
    gpu_seconds: int = 0
    cpu_seconds: int = Field(0, exclude_if=lambda seconds: not seconds)  # So older entries keep their bytes.


class Asker(Record):
    """Who made a request, and why."""

    by: str = ""
    reason: str = ""
    is_vouched: bool = False  # An API server checked the name. Otherwise it is only what the writer claimed.


class PolicySet(Record):
    type: Literal["policy"] = "policy"
    policy: Policy
    corpus: str
    approval: Approval
    rechallenge: bool  # Whether challenges under way are void.
    voids_approvals: bool
    rules: int = (
        1  # Models that were judged under older ones are judged again, on the evidence that they have.
    )
    looks: int = 0  # Those that its test split's content has had already.
    is_open: bool = False  # Whether the evaluator may depend on something that the policy does not pin.


class Proposed(Record):
    type: Literal["proposal"] = "proposal"
    proposal: Proposal
    tick: datetime | None = None
    specs: Digest | None = None  # A change to these ends a stall.
    version: str = ""  # Of its Cycle.
    changes: Digest | None = None  # Stands for the declared changes that it carries.
    trials: list[Trial] = []
    memory: Memory | None = None  # For the Cycle's next trials.
    is_exhausted: bool | None = None  # Whether no scalar could change. None: as its mutation's kind says.

    @property
    def candidate(self) -> str:
        return self.proposal.candidate


class Baseline(Record):
    """What all the trials of one round are measured against."""

    score: float  # The control's, on the validation split.
    progress: float  # How much better than the parent's that is.


class TrialsClaimed(Record):
    """A wave of trials, which run side by side. Without a baseline, the control runs with them."""

    type: Literal["trials"] = "trials"
    draft: Proposal  # Their round, as it would be without a mutation.
    budget: Json
    moves: list[Mutation]
    memory: Memory
    baseline: Baseline | None = None
    validation: Digest  # The tree of that split, which is all the held-out data that their evaluator gets.
    epoch: int
    version: str = ""  # Of its Cycle.


class TrialsEnded(Record):
    """From here on nothing needs their files. Without a baseline, they were given up."""

    type: Literal["gains"] = "gains"
    cycle: str
    claim: int  # The entry that claimed them.
    jobs: list[Digest]  # Those that trained them.
    memory: Memory
    baseline: Baseline | None = None
    fault: str = ""  # Why the control failed, if every trial did too.


class Judged(Record):
    """A verdict, with its promotion and its archive move. A Held candidate gets another later."""

    type: Literal["verdict"] = "verdict"
    candidate: str
    phase: Literal["Held", "Promoted", "Rejected"]
    reason: str
    message: str
    assessment: Assessment
    approved: bool = False
    request: Request | None = None  # The approval, if it stood in the spec.
    asked: Asker | None = None
    is_doubtful: bool = False  # Imported, or descended from a withdrawn model: no elite unless promoted.
    usage: dict[str, Usage] | None = None


class Closed(Record):
    """The end of a candidate without a verdict of the gates."""

    type: Literal["closure"] = "closure"
    candidate: str
    phase: Literal["Failed", "Rejected"]
    reason: str
    message: str
    job: Digest | None = None
    is_replaced: bool = False  # Its Cycle asks for something else now, so it costs no round.
    usage: dict[str, Usage] | None = None


class Beside(Record):
    """The challenge after which the live model was scored again."""

    candidate: str
    job: Digest
    is_unstable: bool = False  # The live model's score has moved once more, and the round gives up on it.


class Rescored(Record):
    """The live model or an elite, scored again. No assessment means that it could not be scored."""

    type: Literal["rescore"] = "rescore"
    candidate: str
    assessment: Assessment | None = None
    message: str = ""
    beside: Beside | None = None
    has_drifted: bool = False  # The yardstick has changed, or may have, so no earlier score counts.
    usage: dict[str, Usage] | None = None


class RolledBack(Record):
    type: Literal["rollback"] = "rollback"
    to: Promotion | None = None  # The restored model, if it is not the previous one.
    between: list[ScoredModel] = []  # Those that were live after it. They are withdrawn with the live one.
    previous: Promotion | None = None  # What was live before the restored model.
    descendants: list[str] = []  # The withdrawn models', among the elites.
    request: Request | None = None  # If it stood in the spec.
    asked: Asker | None = None
    readings: list[Reading] = []  # If the watch made it.


class Released(Record):
    """Ends a pin, or a watch."""

    type: Literal["release"] = "release"
    request: Request | None = None
    asked: Asker | None = None


class Answered(Record):
    """The request in the spec is void: it is refused, or has acted before. None: it has left the spec."""

    type: Literal["void"] = "void"
    request: Request | None = None
    answer: Answer | None = None


class OwnerChanged(Record):
    """The Cycle or Candidate of a round in flight was found missing, or is back."""

    type: Literal["owner"] = "owner"
    candidate: str
    is_missing: bool


class ParentsNamed(Record):
    """What `from` and `parent` name, so that a prune spares those without reading any spec."""

    type: Literal["parents"] = "parents"
    parents: dict[str, str]  # By the resource that names it, such as Cycle/evolve.


class Retired(Record):
    """Recorded before a candidate's files are deleted, so that nothing can come to depend on them."""

    type: Literal["retirement"] = "retirement"
    candidate: str


class SealedRead(Record):
    """Recorded before a report scores a model on the sealed split. No decision reads the score."""

    type: Literal["sealed"] = "sealed"
    model: str
    split: Digest


class TargetSet(Record):
    digest: Digest  # Of all that the spec says of it, which may hold a key.
    is_rollout: bool = False


class ProductionSet(Record):
    type: Literal["production"] = "production"
    targets: dict[str, TargetSet] = {}
    receivers: list[str] = []
    is_watched: bool = False


class Delivery(Record):
    """A target has the live model or, with a `fault`, fails to get it."""

    type: Literal["delivery"] = "delivery"
    target: str
    revision: int
    model: str
    reference: str = ""
    fault: str = ""
    message: str = ""


class Watched(Record):
    """What the watch found, unless it rolled back. One that has not passed waits for a person."""

    type: Literal["watch"] = "watch"
    revision: int
    phase: Literal["Passed", "Inconclusive", "Failed"]
    message: str
    readings: list[Reading]


Event = Annotated[
    PolicySet
    | TrialsClaimed
    | TrialsEnded
    | Proposed
    | Judged
    | Closed
    | Rescored
    | RolledBack
    | Released
    | Answered
    | OwnerChanged
    | ParentsNamed
    | Retired
    | SealedRead
    | ProductionSet
    | Delivery
    | Watched,
    Field(discriminator="type"),
]
Metered = Judged | Closed | Rescored
Requested = Judged | RolledBack | Released
AboutCandidate = Proposed | Judged | Closed | Rescored | Retired
