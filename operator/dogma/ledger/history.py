"""Reads a ledger's past: every candidate, and who was live when."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from dogma.api.pointer import Move
from dogma.ledger.chain import DatedEvent, Ledger
from dogma.ledger.events import AboutCandidate, Closed, Judged, PolicySet, Rescored, RolledBack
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
        action, why = (
            "rollback",
            f"{', '.join(names)} {'were' if event.between else 'was'} withdrawn on request.",
        )
    elif isinstance(event, PolicySet):
        action, why = "policy", "The policy changed, which voids approvals that had not acted."
    else:
        action, why = "release", "The pin was released on request."
    move = Move(
        revision=entry.state.revision,
        action=action,
        candidate=live.model.candidate if live else None,
        checkpoint=live.model.checkpoint if live else None,
        time=f"{entry.time:%FT%TZ}",
        why=why,
    )
    return move, before.last_move
