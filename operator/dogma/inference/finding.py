"""What MODEL means: a pointer's live model, any candidate whose checkpoint is kept, or a folder."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dogma.client import Live, Pointer
from dogma.ledger import entries
from dogma.tools.pull import kept_training
from dogma.tools.reader import StoreReader
from dogma_protocol import jobs, trees
from dogma_protocol.errors import BadInputError


@dataclass(frozen=True)
class Origin:
    """A checkpoint in a store."""

    reader: StoreReader
    pointer: str
    candidate: str
    checkpoint: str
    home: str

    @classmethod
    def of(cls, reader: StoreReader, pointer: str, live: Live) -> "Origin":
        return cls(reader, pointer, live.candidate, live.checkpoint, live.record.home)

    def fetch(self, folder: Path) -> None:
        """Every file is verified."""
        trees.fetch(self.reader.store, self.checkpoint, folder, self.home)


def find(
    model: str | os.PathLike[str], store: Callable[[], StoreReader], pointer: str | None = None
) -> Origin | Path:
    """A name is looked up in the store first, so that an old export called `dna` never passes for the live model."""
    name = os.fspath(model)
    is_folder = os.path.isdir(name)  # noqa: PTH112 - Path's raises for a name that is too long
    if isinstance(model, os.PathLike) or "/" in name or name.startswith("."):
        if not is_folder:
            raise BadInputError(
                f"There is no folder {name}. Give one that `dogma pull` or `dogma export` wrote."
            )
        return Path(name)
    reader = store()
    pointers = entries.pointers(reader.store, reader.namespace)
    if name in pointers and pointer is None:
        return Origin.of(reader, name, Pointer(name, reader.store, reader.namespace).live())
    searched = [pointer] if pointer else pointers
    if name and any(reader.view(each).candidate(name) for each in searched):
        return _candidate(reader, name, pointer)
    if is_folder:
        return Path(name)
    raise BadInputError(
        f"{name!r} is no pointer, candidate or folder. Namespace {reader.namespace} of {reader.store.uri} has the "
        f"pointers: {', '.join(pointers[:10]) or 'none'}. `dogma candidates POINTER` lists their candidates."
    )


def _candidate(reader: StoreReader, name: str, pointer: str | None) -> Origin:
    view, past = reader.find(name, pointer)
    training = kept_training(view, past)
    return Origin(reader, view.ledger.name, name, training.checkpoint, jobs.home_of(training.job))
