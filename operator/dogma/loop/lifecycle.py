"""Everything that can happen to a candidate. No other change is ever appended, or passes `dogma verify`."""

from dogma.ledger.events import Closed, Event, Judged, Proposed, RolledBack
from dogma.ledger.snapshot import State

# From, to: when.
TRANSITIONS = {
    ("New", "InFlight"): "a Cycle proposes it, or a user applies or imports it",
    ("InFlight", "Promoted"): "it is trained and challenged, and every gate is green",
    ("InFlight", "Held"): "every gate is green, but it awaits an approval, a release or the end of a watch",
    ("InFlight", "Rejected"): "a gate is not green",
    ("InFlight", "Failed"): "its trainer or its evaluator fails, or its round is cancelled",
    ("Held", "Held"): "it is judged again, because the live model or the policy changed",
    ("Held", "Promoted"): "it is approved or released, or the watch passes, and every gate is still green",
    ("Held", "Rejected"): "a gate is no longer green, or eight better ones are held",
    ("Held", "Failed"): "an evaluator that scores other models fails on it",
    ("Promoted", "Withdrawn"): "a rollback goes back to before it",
}


def require_allowed(state: State, event: Event) -> None:
    change: tuple[str, str]
    if isinstance(event, Proposed | Judged | Closed):
        name = event.candidate
        before = "InFlight" if state.round_in_flight(name) else "Held" if state.hold(name) else "New"
        change = before, "InFlight" if isinstance(event, Proposed) else event.phase
    elif isinstance(event, RolledBack):
        change = "Promoted" if state.live else "New", "Withdrawn"
    else:
        return
    if change not in TRANSITIONS:
        raise ValueError(f"no candidate goes from {change[0]} to {change[1]}")
