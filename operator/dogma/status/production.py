"""What a LivePointer's status says of its targets and its watch."""

from collections.abc import Iterator

from dogma.api.common import Condition
from dogma.api.delivery import TargetStatus
from dogma.api.watch import OPEN_PHASES, WatchStatus, summary_of
from dogma.ledger.events import RolledBack, Watched
from dogma.ledger.snapshot import State
from dogma.ledger.view import LedgerView
from dogma.status.conditions import condition

_IN_ORDER = ("Delivered", "Delivering", "NoLiveModel")
_WATCH_MESSAGES = {
    "Waiting": "It is watched once it is delivered. Promotions wait.",
    "Watching": "It is being watched. Promotions wait.",
    "Released": "The watch was ended on request.",
    "RolledBack": "It was rolled back on request.",
}


def deliveries(state: State) -> list[TargetStatus]:
    found = []
    for name, target in sorted(state.production.targets.items()) if state.production else ():
        status = TargetStatus(name=name, reason="Delivering" if state.live else "NoLiveModel")
        if last := target.delivered:
            status = status.replace(revision=last.revision, candidate=last.model, reference=last.reference)
        if target.entry:
            # A release raises the revision, and leaves nothing to deliver.
            status = status.replace(revision=state.revision, reason="Delivered")
        elif target.faults:
            status = status.replace(reason=target.faults[-1].fault, message=target.faults[-1].message)
        found.append(status)
    return found


def is_failing(target: TargetStatus) -> bool:
    return target.reason not in _IN_ORDER


def watch(view: LedgerView) -> WatchStatus | None:
    if not (known := view.state.production and view.state.production.watch):
        return None
    message = _WATCH_MESSAGES.get(known.phase, "")
    status = WatchStatus(candidate=known.candidate, phase=known.phase, message=message)
    match view.ledger.event(known.decided).event if known.decided else None:
        case Watched(message=message, readings=readings):
            return status.replace(message=message, readings=readings)
        case RolledBack(readings=readings) if readings:
            return status.replace(message=f"It was rolled back: {summary_of(readings)}", readings=readings)
    return status


def conditions(targets: list[TargetStatus], watched: WatchStatus | None) -> Iterator[Condition]:
    """None for what the spec does not ask for."""
    behind = [target for target in targets if target.reason != "Delivered"]
    if failing := list(filter(is_failing, targets)):
        message = " ".join(f"{target.name}: {target.message}" for target in failing)
        yield condition("Delivered", False, "DeliveryFailed", message)
    elif behind:
        message = f"Waiting for {', '.join(target.name for target in behind)}."
        yield condition("Delivered", False, behind[0].reason, message)
    elif targets:
        yield condition("Delivered", True, "Delivered", f"Every target has {targets[0].candidate}.")
    if watched:
        is_open = watched.phase in OPEN_PHASES
        yield condition("Watching", is_open, watched.phase, f"{watched.candidate}: {watched.message}")
