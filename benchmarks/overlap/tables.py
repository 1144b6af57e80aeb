"""The overlap benchmark's tables: support tickets, each with a text, a label and three numbers."""

import csv
import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

Row = dict[str, object]

_VOCABULARY, _TEAMS, _CHUNK = 30_000, 40, 10_000


def tickets(seed: int, count: int) -> Iterator[Row]:
    """Texts of 8 to 29 words, drawn by Zipf's law from one vocabulary."""
    letters = np.random.default_rng(0)
    words = ["".join(map(chr, letters.integers(97, 123, letters.integers(2, 9)))) for _ in range(_VOCABULARY)]
    odds, rng = 1 / np.arange(1, _VOCABULARY + 1), np.random.default_rng(seed)
    for done in range(0, count, _CHUNK):
        size = min(_CHUNK, count - done)
        drawn = rng.choice(_VOCABULARY, (size, 30), p=odds / odds.sum()).tolist()
        for text, (length, team, age, cents, day) in zip(
            drawn, rng.integers(10**6, size=(size, 5)).tolist(), strict=True
        ):
            yield {
                "text": " ".join(words[word] for word in text[: 8 + length % 22]),
                "team": f"team {words[team % _TEAMS]}",
                "age": 18 + age % 70,
                "amount": cents / 100,
                "day": day % 365,
            }


def write(path: Path, rows: Iterable[Row]) -> Path:
    """In the format that the name says, numbered afresh."""
    WRITERS[path.name.partition(".")[2]](path, ({"id": n} | row for n, row in enumerate(rows)))
    return path


def _csv(path: Path, rows: Iterator[Row], opener: Callable[..., object] = open) -> None:
    first = next(rows)
    with opener(path, "wt", newline="") as file:
        writer = csv.DictWriter(file, list(first))
        writer.writeheader()
        writer.writerow(first)
        writer.writerows(rows)


def _json(path: Path, rows: Iterator[Row], opening: str = "", gap: str = "\n", closing: str = "\n") -> None:
    with path.open("w") as file:
        file.write(opening + json.dumps(next(rows)))
        file.writelines(gap + json.dumps(row) for row in rows)
        file.write(closing)


def _parquet(path: Path, rows: Iterator[Row]) -> None:
    import pyarrow.parquet

    chunks = iter(lambda: list(islice(rows, _CHUNK)), [])
    pyarrow.parquet.write_table(pyarrow.concat_tables(map(pyarrow.Table.from_pylist, chunks)), path)


def _lines(path: Path, rows: Iterator[Row]) -> None:
    with path.open("w") as file:
        file.writelines(f"{row['text']}\n" for row in rows)


WRITERS: dict[str, Callable[[Path, Iterator[Row]], None]] = {
    "csv": _csv,
    "csv.gz": partial(_csv, opener=partial(gzip.open, compresslevel=1)),
    "jsonl": _json,
    "json": partial(_json, opening="[", gap=",", closing="]"),
    "parquet": _parquet,
    "txt": _lines,
}
