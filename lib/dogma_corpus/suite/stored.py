"""The suite's data on disk, beside `validation/` and `test/` in the held-out tree.

    tasks/    a source for each task, whose folder also holds task.json
    unseen/   a source for each species
    cases/    one source, with a record for each case, and cases.json

Each is laid out as a split, so whatever keeps training data apart from a split does the same for these.
A folder that would be empty is left out.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.pieces import read_pieces
from dogma_corpus.shards import Shard, open_shards, read_index
from dogma_protocol.records import Record, Stored

TASKS, UNSEEN, CASES = "tasks", "unseen", "cases"
TASK_FILE, CASES_FILE = "task.json", "cases.json"


class Annotations(Stored):
    """What is known of each of a task's records, in their order."""

    label_names: list[str]
    labels: list[int]
    groups: list[int]
    scored: list[bool]


class Case(Record):
    """After `prompt`, a model must write `contains`, or else find `prefer` likelier than `over`."""

    name: str
    prompt: str
    contains: str | None = None
    prefer: str | None = None
    over: str | None = None
    critical: bool


class Cases(Stored):
    cases: list[Case]


@dataclass(frozen=True)
class LabelledTask:
    """A classifier is fitted on the sequences that are not `scored`. No group is on both sides."""

    name: str
    sequences: list[bytes]
    labels: NDArray[np.int64]
    groups: NDArray[np.int64]
    scored: NDArray[np.bool_]


def folders(held_out: Path) -> dict[str, Path]:
    return {name: held_out / name for name in (TASKS, UNSEEN, CASES) if (held_out / name).is_dir()}


def read_tasks(held_out: Path) -> list[LabelledTask]:
    if TASKS not in folders(held_out):
        return []
    return [_read_task(held_out / TASKS / source.name) for source in read_index(held_out / TASKS).sources]


def open_unseen(held_out: Path) -> list[Shard]:
    return open_shards(held_out / UNSEEN) if UNSEEN in folders(held_out) else []


def read_cases(folder: Path) -> list[Case]:
    """The cases of one split-like folder. Only `cases/` has any."""
    file = folder / CASES / CASES_FILE
    return (
        Cases.from_bytes(file.read_bytes(), str(file)).cases
        if file.is_file() and folder.name == CASES
        else []
    )


def _read_task(folder: Path) -> LabelledTask:
    known = Annotations.from_bytes((folder / TASK_FILE).read_bytes(), str(folder / TASK_FILE))
    sequences = [piece.symbols for piece in read_pieces(folder)]
    return LabelledTask(
        folder.name, sequences, np.array(known.labels), np.array(known.groups), np.array(known.scored)
    )
