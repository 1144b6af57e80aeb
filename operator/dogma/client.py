"""For programs that consume a live model. It needs the store alone: no cluster, and no torch."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dogma.ledger import entries, live
from dogma.ledger.live import LiveRecord
from dogma.observing import observe
from dogma.observing.traces import Trace, diagnose
from dogma.rules.diagnosis import Diagnosis
from dogma.tools.proof import keys, stored
from dogma.tools.pull import check_out
from dogma_protocol.errors import BadInputError, CorruptError, DogmaError
from dogma_protocol.messages import FailureClass
from dogma_protocol.store import Store, open_store

__all__ = ["Live", "Observed", "Pointer", "Trace"]


@dataclass(frozen=True)
class Live:
    """The model that was live at one revision of a pointer."""

    candidate: str
    checkpoint: str
    revision: int
    record: LiveRecord = field(repr=False, compare=False)


@dataclass(frozen=True)
class Observed:
    """What one call of `observe` added to the live checkpoint's tally, and what it left out."""

    checkpoint: str
    traces: int
    failures: Diagnosis
    of_other_checkpoints: int
    already_counted: int


class Pointer:
    """Safe to share among threads. Methods raise DogmaError, whose text names the cause."""

    def __init__(
        self, name: str, store: Store | str | Path | None = None, namespace: str = "default"
    ) -> None:
        """`store` defaults to $DOGMA_STORE, and then to .dogma."""
        self.name, self._namespace = name, namespace
        self._entries = entries.Entries(open_store(store), f"{namespace}/{name}")

    def live(self) -> Live:
        if (record := next(live.records(self._entries), None)) is None:
            entries.require_pointer(self._entries.store, self._namespace, self.name)
            raise DogmaError(f"{self.name} has no live model yet. `dogma candidates {self.name}` shows why.")
        return Live(record.candidate, record.checkpoint, record.revision, record)

    def find(self, checkpoint: str) -> Live:
        """The model with this digest, which is live or once was. It may have been withdrawn since."""
        for record in live.records(self._entries):
            if record.checkpoint == checkpoint:
                return Live(record.candidate, record.checkpoint, record.revision, record)
        entries.require_pointer(self._entries.store, self._namespace, self.name)
        raise BadInputError(
            f"{checkpoint} has never been live at {self._entries.pointer}. `dogma history {self.name}` lists the "
            "checkpoints that have. To review another model, use `dogma pull --candidate`."
        )

    def pull(self, folder: str | Path, model: Live | None = None, *, trust: str | Path | None = None) -> Live:
        """Writes the files of `model`, by default the live one, into a folder: verified, or not at all.

        With `trust`, the file of a public key, a model that this key has not signed for is refused.
        """
        key, chosen = None if trust is None else keys.public_key(Path(trust)), model or self.live()
        withdrawal = key and stored.require_signed(self._entries, chosen.checkpoint, key)
        if withdrawal and (model is None or chosen.checkpoint == self.live().checkpoint):
            raise DogmaError(
                f"The store says that {chosen.candidate} is live, but the signed statement of ledger entry "
                f"{withdrawal} says that it was withdrawn. Try again, and then run `dogma verify {self.name}`."
            )
        try:
            check_out(self._entries, chosen.checkpoint, chosen.record.home, Path(folder))
        except CorruptError as error:
            if chosen.checkpoint == self.live().checkpoint:
                raise
            raise CorruptError(
                f"{chosen.candidate} is live no more, and may have been pruned. {error}"
            ) from error
        return chosen

    def follow(self, seconds: float = 5) -> Iterator[Live]:
        """Yields the live model now, and then each that replaces it, by promotion or by rollback."""
        checkpoint = None
        while True:
            if (model := self.live()).checkpoint != checkpoint:
                checkpoint = model.checkpoint
                yield model
            else:
                time.sleep(seconds)

    def observe(self, traces: Iterable[Trace]) -> Observed:
        """Diagnoses traces of the live model, and stores the counts. If `traces` raises, nothing is stored."""
        checkpoint = self.live().checkpoint
        failures: Counter[FailureClass] = Counter()
        count = others = repeats = 0
        for trace in traces:
            if trace.counted:
                repeats += 1
            elif trace.checkpoint not in (None, checkpoint):
                others += 1
            else:
                count += 1
                failures.update(diagnose(trace))
        if count:
            self.record(checkpoint, count, dict(failures))
        return Observed(checkpoint, count, dict(failures), others, repeats)

    def record(self, checkpoint: str, traces: int, failures: Diagnosis) -> None:
        """Adds counts that are already diagnosed."""
        observe.add(self._entries.store, self._entries.pointer, checkpoint, traces, failures)
