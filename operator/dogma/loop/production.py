"""Records what `deliver`, `watch` and `notify` ask for, so that a verdict and a prune need read no spec."""

from dogma.api.delivery import Target
from dogma.ledger.events import ProductionSet, TargetSet
from dogma.loop.specs import Applied
from dogma.loop.step import DONE, Append, Situation, Step


def declare(now: Situation) -> Step:
    if not isinstance(pointer := now.specs.pointer, Applied):
        return DONE
    spec, known = pointer.spec, now.state.production
    wanted = ProductionSet(
        targets={target.name: as_declared(target) for target in spec.deliver},
        receivers=sorted(receiver.name for receiver in spec.notify),
        is_watched=spec.watch is not None,
    )
    return DONE if wanted == (known.declared if known else ProductionSet()) else Append(wanted)


def as_declared(target: Target) -> TargetSet:
    return TargetSet(digest=target.identity(), is_rollout=target.rollout is not None)
