"""Each pointer's loop, for Prometheus. Every operator reports the same values, so queries take their `max`."""

from collections.abc import Callable, Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from dogma.api.cycle import CyclePhase
from dogma.followers.metrics import FAMILIES, Sample
from dogma.followers.queue import Key
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import CYCLES, POINTERS
from dogma.kube.runtime.objects import condition_of, name_of
from dogma_protocol.records import Json


class LoopCollector(Collector):
    """A scrape asks neither the store nor the API server, so it is answered during their outages too."""

    def __init__(self, cache: Cache, ledger_samples: Callable[[Key], list[Sample]]) -> None:
        self._cache, self._ledger_samples = cache, ledger_samples

    def collect(self) -> Iterator[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                name, text, labels=("namespace", "pointer", *labels)
            )
            for name, (text, labels) in FAMILIES.items()
        }
        for pointer in self._cache.everywhere(POINTERS):
            key = (pointer["metadata"]["namespace"], name_of(pointer))
            cycles = list(self._cache.of(CYCLES, key).values())
            for sample in (*self._ledger_samples(key), *_conditions(pointer, cycles)):
                families[sample.family].add_metric((*key, *sample.labels), sample.value)
        yield from families.values()


def _conditions(pointer: Json, cycles: list[Json]) -> Iterator[Sample]:
    """From status, which also tells of a ledger that cannot be read."""
    # These two exist only where the spec asks for them, so that a 0 means something.
    optional = [
        each
        for each in ("Delivered", "Watching")
        if condition_of(pointer, each) or condition_of(pointer, each, "False")
    ]
    for condition in ("Ready", "Stalled", "Unproven", "RequestRefused", *optional):
        yield Sample("dogma_pointer_condition", bool(condition_of(pointer, condition)), (condition,))
    phases = [cycle.get("status", {}).get("phase", "Waiting") for cycle in cycles]
    for phase in get_args(CyclePhase):
        yield Sample("dogma_cycles", phases.count(phase), (phase,))
    active = (cycle for cycle, phase in zip(cycles, phases, strict=True) if phase in ("Running", "Scheduled"))
    yield Sample("dogma_cycles_stagnant", sum(bool(condition_of(cycle, "Stagnant")) for cycle in active))
