"""Watches a promoted model in production, and rolls it back if it goes wrong."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from dogma.api.pointer import Request
from dogma.api.watch import Query, Reading, Watch, summary_of
from dogma.api.workload import seconds_of
from dogma.followers.prometheus import blank
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Event, Watched
from dogma.ledger.view import LedgerView
from dogma.loop import requests
from dogma.loop.reconcile import Clock, record, utc_now
from dogma.loop.step import Append, Situation, Wait
from dogma.rules.archive import ScoredModel
from dogma_protocol.errors import DogmaError

Read = Callable[[Watch, Query, ScoredModel, range], list[Reading]]

_READINGS_A_CALL = 500


@dataclass
class _Tally:
    """One query's readings so far. Losing it loses nothing, since Prometheus keeps the past."""

    query: Query
    due: int  # The time of its next reading, in milliseconds.
    numbers: int = 0  # Those taken since the last target had the model.
    last: Reading | None = None
    failed: list[Reading] = field(default_factory=list)
    blank: list[Reading] = field(default_factory=list)
    unanswered: list[Reading] = field(default_factory=list)  # In a row. Their times are asked for again.
    not_before: int = 0


class WatchFollower:
    def __init__(self, ledger: Ledger, read: Read, clock: Clock = utc_now) -> None:
        """`ledger` is one of its own, since it is just another writer."""
        self._ledger, self._read, self._clock = ledger, read, clock
        self._basis: object = None
        self._tallies: list[_Tally] = []

    def watch(self, view: LedgerView, watch: Watch) -> float | None:
        """Returns the seconds until its next reading, or None if it has recorded a finding or has nothing to do."""
        production, opened, model = view.state.production, view.state.open_watch, view.state.live_model
        if not (production and opened and opened.begun and model) or opened.phase == "Failed":
            return None
        interval, delay = (1000 * seconds_of(each) for each in (watch.interval, watch.delay))
        settled = max(
            [opened.begun, production.since, *(target.entry for target in production.targets.values())]
        )
        start, counts_from = (
            _milliseconds(view.ledger.event(n).time) + delay for n in (opened.begun, settled)
        )
        if (basis := (opened.begun, settled, production.pending, watch, opened.phase)) != self._basis:
            self._basis, self._tallies = basis, [_Tally(query, start + interval) for query in watch.queries]
        now, is_asking = _milliseconds(self._clock()), opened.phase == "Inconclusive"

        def catch_up(tally: _Tally) -> None:
            times = range(tally.due, now + 1, interval)[:_READINGS_A_CALL]
            if not times or now < tally.not_before:
                return
            try:
                readings = self._read(watch, tally.query, model, times)
            except DogmaError as error:
                tally.unanswered = [*tally.unanswered, blank(tally.query, now, str(error))][-watch.failures :]
                tally.not_before = now + interval
                return
            tally.due, tally.unanswered = times[-1] + interval, []
            for time, reading in zip(times, readings, strict=True):
                # Once a person has been asked nothing counts towards a pass, so it reads on until they answer.
                _count(
                    tally, reading, watch, is_due=time > counts_from and not (production.pending or is_asking)
                )

        unfinished = [tally for tally in self._tallies if tally.numbers < watch.readings]
        with ThreadPoolExecutor(len(self._tallies)) as pool:
            for count, done in enumerate(as_completed(pool.submit(catch_up, each) for each in unfinished), 1):
                done.result()
                finding = self._finding(watch, production.revision, is_asking=is_asking)
                # A rollback does not wait for a query that is slow.
                if finding and (finding.phase == "Failed" or count == len(unfinished)):
                    self._basis = None  # Should this fail, the readings are taken again.
                    record(self._ledger, partial(_conclusion, finding, self._clock()), self._clock)
                    return None
        due = [max(each.due, each.not_before) for each in unfinished]
        return max(min(due) - _milliseconds(self._clock()), 0) / 1000 if due else None

    def _finding(self, watch: Watch, revision: int, *, is_asking: bool) -> Watched | None:
        def found(phase: str, readings: list[Reading], message: str) -> Watched:
            return Watched.model_validate(
                {"revision": revision, "phase": phase, "readings": readings, "message": message}
            )

        for tally in self._tallies:
            if len(tally.failed) == watch.failures:
                return found("Failed", tally.failed, summary_of(tally.failed))
        if is_asking:
            return None
        for tally in self._tallies:
            if len(missing := [*tally.blank, *tally.unanswered][: watch.failures]) == watch.failures:
                phase = "Failed" if watch.on_no_data == "Rollback" else "Inconclusive"
                return found(phase, missing, summary_of(missing))
        if all(tally.numbers == watch.readings for tally in self._tallies):
            readings = [each for tally in self._tallies for each in (*tally.failed, tally.last) if each]
            return found("Passed", readings, f"It stayed within its limits for {watch.duration}.")
        return None


def _count(tally: _Tally, reading: Reading, watch: Watch, *, is_due: bool) -> None:
    if tally.numbers == watch.readings:
        return
    tally.numbers += is_due and reading.outcome != "NoData"
    if reading.outcome == "Passed":
        tally.last = reading
    elif len(kept := tally.failed if reading.outcome == "Failed" else tally.blank) < watch.failures:
        kept.append(reading)


def _conclusion(finding: Watched, now: datetime, view: LedgerView) -> Event | None:
    production, opened, name = view.state.production, view.state.open_watch, view.ledger.name
    if not (production and opened) or production.revision != finding.revision:
        return None
    if opened.phase in ("Failed", finding.phase) or (opened.phase, finding.phase) == (
        "Inconclusive",
        "Passed",
    ):
        return None
    accept = f"`kubectl dogma release {name}` accepts it"
    if finding.phase == "Inconclusive":
        return finding.replace(
            message=f"{finding.message} {accept}, and `kubectl dogma rollback {name}` withdraws it."
        )
    if finding.phase == "Failed":
        step = requests.act(Situation(view, now), Request(action="rollback", revision=view.state.revision))
        if isinstance(step, Append):
            return step.event.replace(readings=finding.readings)
        refusal = step.message if isinstance(step, Wait) else ""
        return finding.replace(message=f"{finding.message} It stays live. {refusal} {accept}.")
    return finding


def _milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)
