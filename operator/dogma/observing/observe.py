"""Observe: failures that were seen in service, as classes and counts. They are never trained on."""

from collections import Counter

from pydantic import ConfigDict

from dogma.rules.diagnosis import Diagnosis
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Stored, hex_of
from dogma_protocol.store import Store, countdown, number_of


class Observations(Stored):
    """All that has been observed of one checkpoint. Each record includes the one before it."""

    model_config = ConfigDict(extra="ignore")  # Consumers write these, and may be of any release.

    traces: int = 0
    failures: Diagnosis = {}


def read(store: Store, pointer: str, checkpoint: str) -> Observations:
    """`pointer` is namespace/name."""
    return _newest(store, _prefix(pointer, checkpoint))[1]


def add(store: Store, pointer: str, checkpoint: str, traces: int, failures: Diagnosis) -> None:
    """Safe with any number of observers, since each builds on what it read or tries again."""
    prefix = _prefix(pointer, checkpoint)
    while True:
        number, known = _newest(store, prefix)
        total = Observations(
            traces=known.traces + traces, failures=Counter(known.failures) + Counter(failures)
        )
        if store.create(prefix + countdown(number + 1), [total.to_bytes()]):
            return


def _newest(store: Store, prefix: str) -> tuple[int, Observations]:
    key = next(store.list(prefix), None)
    if key is None:
        return 0, Observations()
    try:
        return number_of(key), store.get_record(key, Observations)
    except ValueError:
        raise CorruptError(f"{store.uri}/{key} is no count of traces. Delete it.") from None


def _prefix(pointer: str, checkpoint: str) -> str:
    return f"observations/{pointer}/{hex_of(checkpoint)}/"
