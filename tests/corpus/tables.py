"""Rows, and the ways in which people save them."""

import csv
import gzip
import io
import json
import lzma
import random

import pyarrow
import pyarrow.parquet

from tests.corpus.support import prose, zipped

TEAMS = ["billing and payment questions", "orders that never came", "cannot get into my account"]


def tickets(seed, count, words=6):
    return [
        {"id": n, "text": prose(f"{seed} {n}", words), "team": random.Random(f"{seed} {n}").choice(TEAMS)}
        for n in range(count)
    ]


def measurements(seed, count):
    rng = random.Random(seed)
    return [
        {"id": n, **{name: round(rng.gauss(0, 1), 4) for name in "wxyz"}, "label": rng.choice(["cat", "dog"])}
        for n in range(count)
    ]


def choices(seed, count, columns, values):
    rng = random.Random(seed)
    return [{f"c{n}": rng.randrange(values) for n in range(columns)} for _ in range(count)]


def delimited(rows, header=True, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def parquet(rows):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink)
    return sink.getvalue()


def shouted(rows):
    return [{k.upper(): v.upper() if isinstance(v, str) else v for k, v in reversed(r.items())} for r in rows]


SAVINGS = {
    "csv": delimited,
    "tsv": lambda rows: delimited(rows, delimiter="\t", lineterminator="\n"),
    "quoted": lambda rows: b"\xef\xbb\xbf" + delimited(shouted(rows), delimiter=";", quoting=csv.QUOTE_ALL),
    "titled": lambda rows: b"Export of Monday,,\n\n" + delimited(rows),
    "headerless": lambda rows: delimited(rows, header=False),
    "jsonl": json_lines,
    "array": lambda rows: json.dumps(shouted(rows), indent=1).replace("\n", "\r\n").encode(),
    "wrapped": lambda rows: json.dumps({"version": 2, "data": rows}).encode(),
    "nested": lambda rows: json_lines({"id": row["id"], "row": dict([*row.items()][1:])} for row in rows),
    "parquet": parquet,
    "csv.gz": lambda rows: gzip.compress(delimited(rows), mtime=0),
    "csv.zip": lambda rows: zipped({"rows.csv": delimited(rows)}),
    "jsonl.xz": lambda rows: lzma.compress(json_lines(rows)),
}
