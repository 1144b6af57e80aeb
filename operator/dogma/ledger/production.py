"""What the ledger knows of production: how far each target has followed the pointer, and the watch."""

from dogma.api.watch import OPEN_PHASES, WatchPhase
from dogma.ledger.events import Delivery, ProductionSet, TargetSet, Watched
from dogma_protocol.records import Record

STUCK = "RolloutStuck"


class TargetState(Record):
    declared: TargetSet
    since: int  # The entry that declared it so.
    oldest: int  # It may serve any model that has been live from this revision on.
    delivered: Delivery | None = None  # The last that succeeded.
    entry: int = 0  # The one that delivered the live model to it. 0 until then.
    faults: list[Delivery] = []  # Since then, or since the live model changed: one for each reason.
    relapses: int = 0  # How often it has lost the live model again.


class WatchState(Record):
    candidate: str
    phase: WatchPhase = "Waiting"
    begun: int = 0  # The entry from whose time on readings count.
    decided: int = 0  # The entry that holds its readings.


class Production(Record):
    revision: int  # The first at which the live model, as it is now, had to be delivered.
    since: int = 0  # The entry of the latest declaration.
    targets: dict[str, TargetState] = {}
    receivers: dict[str, int] = {}  # With the entry that declared each.
    is_watched: bool = False
    watch: WatchState | None = None

    @property
    def declared(self) -> ProductionSet:
        return ProductionSet(
            targets={name: target.declared for name, target in self.targets.items()},
            receivers=sorted(self.receivers),
            is_watched=self.is_watched,
        )

    @property
    def open_watch(self) -> WatchState | None:
        """While there is one, promotions wait."""
        return self.watch if self.watch and self.watch.phase in OPEN_PHASES else None

    @property
    def pending(self) -> list[str]:
        return [name for name, target in self.targets.items() if not target.entry]

    def after_declaration(self, event: ProductionSet, number: int) -> "Production":
        targets = {}
        for name, declared in event.targets.items():
            known = self.targets.get(name)
            fresh = TargetState(
                declared=declared, since=number, oldest=known.oldest if known else self.revision
            )
            targets[name] = known if known and known.declared == declared else fresh
        return self.replace(
            since=number,
            targets=targets,
            receivers={name: self.receivers.get(name, number) for name in event.receivers},
            is_watched=event.is_watched,
            watch=self.watch if event.is_watched else None,
        )._with_watch_begun(number)

    def after_promotion(self, candidate: str, revision: int, number: int) -> "Production":
        watch = WatchState(candidate=candidate) if self.is_watched else None
        return self._with_new_model(revision).replace(watch=watch)._with_watch_begun(number)

    def after_rollback(self, revision: int, number: int) -> "Production":
        """The restored model is not watched: an outage elsewhere would otherwise undo model after model."""
        return self._with_new_model(revision).after_ending("RolledBack", number)

    def after_ending(self, phase: WatchPhase, number: int) -> "Production":
        watch = self.open_watch
        return self.replace(watch=watch.replace(phase=phase, decided=number)) if watch else self

    def after_readings(self, event: Watched, number: int) -> "Production":
        if not (self.open_watch and self.open_watch.begun and event.revision == self.revision):
            raise ValueError(f"revision {event.revision} is not being watched")
        return self.after_ending(event.phase, number)

    def after_delivery(self, event: Delivery, number: int) -> "Production":
        if (target := self.targets.get(event.target)) is None or event.revision != self.revision:
            raise ValueError(f"revision {event.revision} is not due at {event.target}")
        if event.fault:
            relapses = target.relapses + bool(target.entry)
            target = target.replace(entry=0, faults=[*target.faults, event], relapses=relapses)
        else:
            target = target.replace(entry=number, faults=[], delivered=event, oldest=event.revision)
        return self.replace(targets=self.targets | {event.target: target})._with_watch_begun(number)

    def _with_new_model(self, revision: int) -> "Production":
        targets = {
            name: target.replace(entry=0, faults=[], relapses=0) for name, target in self.targets.items()
        }
        return self.replace(revision=revision, targets=targets)

    def _with_watch_begun(self, number: int) -> "Production":
        """Readings must be of the new model, yet a registry that is down must not leave its pods unwatched."""
        targets = list(self.targets.values())
        if rollouts := [target for target in targets if target.declared.is_rollout]:
            is_settled = all(each.entry or each.faults for each in rollouts)
            is_served = is_settled and any(
                each.entry or STUCK in (f.fault for f in each.faults) for each in rollouts
            )
        else:
            is_served = not targets or any(target.entry for target in targets)
        if self.watch and self.watch.phase == "Waiting" and is_served:
            return self.replace(watch=self.watch.replace(phase="Watching", begun=number))
        return self
