"""The bounded snapshot that each entry carries, so that no decision replays history."""

from datetime import datetime

from pydantic import Field

from dogma.api.pointer import Answer, Approval, Request
from dogma.api.rounds import Round
from dogma.ledger.events import Event, Promotion
from dogma.ledger.production import Production, WatchState
from dogma.ledger.totals import Totals
from dogma.rules.archive import ScoredModel
from dogma.rules.diagnosis import Diagnosis
from dogma.rules.policy import Policy
from dogma_protocol.records import Digest, Record, Stored


class RoundInFlight(Record):
    """A round that is claimed and has no verdict yet."""

    candidate: str
    cycle: str | None = None
    round: int
    entry: int
    mutation: str
    version: str = ""
    is_control: bool = False
    specs: Digest | None = None
    confirmed: list[Digest] = []  # Its challenges after which the live model was scored again.
    is_unstable: bool = False  # The last time, it still did not score as before.
    owner_missing_since: int = 0  # The entry that found its Cycle or Candidate missing.


class HeldCandidate(Record):
    """A green candidate that waits."""

    model: ScoredModel
    round: RoundInFlight = Field(alias="flight")
    circumstances: str  # When they change, it is judged again.


class CycleCounts(Record):
    """One Cycle's count. It outlives the Cycle, so that round numbers do."""

    round: int = 0
    tick: datetime | None = None
    rounds_this_tick: int = 0
    specs: Digest | None = None
    failures_in_a_row: int = 0
    last_failure: str = ""
    rejections_in_a_row: int = 0
    promoted: int = 0
    rejected: int = 0
    failed: int = 0
    replaced: int = 0
    tried: list[str] = []
    exhausted: bool = False
    changes: Digest | None = None  # The declared changes that its last round carried.
    control_owed_to: int = 0  # The entry of a proposal whose sibling is not claimed yet.
    diagnosis: Diagnosis = {}
    search: int = 0  # The entry that holds its search's memory.
    trials_in_flight: int = 0  # The entry that claimed them.
    trial_parent: str | None = None  # Kept from one wave of trials to the next.


class Looks(Record):
    held_out: Digest
    count: int


class State(Record):
    rules: int = 1  # No verdict may use older ones.
    revision: int = 0
    last_move: int = 0  # The entry that made this revision.
    policy: Policy | None = None
    epoch: int = 0  # The entry since which challenges count.
    drifted: int = 0  # The entry since which scores count, if the yardstick changed within a policy.
    is_open: bool = False
    looks: list[Looks] = []  # At the latest test splits. The last is today's.
    corpus: str = ""
    approval: Approval = "Automatic"
    live: Promotion | None = None
    previous: Promotion | None = None
    expects_incumbent: bool = False  # An import was begun, so a model serves even if none is live here.
    pinned: bool = False
    void_request: Request | None = None  # The request in the spec, once it has its answer.
    answer: Answer | None = None
    withdrawn: list[Digest] = []
    held: list[HeldCandidate] = []
    archive: list[ScoredModel] = []
    in_flight: list[RoundInFlight] = []
    cycles: dict[str, CycleCounts] = {}
    named_parents: dict[str, str] = {}
    recent: list[Round] = []
    totals: Totals = Totals()
    production: Production | None = None  # None until the spec first delivers, watches or notifies.

    def counts(self, cycle: str) -> CycleCounts:
        return self.cycles.get(cycle) or CycleCounts()

    def round_in_flight(self, candidate: str) -> RoundInFlight | None:
        return next((each for each in self.in_flight if each.candidate == candidate), None)

    @property
    def live_model(self) -> ScoredModel | None:
        return self.live.model if self.live else None

    @property
    def open_watch(self) -> WatchState | None:
        return self.production.open_watch if self.production else None

    @property
    def models(self) -> list[ScoredModel]:
        """Every model that a decision may come back to."""
        others = (self.live, self.previous, *self.held)
        return [*(each.model for each in others if each), *self.archive]

    def is_current(self, model: ScoredModel | None) -> bool:
        """Whether its score may be compared with one that is taken today."""
        if model is None or self.policy is None:
            return model is None
        return (
            model.policy == self.policy.digest and model.rules >= self.rules and model.entry >= self.drifted
        )

    @property
    def circumstances(self) -> str:
        """All that a verdict on given evidence depends on. The epoch stands for the policy."""
        live, watched = self.live.model.entry if self.live else 0, " watched" * bool(self.open_watch)
        return f"{self.epoch} {self.approval} {self.revision} {live}{watched}"

    def hold(self, candidate: str | None) -> HeldCandidate | None:
        return next((hold for hold in self.held if hold.model.candidate == candidate), None)


class Entry(Stored):
    number: int
    previous: Digest | None = None
    time: datetime
    event: Event
    state: State
