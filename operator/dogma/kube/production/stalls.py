"""What status shows as stalled, of all that belongs to a pointer."""

from datetime import datetime

from dogma.api.resources import CANDIDATE, CORPUS, CYCLE, POINTER
from dogma.followers.queue import Key
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import CANDIDATES, CYCLES, POINTERS
from dogma.kube.runtime.objects import CORPUS_PREFIX, condition_of, name_of, time_of
from dogma.loop.step import POINTER_STALLED
from dogma.status.stalls import Stall


def shown_stalls(cache: Cache, key: Key) -> dict[Stall, datetime]:
    """Each with when it began. The Corpora that the pointer or its Cycles name count too."""
    pointers, cycles = list(cache.of(POINTERS, key).values()), list(cache.of(CYCLES, key).values())
    references = [body["spec"].get("heldOut") or body["spec"].get("data", "") for body in pointers + cycles]
    names = sorted({reference.partition(":")[0] for reference in references})
    corpora = filter(None, (cache.owner((key[0], CORPUS_PREFIX + name)) for name in names))
    candidates = cache.of(CANDIDATES, key).values()
    stalls: dict[Stall, datetime] = {}
    for kind, bodies in ((POINTER, pointers), (CORPUS, corpora), (CYCLE, cycles), (CANDIDATE, candidates)):
        for body in bodies:
            if (stalled := condition_of(body, "Stalled")) is None or stalled["reason"] == POINTER_STALLED:
                continue
            stall = Stall(
                resource=f"{kind.name}/{name_of(body)}", reason=stalled["reason"], message=stalled["message"]
            )
            # A Cycle shows the stall of its round.
            if stall.replace(resource=f"{CYCLE.name}/{body['spec'].get('cycle')}") not in stalls:
                stalls[stall] = time_of(stalled["lastTransitionTime"])
    return stalls
