"""Running totals over a pointer's whole history. Each snapshot carries them, so a restart replays nothing."""

from collections import Counter
from collections.abc import Iterable, Mapping

from dogma.ledger.events import Closed, Event, Judged, Metered, RolledBack, Usage
from dogma_protocol.records import Record

# Other words count as Other, which bounds the snapshot and the metrics' labels.
FAILURE_REASONS = (
    "Cancelled",
    "ContainerNotCreated",
    "Crashed",
    "Evicted",
    "ImagePullFailed",
    "InputDamaged",
    "InvalidOutput",
    "JobRefused",
    "Killed",
    "NoResult",
    "OutOfMemory",
    "PodFailed",
    "PodsRefused",
    "TimedOut",
    "TransferFailed",
    "Unschedulable",
    "Other",
)


class Totals(Record):
    verdicts: dict[str, int] = {}  # By phase.
    failed_gates: dict[str, int] = {}
    failures: dict[str, int] = {}  # By reason.
    rollbacks: int = 0
    last_promotion: int = 0  # Its entry, which has the time.
    usage: dict[str, Usage] = {}

    def after(self, event: Event, number: int, *, held: Iterable[str]) -> "Totals":
        """`held` are the candidates that were on hold before the event."""
        totals = self
        if isinstance(event, Metered) and event.usage:
            totals = totals.replace(usage=summed([self.usage, event.usage]))
        if isinstance(event, RolledBack):
            return totals.replace(rollbacks=self.rollbacks + 1)
        # A held candidate is judged again whenever its circumstances change, but it is held only once.
        if not isinstance(event, Judged | Closed) or (event.phase == "Held" and event.candidate in held):
            return totals
        totals = totals.replace(verdicts=_counted(self.verdicts, event.phase))
        if event.phase == "Promoted":
            return totals.replace(last_promotion=number)
        if event.phase == "Failed":
            reason = event.reason if event.reason in FAILURE_REASONS else "Other"
            return totals.replace(failures=_counted(self.failures, reason))
        gates = event.assessment.failed_gates if isinstance(event, Judged) else []
        return totals.replace(failed_gates=_counted(self.failed_gates, *gates))


def summed(
    usages: Iterable[Mapping[str, Usage]], minus: Iterable[Mapping[str, Usage]] = ()
) -> dict[str, Usage]:
    """Never below zero, and without the kinds that come to nothing."""
    sums: dict[str, Counter[str]] = {}
    for change, parts in ((Counter.update, usages), (Counter.subtract, minus)):
        for part in parts:
            for kind, usage in part.items():
                change(sums.setdefault(kind, Counter()), dict(usage))
    return {kind: Usage(**+amounts) for kind, amounts in sums.items() if +amounts}


def _counted(counts: dict[str, int], *keys: str) -> dict[str, int]:
    return counts | {key: counts.get(key, 0) + 1 for key in keys}
