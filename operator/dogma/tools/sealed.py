"""Scores a model on the sealed split, for a report. The ledger counts each look, and no decision reads it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dogma.api.workload import Workload
from dogma.ledger import plans
from dogma.ledger.chain import DatedEvent, Ledger
from dogma.ledger.events import Assessment, Judged, PolicySet, SealedRead
from dogma.ledger.view import LedgerView
from dogma.loop.reconcile import Clock, utc_now
from dogma.loop.runner import Task
from dogma.rules.policy import Program
from dogma_protocol import blobs, sketches
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.jobs import Manifest
from dogma_protocol.messages import AuditResult

_MOSTLY = 0.5
_HELD_OUT_FOLDERS = ("heldout/validation", "heldout/test")


@dataclass(frozen=True)
class Exposure:
    """How much today's held-out data has been leant on."""

    decisions: int  # Candidates that were judged on its test split, or on most of it.
    sealed_reads: int


@dataclass(frozen=True)
class Look:
    task: Task
    tested: Assessment | None  # The same model on today's test split, if it has been scored there.


def exposure(view: LedgerView, events: Iterable[DatedEvent]) -> Exposure:
    """`events` are all of the ledger's."""
    policy = view.state.policy
    if policy is None:
        return Exposure(0, 0)
    sealed, judged, reads = split_of(view), set(), 0
    todays, is_todays = sketches.of_test_split(view.store, policy.held_out), False
    for event in (dated.event for dated in events):
        if isinstance(event, PolicySet):
            then = sketches.of_test_split(view.store, event.policy.held_out)
            is_todays = sketches.share_seen(todays, then) >= _MOSTLY
        if isinstance(event, Judged) and is_todays:
            judged.add(event.candidate)
        reads += isinstance(event, SealedRead) and event.split == sealed
    return Exposure(len(judged), reads)


def open_split(
    ledger: Ledger,
    evaluator: Workload,
    program: Program,
    run: Callable[[Task], Manifest],
    clock: Clock = utc_now,
) -> Look:
    """Records the look, and returns the challenge of the live model that takes it.

    `evaluator` and its `program` come from the user. What the ledger says was run is only compared with them,
    since whoever can write to a store must not thereby run code on its readers' machines.
    """
    while True:
        view = LedgerView(ledger)
        live, policy = view.state.live, view.state.policy
        if live is None or policy is None:
            raise DogmaError(f"{ledger.name} has no live model to score. `dogma candidates` shows why.")
        if (sealed := split_of(view)) is None:
            raise BadInputError(
                f"{view.state.corpus} has no sealed split. "
                "Build a version with a `split: sealed` source, and make it the pointer's heldOut."
            )
        if difference := _difference(policy.evaluator, program):
            raise BadInputError(
                f"This evaluator's {difference} from what judges for {ledger.name}, so the two scores could not be "
                "compared. Pass the YAML that is in force, or apply this one first."
            )
        # The sealed split holds sequences and text alone, so the built-in evaluator is asked for no more.
        contract = RECURSIVE_V2.replace(probes=[]) if evaluator.is_built_in else policy.contract
        assessment = view.last_assessment(live.model)
        proposal, as_held_out = view.proposal(assessment.proposal), dict.fromkeys(_HELD_OUT_FOLDERS, sealed)
        for corpus in map(view.corpus, proposal.all_data):
            # The loop's audits never read the sealed split, and a build cleans its data only of its own.
            if corpus.sealed != sealed and (audit := plans.audit(corpus, policy)):
                audit = audit.replace(inputs={"data": corpus.train} | as_held_out)
                blobs.put(ledger.store, audit.to_bytes())
                found = view.result(run(Task(audit, Workload(), proposal.candidate)).result, AuditResult)
                _require_unseen(proposal.candidate, found)
        job = plans.challenge(
            view.pointer,
            proposal,
            assessment.evidence.training,
            policy.replace(contract=contract, evaluator=program),
            0,
        )
        job = job.replace(inputs={"checkpoint": live.model.checkpoint} | as_held_out)
        blobs.put(ledger.store, job.to_bytes())
        if ledger.append(view.head, SealedRead(model=live.model.candidate, split=sealed), clock()):
            tested = assessment if assessment.policy == policy.digest else None
            return Look(Task(job, evaluator, live.model.candidate), tested)


def _require_unseen(candidate: str, audit: AuditResult) -> None:
    if audit.count:
        example = "".join(f", such as {overlap.train_id}" for overlap in audit.overlaps[:1])
        raise DogmaError(
            f"{candidate} or an ancestor was trained on data that overlaps the sealed split{example}, so its score "
            "there would flatter it. Seal other data, or train afresh on a corpus that has this one in `exclude`."
        )


def _difference(judge: Program, offered: Program) -> str | None:
    if judge.command != offered.command:
        return "command differs"
    if judge.concealed().env != offered.concealed().env:
        return "env differs"
    # Only a laptop's scripts can be compared here: an image's files are not on this machine.
    if judge.command and not judge.image and judge.files != offered.files:
        return "scripts differ"
    return None


def split_of(view: LedgerView) -> str | None:
    registration = view.registration(view.state.corpus)
    return view.corpus(registration.digest).sealed if registration else None
