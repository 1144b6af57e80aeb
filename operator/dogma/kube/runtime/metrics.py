"""The operator's own health, for Prometheus. What the loops do is in `collector`."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Counter, Gauge, Histogram

from dogma.kube.runtime.objects import resource_version
from dogma_protocol.records import Json

RECONCILE_SECONDS = Histogram("dogma_reconcile_seconds", "Time to reconcile one pointer.")
RECONCILE_ERRORS = Counter("dogma_reconcile_errors_total", "Reconciles that failed, by cause.", ["error"])
QUEUE_DEPTH = Gauge("dogma_queue_depth", "Pointers that are due and wait for a worker.")
QUEUE_WAIT = Gauge(
    "dogma_queue_longest_wait_seconds", "How long the most delayed pointer has been due or in work."
)
SERVED = Gauge(
    "dogma_namespace_served", "1 while the operator may list a namespace that it serves.", ["served"]
)
RELISTS = Counter("dogma_relists_total", "Full lists of the watched resources, by outcome.", ["outcome"])
_ANSWERS = Counter("dogma_api_answers_total", "The API server's answers, watches aside, by status.", ["code"])
_MISSED = Counter("dogma_watch_missed_total", "Changes that a list found before a watch did.", ["resource"])

_CODES = ("2xx", "401", "403", "404", "409", "429", "4xx", "5xx", "none")
# A series that begins at 1 shows no increase.
for _code in _CODES:
    _ANSWERS.labels(_code)
for _error in ("ApiError", "StoreError", "CorruptError"):
    RECONCILE_ERRORS.labels(_error)


def count_failure(error: Exception) -> None:
    RECONCILE_ERRORS.labels(type(error).__name__).inc()


def count_answer(status: int) -> None:
    """0 stands for no answer."""
    _ANSWERS.labels(
        next((code for code in (str(status), f"{status // 100}xx") if code in _CODES), "none")
    ).inc()


def counting_missed(resource: str, pages: Iterable[Json], known: Callable[[], list[Json]]) -> Iterator[Json]:
    """Passes a list on, and counts what it holds or lacks that the watch has not told."""
    missed, unlisted, as_of = 0, {}, 0
    for page in pages:
        if not as_of:  # Every page shows the moment of the first.
            as_of, unlisted = (
                resource_version(page),
                {body["metadata"]["uid"]: resource_version(body) for body in known()},
            )
        missed += sum(
            unlisted.pop(body["metadata"]["uid"], 0) < resource_version(body) for body in page["items"]
        )
        yield page
    _MISSED.labels(resource).inc(missed + sum(version <= as_of for version in unlisted.values()))
