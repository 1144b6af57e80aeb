"""Deletes old checkpoints, trials and abandoned attempts. A checkpoint is retired in the ledger before it goes."""

from dataclasses import dataclass

from dogma.api.pointer import Retention
from dogma.ledger import history, usage
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Closed, Judged, Proposed, Retired, TrialsEnded
from dogma.ledger.view import LedgerView
from dogma.loop.reconcile import Clock, record, utc_now
from dogma_protocol import jobs, transfer, trees
from dogma_protocol.records import short


@dataclass(frozen=True)
class Pruned:
    candidate: str
    what: str
    size: int


@dataclass
class _Stored:
    """A candidate that may still have files."""

    job: str
    finished: bool = False
    was_live: bool = False
    retired: bool = False
    swept: bool = False
    billed: bool = False


def in_use(view: LedgerView) -> set[str]:
    state = view.state
    flying = [view.proposal(claimed.entry) for claimed in state.in_flight]
    parents = [proposal.parent for proposal in flying if proposal.parent]
    needed = {each.candidate for group in (state.models, flying, parents) for each in group}
    tried = (counts.trial_parent for counts in state.cycles.values())
    return needed.union(state.named_parents.values(), filter(None, tried), history.served(view))


class Pruner:
    """Reads each entry once, so that a long-lived one does not pay for history again."""

    def __init__(self, ledger: Ledger, clock: Clock = utc_now) -> None:
        self._ledger, self._store, self._clock = ledger, ledger.store, clock
        self._read, self._is_safe = 0, False
        self._stored: dict[str, _Stored] = {}

    def prune(self, retention: Retention, *, dry_run: bool = False) -> list[Pruned]:
        protected = in_use(self._catch_up())
        spare = [
            name
            for name, stored in self._stored.items()
            if stored.finished
            and not (stored.retired or (stored.was_live and retention.keep_ever_live))
            and name not in protected
            and jobs.find_manifest(self._store, stored.job)
        ]
        doomed, removals = spare[: max(len(spare) - retention.keep, 0)], []
        # What needs no entry goes first: on a full disk, that may be what makes room for one.
        for name, stored in list(self._stored.items()):
            if stored.retired or (stored.finished and not stored.swept and not (dry_run and name in doomed)):
                removals += self._delete(name, dry_run, keep_outputs=not stored.retired)
            if stored.finished and not (stored.billed or dry_run or name in protected):
                # Its receipts are in its entries by now. One that is in use may be challenged, and billed, again.
                for key in list(self._store.list(usage.receipts_of(self._ledger, name))):
                    self._store.delete(key)
                stored.billed = True
        if doomed and not (dry_run or self._is_safe):
            self._store.require_create_only()
            self._is_safe = True
        for name in doomed:
            if dry_run or self._retire(name):
                removals += self._delete(name, dry_run, keep_outputs=False)
        return removals

    def _catch_up(self) -> LedgerView:
        view = LedgerView(self._ledger)
        for dated in self._ledger.events(view.head.number, first=self._read + 1):
            event = dated.event
            if isinstance(event, Proposed):
                self._stored[event.candidate] = _Stored(view.training_job(event.proposal).id)
            elif isinstance(event, TrialsEnded):
                for job in event.jobs:
                    name = f"{event.cycle}'s trial {short(job)}"
                    self._stored[name] = _Stored(job, finished=True, retired=True, billed=True)
            elif isinstance(event, Judged | Closed):
                stored = self._stored[event.candidate]
                stored.finished = True
                stored.was_live |= event.phase == "Promoted"
                if isinstance(event, Judged):
                    stored.job = event.assessment.evidence.training.job
            elif isinstance(event, Retired) and event.candidate in self._stored:
                self._stored[event.candidate].retired = True
            self._read = dated.number
        return view

    def _retire(self, name: str) -> bool:
        """False if it has come into use meanwhile."""
        retired = Retired(candidate=name)
        return record(self._ledger, lambda view: None if name in in_use(view) else retired, self._clock)

    def _delete(self, name: str, dry_run: bool, *, keep_outputs: bool) -> list[Pruned]:
        stored = self._stored[name]
        store, home, snapshots = self._store, jobs.home_of(stored.job), jobs.snapshots_of(stored.job)
        manifest = jobs.find_manifest(store, stored.job)
        outputs = {manifest.checkpoint: "checkpoint", manifest.state: "optimizer state"} if manifest else {}
        unwanted = sorted(
            tree for tree in trees.within(store, home) if not (keep_outputs and tree in outputs)
        )
        found = [(tree, outputs.get(tree, "abandoned attempt")) for tree in unwanted]
        found += [(tree, "snapshot") for tree in sorted(trees.within(store, snapshots))]
        removals = [
            Pruned(name, what, sum(f.size for f in trees.load(store, tree).files.values()))
            for tree, what in found
        ]
        if found and not dry_run:
            transfer.discard_snapshots(store, stored.job)
            for tree in unwanted:
                trees.delete(store, tree, home)
        stored.swept = not dry_run
        if not (dry_run or keep_outputs):
            del self._stored[name]
        return removals
