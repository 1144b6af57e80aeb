"""The read-only view on which decisions are made: one ledger head, and what is written once in the store."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import itemgetter
from threading import Lock
from typing import TypeVar, cast
from weakref import WeakKeyDictionary

from cachetools import LRUCache, cached

from dogma.ledger import plans
from dogma.ledger.chain import DatedEvent, Head, Ledger
from dogma.ledger.events import Assessment, Closed, JobResult, Judged, Promotion, Proposed, Rescored, Retired
from dogma.ledger.snapshot import RoundInFlight, State
from dogma.rules.archive import ScoredModel
from dogma.rules.lineage import Proposal
from dogma_protocol import blobs, corpora, jobs, trees
from dogma_protocol.builds import JointAuditResult
from dogma_protocol.corpora import Corpus, Registration
from dogma_protocol.errors import CorruptError
from dogma_protocol.jobs import Job
from dogma_protocol.messages import AuditResult, ChallengeResult, Report
from dogma_protocol.store import Store
from dogma_protocol.trees import Tree

R = TypeVar("R", bound=Report)

_CACHED_RESULT_BYTES = 4 << 20
_CACHED_JOBS = 1024
# A version never changes, so it is asked for once. `name:latest` is asked for on every head.
_VERSIONS: WeakKeyDictionary[Store, dict[str, dict[str, Registration]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class CandidateHistory:
    """All that the ledger says of one candidate."""

    proposed: Proposed
    events: list[DatedEvent]

    @property
    def proposal(self) -> Proposal:
        return self.proposed.proposal

    @property
    def ending(self) -> Judged | Closed | None:
        endings = [dated.event for dated in self.events if isinstance(dated.event, Judged | Closed)]
        return endings[-1] if endings else None

    @property
    def was_promoted(self) -> bool:
        return self.ending is not None and self.ending.phase == "Promoted"

    @property
    def verdict_entry(self) -> int:
        return max((dated.number for dated in self.events if isinstance(dated.event, Judged)), default=0)

    @property
    def is_retired(self) -> bool:
        return any(isinstance(dated.event, Retired) for dated in self.events)

    @property
    def assessment(self) -> Assessment | None:
        """The latest, under whichever policy."""
        events = (dated.event for dated in reversed(self.events))
        return next((e.assessment for e in events if isinstance(e, Judged | Rescored) and e.assessment), None)


class LedgerView:
    def __init__(self, ledger: Ledger, head: Head | None = None) -> None:
        self.ledger, self.head, self.store = ledger, head or ledger.head(), ledger.store
        self._registrations: dict[str, Registration | None] = {}
        self._candidates: dict[str, CandidateHistory | None] = {}

    @property
    def state(self) -> State:
        return self.head.state

    @property
    def pointer(self) -> str:
        return self.ledger.entries.pointer

    def in_flight(self, cycle: str | None) -> list[RoundInFlight]:
        return self._by_cycle.get(cycle, [])

    @cached_property
    def _by_cycle(self) -> dict[str | None, list[RoundInFlight]]:
        by_cycle: dict[str | None, list[RoundInFlight]] = {}
        for claimed in self.state.in_flight:
            by_cycle.setdefault(claimed.cycle, []).append(claimed)
        return by_cycle

    def registration(self, reference: str) -> Registration | None:
        if reference not in self._registrations:
            known = _VERSIONS.setdefault(self.store, {}).setdefault(self.ledger.namespace, {})
            found = known.get(reference) or corpora.find(self.store, reference, self.ledger.namespace)
            self._registrations[reference] = found
            if found:
                known[found.reference] = found
        return self._registrations[reference]

    def versions(self, corpus: str) -> Iterator[Registration]:
        """Newest first, with those that were deleted."""
        return corpora.claims(self.store, corpus, self.ledger.namespace)

    def corpus(self, digest: str) -> Corpus:
        return corpora.load(self.store, digest)

    def audits(self, audits: Mapping[str, JobResult]) -> dict[str, AuditResult]:
        """By corpus, for those that their Job did audit."""
        results = {
            digest: self.result(digest, JointAuditResult) for digest in {a.result for a in audits.values()}
        }
        found = {
            digest: results[audit.result].of(self.corpus(digest).train) for digest, audit in audits.items()
        }
        return {digest: result for digest, result in found.items() if result}

    @property
    def validation(self) -> Tree:
        """That split of today's held-out data, as a tree of its own."""
        return _validation(self.store, self.state.policy.held_out) if self.state.policy else Tree(files={})

    def result(self, digest: str, kind: type[R]) -> R:
        return cast(R, _result(self.store, digest, kind)[0])

    def proposal(self, entry: int) -> Proposal:
        event = self.ledger.event(entry).event
        if not isinstance(event, Proposed):
            raise CorruptError(
                f"{self.ledger.entries.where(entry)} should be a proposal. Run `dogma verify`."
            )
        return event.proposal

    def judgement(self, model: ScoredModel) -> Judged | Rescored:
        event = self.ledger.event(model.entry).event
        if not isinstance(event, Judged | Rescored):
            raise CorruptError(
                f"{self.ledger.entries.where(model.entry)} should be a verdict. Run `dogma verify`."
            )
        return event

    def last_assessment(self, model: ScoredModel) -> Assessment:
        """Its latest, which is an older one if the latest challenge could not score it."""
        past = None if self.judgement(model).assessment else self.candidate(model.candidate)
        if assessment := past.assessment if past else self.judgement(model).assessment:
            return assessment
        raise CorruptError(f"The ledger has no verdict on {model.candidate}. Run `dogma verify`.")

    def uri_of(self, model: ScoredModel) -> str:
        """Of the folder with its checkpoint's files."""
        return f"{self.store.uri}/{trees.folder_of(model.checkpoint, jobs.home_of(model.job))}"

    def training_job(self, proposal: Proposal) -> Job:
        return _training_job(self, proposal)[1]

    def predecessor(self, promotion: Promotion) -> Promotion | None:
        return self.ledger.read(promotion.since)[0].state.previous

    def candidate(self, name: str) -> CandidateHistory | None:
        if name not in self._candidates:
            # A round in flight is told by its proposal alone.
            claimed = self.state.round_in_flight(name)
            events = (
                [self.ledger.event(claimed.entry)] if claimed else self.ledger.about(name, self.head.number)
            )
            self._candidates[name] = history_of(events)
        return self._candidates[name]


def history_of(events: list[DatedEvent]) -> CandidateHistory | None:
    return (
        CandidateHistory(events[0].event, events)
        if events and isinstance(events[0].event, Proposed)
        else None
    )


@cached(LRUCache(_CACHED_JOBS), key=lambda view, proposal: (view.pointer, id(proposal)), lock=Lock())
def _training_job(view: LedgerView, proposal: Proposal) -> tuple[Proposal, Job]:
    """Every decision asks for that of each round in flight. Holding the proposal keeps its `id` its own."""
    return proposal, plans.train(
        view.pointer, proposal, view.corpus(proposal.data) if proposal.data else None
    )


@lru_cache(16)
def _validation(store: Store, held_out: str) -> Tree:
    parted = ((*path.partition("/"), file) for path, file in trees.load(store, held_out).files.items())
    return Tree(files={path: file for split, _, path, file in parted if split == "validation" and path})


@cached(LRUCache(_CACHED_RESULT_BYTES, getsizeof=itemgetter(1)), lock=Lock())
def _result(store: Store, digest: str, kind: type[Report]) -> tuple[Report, int]:
    """With the size of its text: a cache that counted results would let large ones fill the memory."""
    data = blobs.get(store, digest)
    result = jobs.parse_report(data, kind, "result.json")
    if isinstance(result, ChallengeResult):
        # No gate reads a model's output.
        result = result.replace(probes=[probe.replace(output=None, reason=None) for probe in result.probes])
    return result, len(data)
