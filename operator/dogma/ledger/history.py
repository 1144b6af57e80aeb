"""Reads a ledger's past: every candidate, and who was live when."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, takewhile

from dogma.api.pointer import Move
from dogma.api.watch import summary_of
from dogma.ledger.chain import DatedEvent, Ledger
from dogma.ledger.events import AboutCandidate, Closed, Judged, PolicySet, Requested, Rescored, RolledBack
from dogma.ledger.view import CandidateHistory, LedgerView, history_of
from dogma_protocol import jobs


def candidates(view: LedgerView, events: Iterable[DatedEvent] | None = None) -> list[CandidateHistory]:
    """Oldest first. `events` are all of the ledger's, for a caller that has read them already."""
    about: dict[str, list[DatedEvent]] = defaultdict(list)
    for dated in view.ledger.events(view.head.number) if events is None else events:
        if isinstance(dated.event, AboutCandidate):
            about[dated.event.candidate].append(dated)
    return list(filter(None, map(history_of, about.values())))


def logs_of(view: LedgerView, past: CandidateHistory) -> Iterator[tuple[str, str]]:
    """The kept logs of a candidate's Jobs, each with a title."""
    proposal = past.proposal
    titles = {view.training_job(proposal).id: "trainer"}
    for event in (dated.event for dated in past.events):
        if isinstance(event, Judged | Rescored) and event.assessment:
            titles[event.assessment.evidence.training.job] = "trainer"
            titles[event.assessment.evidence.challenge.job] = "evaluator"
        elif isinstance(event, Closed) and event.job:
            titles.setdefault(event.job, "evaluator")
    for job, title in titles.items():
        yield from ((f"{title}, {attempt}", log) for attempt, log in jobs.logs(view.store, job))


def moves(view: LedgerView, most: int | None = None) -> list[Move]:
    """The newest, oldest first."""
    return list(islice(moves_backwards(view), most))[::-1]


def moves_backwards(view: LedgerView) -> Iterator[Move]:
    """Each revision points to the one before, so rounds that moved nothing are not read."""
    number = view.state.last_move
    while number:
        move, number = _move(view.ledger, number)
        yield move


def move_at(ledger: Ledger, entry: int) -> Move:
    return _move(ledger, entry)[0]


def arrival(view: LedgerView) -> int:
    """The entry that made the live model live: its promotion, or the rollback to it."""
    number = view.state.last_move
    while (found := _move(view.ledger, number))[0].action in ("release", "policy"):
        number = found[1]
    return number


def served(view: LedgerView) -> Iterator[str]:
    """The candidates that some target may still serve."""
    targets = view.state.production.targets.values() if view.state.production else ()
    if (oldest := min((target.oldest for target in targets), default=None)) is not None:
        since = takewhile(lambda move: move.revision >= oldest, moves_backwards(view))
        yield from filter(None, (move.candidate for move in since))


@lru_cache(8192)
def _move(ledger: Ledger, number: int) -> tuple[Move, int]:
    entry, before = ledger.read(number)[0], ledger.read(number - 1)[0].state
    event, live = entry.event, entry.state.live
    if isinstance(event, Judged):
        action = "approve" if event.approved else "promote"
        why = f"All gates are green: {event.assessment.gate('objective').message}."
        action, why = ("import", event.message) if event.reason == "Imported" else (action, why)
    elif isinstance(event, RolledBack):
        names = [model.candidate for model in (before.live_model, *event.between) if model]
        cause = f"by its watch: {summary_of(event.readings)}" if event.readings else "on request."
        action, why = "rollback", f"{', '.join(names)} {'were' if event.between else 'was'} withdrawn {cause}"
    elif isinstance(event, PolicySet):
        action, why = "policy", "The policy changed, which voids approvals that had not acted."
    else:
        action, why = "release", f"The {'pin' if before.pinned else 'watch'} was released on request."
    asked = event.asked if isinstance(event, Requested) else None
    move = Move(
        revision=entry.state.revision,
        action=action,
        candidate=live.model.candidate if live else None,
        checkpoint=live.model.checkpoint if live else None,
        time=f"{entry.time:%FT%TZ}",
        why=f"{why} Reason given: {asked.reason}" if asked and asked.reason else why,
        by=(asked.by or None) if asked else None,
        vouched=asked.is_vouched if asked and asked.by else None,
    )
    return move, before.last_move
