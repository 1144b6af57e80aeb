"""What `dogma run` shows: a bar for each Job, and each verdict gate by gate."""

from collections.abc import Generator
from contextlib import closing

from rich.console import Group, RenderableType
from rich.progress import Progress, TaskID
from rich.text import Text

from dogma.cli.views import pointers as views
from dogma.cli.views.terminal import notice, print_result, progress_bars, text
from dogma.ledger.events import (
    Beside,
    Closed,
    Event,
    Judged,
    PolicySet,
    Proposed,
    Released,
    Rescored,
    RolledBack,
    TrialsEnded,
)
from dogma.loop.decide import Decision
from dogma.loop.runner import Failure, Running
from dogma.loop.specs import Applied
from dogma.status.candidate import describe_progress
from dogma.status.cycle import cycle_status, warning
from dogma.status.pointer import pointer_status
from dogma.status.production import is_failing
from dogma_protocol.records import short


def follow(decisions: Generator[Decision, None, None]) -> bool:
    """Shows one pointer's run. False if a round failed or something stalled."""
    events, failed, is_new_policy = 0, False, False
    warned: set[str] = set()
    shown: dict[str, TaskID] = {}
    with closing(decisions), progress_bars() as bars:
        for decision in decisions:
            for name, cycle in decision.situation.specs.cycles.items():
                if name not in warned and decision.view.state.policy and isinstance(cycle, Applied):
                    warned.add(name)
                    if found := warning(decision.situation, cycle.spec):
                        notice(f"Warning: {found.message}", "bold yellow")
            if decision.event is None:
                _draw(bars, shown, decision)
                continue
            events += 1
            if isinstance(decision.event, PolicySet | Proposed):
                is_new_policy = isinstance(decision.event, PolicySet) and decision.event.rechallenge
            failed |= (
                isinstance(decision.event, Closed)
                and decision.event.phase == "Failed"
                and not decision.event.is_replaced
            )
            # Bars and results share a screen but not a stream, so the bars step aside.
            for bar in shown.values():
                bars.update(bar, visible=False)
            bars.refresh()
            for part in _describe(decision, decision.event):
                print_result(part)
    return _summarize(decision, events, is_new_policy) and not failed


def _draw(bars: Progress, shown: dict[str, TaskID], decision: Decision) -> None:
    for job in shown.keys() - decision.wanted.keys():
        bars.remove_task(shown.pop(job))
    for job, task in decision.wanted.items():
        if job not in shown:
            title = f"{task.activity} {task.job.request.get('candidate', task.subject)}"
            shown[job] = bars.add_task(title, total=None, note="")
            if bars.disable:
                notice(f"{title}...")
        bars.update(shown[job], visible=True)
        if isinstance(seen := decision.situation.seen[job], Running) and (progress := seen.progress):
            bars.update(
                shown[job],
                completed=progress.done,
                total=progress.total,
                note=describe_progress(progress),
            )


def _describe(decision: Decision, event: Event) -> list[RenderableType]:
    state = decision.view.state
    match event:
        case PolicySet(policy=policy):
            judges = f"{policy.contract_label} on {event.corpus}"
            return [text(f"Policy {short(policy.digest)}: {judges}; {event.approval.lower()} approval.")]
        case TrialsEnded(fault=fault) if fault:
            return [text(f"The trials of {event.cycle} could not be run. {fault}", "yellow")]
        case Proposed(proposal=proposal):
            origin = f" from {proposal.parent.candidate}" if proposal.parent else ""
            return [
                Text.assemble(
                    text(f"\n{proposal.candidate}  ", "bold"), text(f"{proposal.mutation.describe()}{origin}")
                ),
                *([views.trials(event.trials)] if event.trials else []),
            ]
        case Judged(assessment=assessment):
            outcome = (
                ", ".join(assessment.failed_gates) + " not green."
                if assessment.failed_gates
                else event.message
            )
            return [
                views.gates(assessment.gates),
                _outcome(event, f"J {views.objective(assessment.objective)}. {outcome}"),
            ]
        case Closed():
            seen = decision.situation.seen.get(event.job or "")
            said = (seen.private if isinstance(seen, Failure) else None) or event.message
            return [_outcome(event, f"{event.reason}: {said}")]
        case Rescored(assessment=None):
            return [text(f"{event.candidate} could not be scored again. {event.message}", "yellow")]
        case Rescored(has_drifted=False, beside=Beside(is_unstable=False)):
            return [text(f"  {event.candidate} was scored again beside it, and scores as before.", "dim")]
        case Rescored(has_drifted=True, beside=Beside()):
            drift = (
                "no longer scores as it did, so the evaluator has changed. Every model is challenged again."
            )
            return [text(f"  {event.candidate} {drift}", "yellow")]
        case Rescored():
            value = views.objective(event.assessment.objective if event.assessment else None)
            return [text(f"{event.candidate} was scored again: J {value}.")]
        case RolledBack() | Released():
            return [
                text(
                    f"Request to {event.type} carried out: {state.live and state.live.model.candidate} is live."
                )
            ]
    return []


def _outcome(event: Judged | Closed, detail: str) -> Text:
    return Text.assemble("  ", text(f"{event.candidate} "), views.phase(event.phase), text(f"  {detail}"))


def _summarize(decision: Decision, events: int, is_new_policy: bool) -> bool:
    """`is_new_policy` if the policy changed, and no round began under it."""
    name, status = decision.view.ledger.name, pointer_status(decision)
    problems = [
        f"{name}: {c.message}"
        for c in status.conditions
        if c.type in ("Stalled", "RequestRefused") and c.status == "True"
    ]
    problems += [
        f"{name}: {each.name} is not delivered. {each.message}"
        for each in status.deliveries
        if is_failing(each)
    ]
    problems += [
        f"Candidate {n} is stalled ({wait.reason}). {wait.message}"
        for n, wait in decision.candidates.items()
        if wait.stalled and not ((claimed := decision.view.state.round_in_flight(n)) and claimed.cycle)
    ]
    for cycle in decision.situation.specs.cycles:
        shown = cycle_status(decision, cycle)
        if shown.phase == "Stalled":
            problems.append(f"Cycle {cycle} is stalled ({shown.reason}). {shown.message}")
        elif shown.phase == "Complete" and is_new_policy and decision.view.state.cycles.get(cycle):
            kept = "its earlier candidates keep their verdicts, so only a new round can go live under this policy."
            notice(f"Cycle {cycle}: {kept} {shown.message}", "yellow")
        elif shown.phase != "Complete" or not events:
            notice(f"Cycle {cycle}: {'nothing to do. ' * (not events)}{shown.message}")
        for condition in shown.conditions:
            if condition.type in ("Stagnant", "MutationsExhausted") and condition.status == "True":
                notice(f"Cycle {cycle} ({condition.type}): {condition.message}", "yellow")
    print_result(Group("", views.status(name, status)))
    for problem in problems:
        notice(problem, "bold red")
    return not problems
