"""What there is to tell of a ledger entry, as a CloudEvent and as a chat message."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from dogma.api.notify import Occasion
from dogma.ledger import history
from dogma.ledger.chain import DatedEvent, Ledger
from dogma.ledger.events import Delivery, Judged, RolledBack, Watched
from dogma_protocol.records import Json, hex_of

# What a chat service would take for a mention, a link, an image, a tag or code.
_MARKUP = re.compile(r"[@<\]]|:(?=//)")
_BREAK = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Notice:
    occasion: Occasion
    id: str
    time: datetime
    subject: str
    message: str
    command: str = ""  # What a person may run in answer.
    details: Json = field(default_factory=dict)

    def cloud_event(self, ledger: Ledger) -> Json:
        data = {"namespace": ledger.namespace, "pointer": ledger.name, "message": self.message}
        return {
            "specversion": "1.0",
            "id": self.id,
            "source": f"/apis/dogma.dev/namespaces/{ledger.namespace}/livepointers/{ledger.name}",
            "type": f"dev.dogma.{self.occasion}",
            "subject": self.subject,
            "time": f"{self.time:%FT%TZ}",
            "datacontenttype": "application/json",
            "data": data | self.details | ({"command": self.command} if self.command else {}),
        }

    def chat(self, ledger: Ledger) -> str:
        message = _MARKUP.sub(rf"\g<0>{_BREAK}", " ".join(self.message.replace("`", "'").split()))
        return "\n".join(filter(None, [f"{ledger.entries.pointer}: {message}", self.command]))


def of_entry(ledger: Ledger, dated: DatedEvent) -> Notice | None:
    def notice(
        occasion: Occasion, subject: str, message: str, command: str = "", details: Json | None = None
    ) -> Notice:
        command = command and f"kubectl dogma {command} -n {ledger.namespace}"
        digest = hex_of(ledger.entries.read(dated.number)[1])
        return Notice(
            occasion, digest, dated.time, subject, message, command, (details or {}) | {"entry": dated.number}
        )

    match event := dated.event:
        case Judged(phase="Promoted"):
            move = history.move_at(ledger, dated.number)
            message = f"{event.candidate} is live, at revision {move.revision}.{_gain(event)}{_asker(event)}"
            return notice("Promoted", event.candidate, message, details=_verdict(event) | move.to_json())
        case Judged(phase="Held") if event.reason != "Watching" and _is_newly_held(
            ledger, event, dated.number
        ):
            command = (
                f"release {ledger.name} --revision {ledger.read(dated.number)[0].state.revision}"
                if event.reason == "Pinned"
                else f"approve {ledger.name} {event.candidate}"
            )
            message = f"{event.candidate} is held. {event.message}{_gain(event)}"
            return notice("Held", event.candidate, message, command, details=_verdict(event))
        case RolledBack():
            move = history.move_at(ledger, dated.number)
            message = f"Rolled back to {move.candidate}, and pinned. {move.why}{_asker(event)}"
            details = move.to_json() | {"readings": [each.to_json() for each in event.readings]}
            return notice(
                "RolledBack",
                str(move.candidate),
                message,
                f"release {ledger.name} --revision {move.revision}",
                details=details,
            )
        case Delivery(fault=fault) if fault:
            message = f"{event.model} has not reached {event.target} ({fault}). {event.message}"
            details = {"candidate": event.model, "revision": event.revision, "reason": fault}
            return notice("DeliveryFailed", event.target, message, details=details)
        case Watched(phase="Inconclusive" | "Failed"):
            details = {
                "reason": f"Watch{event.phase}",
                "readings": [each.to_json() for each in event.readings],
            }
            message = f"The watch needs a person. {event.message}"
            return notice("Stalled", f"LivePointer/{ledger.name}", message, details=details)
    return None


def _is_newly_held(ledger: Ledger, event: Judged, number: int) -> bool:
    """It is judged again whenever its circumstances change, mostly to the same end."""
    before = [
        dated.event for dated in ledger.about(event.candidate, number - 1) if isinstance(dated.event, Judged)
    ]
    return not before or (before[-1].reason, before[-1].assessment.against) != (
        event.reason,
        event.assessment.against,
    )


def _gain(event: Judged) -> str:
    interval = event.assessment.interval
    return f" {interval.describe()}." if interval else f" {event.assessment.gate('objective').message}."


def _asker(event: Judged | RolledBack) -> str:
    return f" Asked for by {event.asked.by}." if event.asked and event.asked.by else ""


def _verdict(event: Judged) -> Json:
    assessment = event.assessment
    return {
        "candidate": event.candidate,
        "checkpoint": assessment.evidence.training.checkpoint,
        "reason": event.reason,
        "objective": assessment.objective,
        "against": assessment.against,
        "interval": assessment.interval and assessment.interval.to_json(),
    }
