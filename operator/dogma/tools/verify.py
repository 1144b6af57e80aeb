"""Checks a ledger from its first entry: hashes, snapshots, evidence, checkpoints, and every verdict again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from dogma.ledger import audits, live, plans
from dogma.ledger.chain import Head, Ledger
from dogma.ledger.effects import apply
from dogma.ledger.entries import Entries
from dogma.ledger.events import (
    Assessment,
    Event,
    JobResult,
    Judged,
    PolicySet,
    Released,
    Rescored,
    Retired,
    RolledBack,
    Training,
    TrialsClaimed,
)
from dogma.ledger.snapshot import State
from dogma.ledger.view import LedgerView
from dogma.loop import judge, lifecycle, requests
from dogma.loop.step import Append
from dogma.observing import observe
from dogma.rules import released
from dogma.rules.policy import Policy
from dogma.tools import prune, sealed
from dogma.tools.proof.bundles import Claim
from dogma_protocol import blobs, corpora, jobs, trees
from dogma_protocol.errors import BadOutputError, CorruptError
from dogma_protocol.jobs import Job
from dogma_protocol.records import digest_of


@dataclass
class Findings:
    entries: int = 0
    verdicts: int = 0
    promotions: int = 0
    objects: int = 0
    problems: list[str] = field(default_factory=list)


def verify(
    ledger: Ledger,
    on_entry: Callable[[int, int], None] = lambda done, total: None,
    against: Iterable[Claim] = (),
) -> Findings:
    last = ledger.entries.newest()
    verifier = _Verifier(ledger)
    for claim in against:
        with verifier.noting(""):
            verifier.findings.problems += filter(None, [contradiction(ledger.entries, claim)])
    head: Head | None = Head(0, None, State())
    for number in range(1, last + 1):
        head = verifier.follow(head, number)
        on_entry(number, last)
    verifier.check_kept_files()
    with verifier.noting(""):
        ledger.require_whole()
    if head:
        verifier.check_what_no_verdict_read(LedgerView(ledger, head))
    verifier.findings.entries = last
    return verifier.findings


def contradiction(entries: Entries, claim: Claim) -> str | None:
    """Whether the entry that a statement names as the head is still there. It vouches for all before it."""
    if (newest := entries.newest()) < claim.entry:
        return (
            f"The ledger of {entries.pointer} ends at entry {newest}, but a signed statement shows that it had "
            f"reached {claim.entry}, so it was cut. Restore it from a backup."
        )
    if entries.read(claim.entry)[1] != claim.entry_digest:
        return (
            f"{entries.where(claim.entry)} is not the one that a signed statement names, so it or an earlier one "
            "was rewritten. Restore the ledger from a backup."
        )
    return None


def first_problem(ledger: Ledger, after: int, last: int) -> str | None:
    """Checks the entries between these as `verify` does, but hashes no corpus and no checkpoint."""
    if after >= last:
        return None
    verifier = _Verifier(ledger, hashes_files=False)
    head: Head | None = Head(0, None, State())
    if after:
        entry, digest = ledger.read(after)
        head = Head(after, digest, entry.state)
    for number in range(after + 1, last + 1):
        head = verifier.follow(head, number)
        if verifier.findings.problems:
            return verifier.findings.problems[0]
    return None


class _Verifier:
    def __init__(self, ledger: Ledger, *, hashes_files: bool = True) -> None:
        self.findings = Findings()
        self._ledger, self._store, self._hashes_files = ledger, ledger.store, hashes_files
        self._hashed: set[str] = set()
        self._kept: dict[str, Training] = {}

    @contextmanager
    def noting(self, where: str) -> Iterator[None]:
        try:
            yield
        except (CorruptError, BadOutputError, ValueError) as error:
            self.findings.problems.append(f"{where}{error}")

    def follow(self, before: Head | None, number: int) -> Head | None:
        """Checks one entry against the one before. None stands for an entry that cannot be read."""
        head = None
        with self.noting(""):
            entry, digest = self._ledger.read(number)
            head = Head(number, digest, entry.state)
            if before is not None:
                with self.noting(f"{self._ledger.entries.where(number)}: "):
                    _require(entry.previous == before.digest, "it does not follow the entry before it")
                    state = apply(before.state, entry.event, number)
                    # Equality is quick, and nearly always settles it.
                    follows = state == entry.state or state.identity() == entry.state.identity()
                    _require(follows, "its snapshot does not follow from its event")
                    self.check(LedgerView(self._ledger, before), entry.event)
        return head

    def check(self, view: LedgerView, event: Event) -> None:
        lifecycle.require_allowed(view.state, event)
        if isinstance(event, PolicySet):
            _require(event.rules >= view.state.rules, "it goes back to older rules")
        if isinstance(event, TrialsClaimed):
            is_validation = event.validation == digest_of(view.validation.to_bytes())
            _require(is_validation, "its trials were scored on other data than the validation split")
        if isinstance(event, Released):
            _require(view.state.pinned or bool(view.state.open_watch), "nothing was pinned or watched")
        if isinstance(event, RolledBack):
            step = requests.roll_back(view, event.to.model.candidate if event.to else None)
            due = step.event.identity() if isinstance(step, Append) else None
            done = event.replace(request=None, asked=None, readings=[])
            _require(due == done.identity(), "the rollback acted otherwise")
        if isinstance(event, Retired):
            _require(event.candidate not in prune.in_use(view), f"{event.candidate} was retired while in use")
            self._kept.pop(event.candidate, None)
        if not isinstance(event, Judged | Rescored) or event.assessment is None:
            return
        policy, recorded = view.state.policy, event.assessment
        if policy is None or recorded.policy != policy.digest:
            raise CorruptError("it was judged under another policy than the pointer's")
        if (rules := released.BY_VERSION.get(recorded.rules)) is None:
            raise CorruptError("it was judged under the rules of a newer release. Upgrade dogma.")
        _require(rules.version == view.state.rules, "it was judged under other rules than the pointer's")
        self._check_evidence(view, policy, recorded)
        if isinstance(event, Judged):
            _require(view.state.is_current(view.state.live_model), "the live model's score was stale")
            again = judge.verdict(
                view, recorded.proposal, recorded.evidence, approved=event.approved, rules=rules
            )
            _require(again.candidate == event.candidate, "its evidence is another candidate's")
            _require(
                again.phase == event.phase, f"it says {event.phase}, but its evidence gives {again.phase}"
            )
            derived = again.assessment
            self.findings.verdicts += 1
            self.findings.promotions += event.phase == "Promoted"
        else:
            derived = judge.assess(
                view, recorded.proposal, recorded.evidence, as_challenger=False, rules=rules
            )
        # Wording may differ between releases; findings may not.
        same = all(getattr(derived, name) == getattr(recorded, name) for name in _FINDINGS)
        _require(same, "its gates or its J do not follow from its evidence")

    def _check_evidence(self, view: LedgerView, policy: Policy, assessment: Assessment) -> None:
        proposal, evidence = view.proposal(assessment.proposal), assessment.evidence
        training = self._kept[proposal.candidate] = evidence.training
        self._check_job(training, view.training_job(proposal))
        self._check_job(evidence.challenge, plans.challenge(view.pointer, proposal, training, policy, 0))
        for digest in proposal.all_data:
            self._hash(digest)
        for audit, due in audits.due(view, policy, evidence.audits):
            self._check_job(audit, due)
        for tree in (policy.held_out, *(view.corpus(digest).train for digest in proposal.all_data)):
            self._hash_tree(tree, None)

    def check_kept_files(self) -> None:
        for training in self._kept.values():
            for tree in filter(None, (training.checkpoint, training.state)):
                self._hash_tree(tree, jobs.home_of(training.job))

    def check_what_no_verdict_read(self, view: LedgerView) -> None:
        with self.noting(""):
            if model := view.state.live_model:
                observe.read(view.store, view.pointer, model.checkpoint)
        with self.noting(""):
            newest = next(live.records(view.ledger.entries), None)
            behind = (
                "The newest live record is missing, so consumers serve an older model. `dogma run` writes it."
            )
            _require(
                not view.state.live or (newest is not None and newest.revision >= view.state.revision), behind
            )
            for record in live.stored(view.ledger.entries):
                # One that is past the end has been reported, or was written while this ran.
                due = (
                    next(live.derived(view.ledger.entries, record.entry))
                    if record.entry <= view.head.number
                    else record
                )
                key = live.key_of(view.ledger.entries, record.revision)
                _require(record == due, f"{view.store.uri}/{key} differs from the ledger. Delete it.")
        with self.noting(""):
            if view.state.policy and (tree := sealed.split_of(view)):
                self._hash_tree(tree, None)

    def _hash_tree(self, tree: str, home: str | None) -> None:
        if self._hashes_files and (self._hash(tree) or home):
            if not home and corpora.is_erased(self._store, tree):
                return
            with suppress(CorruptError):  # Already noted.
                for path, file in trees.load(self._store, tree).files.items():
                    self._hash(file.digest, trees.key_of(tree, path, file, home))

    def _check_job(self, outcome: JobResult | Training, expected: Job | None) -> None:
        """The Job behind this evidence was given exactly these files, and committed exactly these outputs."""
        job, manifest = (
            blobs.load(self._store, outcome.job, Job),
            jobs.find_manifest(self._store, outcome.job),
        )
        _require(
            expected is not None and (job.stage, job.inputs) == (expected.stage, expected.inputs),
            "a Job had other inputs",
        )
        where = f"{self._store.uri}/{jobs.folder_of(outcome.job)}manifest.json"
        agrees = manifest and all(
            getattr(manifest, name) == value for name, value in outcome if name != "job"
        )
        _require(bool(agrees), f"{where} is missing, or names other outputs")
        self._hash(outcome.result)

    def _hash(self, digest: str, key: str | None = None) -> bool:
        """False if it had been checked already."""
        key = key or blobs.key_of(digest)
        if key in self._hashed:
            return False
        self._hashed.add(key)
        self.findings.objects += 1
        with self.noting(""):
            for _ in blobs.stream(self._store, digest, key):
                pass
        return True


_FINDINGS = ("failed_gates", "objective", "metrics", "cell", "against", "look")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise CorruptError(problem)
