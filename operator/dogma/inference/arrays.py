"""Writes embeddings as they come, and gives the file its name only once it is whole."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from dogma.inference.scoring import Embedding
from dogma.tools.drafts import draft_of
from dogma_protocol import extras
from dogma_protocol.errors import BadInputError

_GROUP_VALUES = 1 << 22

# Takes the embeddings and their size. Returns the files that it wrote.
Write = Callable[[Iterable[Embedding], int], list[Path]]


def writer_for(path: Path) -> Write:
    """Refuses now what would otherwise fail after all the work."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".parquet"):
        raise BadInputError(f"{path} names no format. End it in .npy or .parquet.")
    if suffix == ".parquet":
        extras.require("pyarrow", "parquet", "Unlike .npy, Parquet")
    if path.is_dir() or not path.parent.is_dir():
        raise BadInputError(f"Cannot write {path}. Give a file in a folder that exists.")
    write = _npy if suffix == ".npy" else _parquet
    return lambda embeddings, size: write(path, embeddings, size)


def _npy(path: Path, embeddings: Iterable[Embedding], size: int) -> list[Path]:
    ids = path.with_suffix(".ids.txt")
    with (
        draft_of(path) as array_draft,
        draft_of(ids) as ids_draft,
        array_draft.open("wb") as array,
        ids_draft.open("w", encoding="utf-8", errors="replace") as names,
    ):

        def write_header(rows: int) -> None:
            """NumPy pads it so that the first axis can grow in place."""
            array.seek(0)
            header = {"descr": "<f4", "fortran_order": False, "shape": (rows, size)}
            np.lib.format.write_array_header_1_0(array, header)

        write_header(rows := 0)
        for embedding in embeddings:
            array.write(embedding.vector.astype("<f4").tobytes())
            names.write(" ".join(embedding.id.split()) + "\n")
            rows += 1
        write_header(rows)
    return [path, ids]


def _parquet(path: Path, embeddings: Iterable[Embedding], size: int) -> list[Path]:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    schema = pyarrow.schema([("id", pyarrow.string()), ("embedding", pyarrow.list_(pyarrow.float32(), size))])
    remaining = iter(embeddings)
    with draft_of(path) as draft, draft.open("wb") as file, ParquetWriter(file, schema) as table:
        while group := list(itertools.islice(remaining, max(_GROUP_VALUES // size, 1))):
            ids = [each.id.encode(errors="replace").decode() for each in group]
            vectors = pyarrow.FixedSizeListArray.from_arrays(np.concatenate([e.vector for e in group]), size)
            table.write_table(pyarrow.table([ids, vectors], schema=schema))
    return [path]
