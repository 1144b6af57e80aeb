"""What a pointer's rounds have cost, by Cycle and by what became of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dogma.ledger import history, totals, usage
from dogma.ledger.chain import DatedEvent
from dogma.ledger.events import TrialsClaimed, Usage
from dogma.ledger.view import LedgerView
from dogma.status.candidate import candidate_status
from dogma.tools.reader import as_read
from dogma_protocol.records import Json

IN_FLIGHT = "InFlight"
_HOUR = 3600


@dataclass(frozen=True)
class Cost:
    """Of one round, with its trials and every later scoring of its model."""

    pointer: str
    cycle: str | None  # None for an import, or a Candidate that was applied by hand.
    outcome: str
    used: dict[str, Usage]  # By stage/outcome of each Job.


def costs(view: LedgerView, events: Sequence[DatedEvent] | None = None) -> Iterator[Cost]:
    """`events` are all of the ledger's, for a caller that has read them already."""
    events, decision = events or list(view.ledger.events(view.head.number)), as_read(view)
    drafts = {d.event.draft.candidate: d.event.draft for d in events if isinstance(d.event, TrialsClaimed)}
    for past in history.candidates(view, events):
        name = past.proposal.candidate
        drafts.pop(name, None)
        if past.ending:
            outcome, used = str(candidate_status(decision, past).phase), totals.summed(usage.bills(past))
        else:
            outcome, used = IN_FLIGHT, usage.unbilled(view, name)
        yield Cost(view.ledger.name, past.proposal.cycle, outcome, used)
    for name, draft in drafts.items():  # Rounds of which only trials have run.
        is_running = view.state.counts(draft.cycle or "").trials_in_flight
        yield Cost(
            view.ledger.name, draft.cycle, IN_FLIGHT if is_running else "Failed", usage.unbilled(view, name)
        )


def report(rounds: Iterable[Cost]) -> Json:
    rounds = list(rounds)
    return {
        "byCycle": _grouped(rounds, "pointer", "cycle"),
        "byOutcome": _grouped(rounds, "outcome"),
        "byCycleAndOutcome": _grouped(rounds, "pointer", "cycle", "outcome"),
        "total": _amounts(rounds),
    }


def _grouped(rounds: list[Cost], *keys: str) -> list[Json]:
    groups: dict[tuple[str | None, ...], list[Cost]] = defaultdict(list)
    for each in rounds:
        groups[tuple(getattr(each, key) for key in keys)].append(each)
    ordered = sorted(groups, key=lambda values: [value or "" for value in values])
    return [dict(zip(keys, values, strict=True)) | _amounts(groups[values]) for values in ordered]


def _amounts(rounds: list[Cost]) -> Json:
    """What is `interrupted` is part of the other figures too."""
    whole, interrupted = Counter[str](), Counter[str]()
    for kind, used in totals.summed(each.used for each in rounds).items():
        whole.update(dict(used))
        interrupted.update(dict(used) if kind.endswith("/interrupted") else {})
    return {"rounds": len(rounds), **_in_hours(whole), "interrupted": _in_hours(interrupted)}


def _in_hours(used: Counter[str]) -> Json:
    return {
        "jobs": used["attempts"],
        "hours": used["seconds"] / _HOUR,
        "cpuHours": used["cpu_seconds"] / _HOUR,
        "gpuHours": used["gpu_seconds"] / _HOUR,
    }
