"""The overlap detector beside blastn, minimap2 and MMseqs2, and its scaling.

    python -m benchmarks.overlap --data FOLDER

FOLDER holds `genomes/` and `leakage/`; docs/reference/benchmarks.md describes them. Exits 1 if a target is missed.
"""

import json
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import click

from benchmarks.overlap import inputs, tables, tools
from benchmarks.overlap.inputs import numbered, sequences, write_fasta
from benchmarks.overlap.tools import Run, Search
from dogma_corpus.assembly import PROMPTS
from dogma_corpus.warm import warm
from dogma_protocol import corpora, trees
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.messages import AuditRequest
from dogma_protocol.store import open_store

Target = tuple[str, bool]

# The detector was tuned on planted seed 0, E. coli against V. cholerae, and two human regions.
PLANTED_SEED = 2
PAIRS = {
    "E. coli MG1655, DH1": ("ecoli_mg1655.fa.gz", "ecoli_dh1.fa.gz"),
    "S. aureus COL, USA300": ("saureus_col.fa.gz", "saureus_usa300.fa.gz"),
    "S. aureus COL, N315": ("saureus_col.fa.gz", "saureus_n315.fa.gz"),
    "human, orangutan mitochondria": ("mito_human.fa.gz", "mito_orangutan.fa.gz"),
    "human, macaque": ("human_hg38_chr16_softmasked.fa.gz", "macaque_rheMac3_softmasked_N.fa.gz"),
}
_REPEATS = 2
_COPIED_ROWS = 100
_LONG_ENOUGH_SECONDS = 1  # Below this a ratio compares start-up, which blastn wins. The table still shows it.


def planted(data: Path, work: Path) -> Iterator[Target]:
    genomes = _bacteria(data)
    train = write_fasta(work / "train.fa", numbered(genomes))
    queries = write_fasta(work / "queries.fa", inputs.planted(genomes, PLANTED_SEED))
    ours, blast = _in_turns(work, train, queries)
    results = [ours, blast, *(tool(work, train, queries) for tool in [*tools.TOOLS.values()][2:])]

    def count(search: Search, label: object) -> int:
        return sum(name.startswith(f"{label}_") for name in search.found)

    print(f"Planted homologs, against {sum(map(len, genomes)) / 1e6:.1f} Mbp:")
    _table(
        ["tool", "s", *(f"found at {identity}%" for identity in inputs.IDENTITIES), "shuffled flagged"],
        (
            [name, f"{result.seconds:.1f}"]
            + [f"{count(result, identity) / inputs.PLANTED_EACH:.1%}" for identity in inputs.IDENTITIES]
            + [count(result, "shuffled")]
            for name, result in zip(tools.TOOLS, results, strict=True)
        ),
    )
    yield "planted: 99% at 80% identity", count(ours, 80) >= 0.99 * inputs.PLANTED_EACH
    yield "planted: 90% at 75% identity", count(ours, 75) >= 0.90 * inputs.PLANTED_EACH
    yield "planted: no shuffled query flagged", count(ours, "shuffled") == 0
    yield _half_the_time("planted", ours, blast)


def real(data: Path, work: Path) -> Iterator[Target]:
    rows, targets = [], []
    for name, train, queries in _real_pairs(data, work):
        ours, blast = _in_turns(work, train, queries)
        rng = random.Random(0)
        shuffled = numbered(bytes(rng.sample(query, len(query))) for query in sequences(queries))
        chance = tools.dogma(work, train, write_fasta(work / "shuffled.fa", shuffled))
        high, middle, low = (_recall(ours, blast, *band) for band in ((80, 101), (75, 80), (0, 75)))
        bands = [f"{found} of {total}" for found, total in (high, middle, low)]
        extra = len(ours.found.keys() - blast.found.keys())
        rows.append([name, f"{ours.seconds:.1f}", f"{blast.seconds:.1f}", *bands, extra, len(chance.found)])
        targets += [
            (f"{name}: 99% of blastn's at 80% and over", high[0] >= 0.99 * high[1]),
            (f"{name}: 90% of blastn's at 75 to 80%", middle[0] >= 0.90 * middle[1]),
            (f"{name}: no shuffled query flagged", not chance.found),
        ]
        if blast.seconds >= _LONG_ENOUGH_SECONDS:
            targets.append(_half_the_time(name, ours, blast))
    print("Of the queries that blastn flags, by the identity of its best hit:")
    bands = ["80% and over", "75 to 80%", "under 75%"]
    _table(["train, eval", "s", "blastn s", *bands, "only DOGMA", "shuffled flagged"], rows)
    yield from targets


def scaling(data: Path, work: Path) -> Iterator[Target]:
    genomes = _bacteria(data)
    queries = write_fasta(work / "queries.fa", inputs.planted(genomes, PLANTED_SEED))
    runs = {}
    for size in (20, 200):
        train = write_fasta(work / "train.fa", numbered(inputs.relatives(genomes, size * 10**6)))
        runs[size] = tools.run(work, tools.DOGMA, "data", "overlap", train, queries, allowed=1)
    print("`dogma data overlap` against 2.5 Mbp held out:")
    _table(["training Mbp", "s", "peak MB"], ([size, *_cost(done)] for size, done in runs.items()))
    yield "ten times the data: at most 11 times the time", runs[200].seconds <= 11 * runs[20].seconds
    yield "ten times the data: at most 1.2 times the memory", runs[200].megabytes <= 1.2 * runs[20].megabytes


def gigabase(data: Path, work: Path) -> Iterator[Target]:
    inputs.write_chromosomes(work / "large.fa", 10**9)
    sources: list[dict[str, object]] = [
        {"name": "random", "path": "large.fa", "provenance": "real"},
        {
            "name": "bacteria",
            "path": [str(data / "genomes" / b) for b in inputs.BACTERIA],
            "provenance": "real",
        },
    ]
    sources = [source | {"kind": "dna", "origin": "benchmark"} for source in sources]
    built = _build(work, "large", sources)
    (work / "large.fa").unlink()

    audited = _audit(work, "large:1", "large:1")
    print("A corpus of 1 Gbp of random bases and the five bacteria, with the default split:")
    _table(["step", "s", "peak MB"], [["build", *_cost(built)], ["audit", *_cost(audited)]])
    cut = next(r for r in json.loads(built.output)["sources"][0]["removed"] if r["split"] == "train")
    print(f"Cut from the random bases by chance: {cut['symbols']:,} of {cut['of']:,} bases.\n")
    yield "1 Gbp: built and audited in under 2 GB", max(built.megabytes, audited.megabytes) < 1900
    yield "1 Gbp: passes its audit", json.loads((work / "result.json").read_text())["count"] == 0


def uneven(data: Path, work: Path) -> Iterator[Target]:
    """Unrelated random bases for the time. Then the same with planted copies, for what is found."""
    rows, targets = [], []
    for percent in (50, 80, 90):
        weights, seconds = inputs.composition(percent), []
        for size in (200_000, 2_000_000, 20_000_000):
            train = write_fasta(work / "train.fa", [("r", inputs.random_bases(1, size, weights))])
            held_out = write_fasta(work / "queries.fa", [("q", inputs.random_bases(2, size // 10, weights))])
            seconds.append(
                tools.run(work, tools.DOGMA, "data", "overlap", train, held_out, allowed=1).cpu_seconds
            )
        genome = inputs.random_bases(1, 2_000_000, weights)
        train = write_fasta(work / "train.fa", [("r", genome)])
        queries = write_fasta(work / "queries.fa", inputs.planted([genome], PLANTED_SEED, weights))
        found = [name.partition("_")[0] for name in tools.dogma(work, train, queries).found]
        recalls = [
            f"{found.count(str(identity)) / inputs.PLANTED_EACH:.1%}" for identity in inputs.IDENTITIES
        ]
        rows.append([f"{percent}%", *(f"{s:.1f}" for s in seconds), *recalls, found.count("shuffled")])
        targets.append(
            (
                f"{percent}% A+T: ten times both sides, at most 12 times the time",
                seconds[1] <= 12 * seconds[0],
            )
        )
    print("CPU seconds against a tenth as much held out, and copies found in 2 Mbp:")
    found_at = (f"found at {identity}%" for identity in inputs.IDENTITIES)
    _table(["A+T", "0.2 Mbp", "2 Mbp", "20 Mbp", *found_at, "shuffled flagged"], rows)
    yield from targets


def rows(data: Path, work: Path) -> Iterator[Target]:
    table, targets = [], []
    for kind in tables.WRITERS:
        held_out = tables.write(work / f"test.{kind}", tables.tickets(1, 100_000))
        copies = islice(tables.tickets(1, 100_000), 0, None, 100_000 // _COPIED_ROWS)
        train = tables.write(work / f"train.{kind}", chain(tables.tickets(2, 10**6 - _COPIED_ROWS), copies))
        compared = tools.run(work, tools.DOGMA, "data", "overlap", train, held_out, "-o", "json", allowed=1)
        sources = [
            {"name": split, "path": path.name, "kind": "files", "provenance": "synthetic", "split": split}
            for split, path in (("train", train), ("test", held_out))
        ]
        built = _build(work, "both", sources)
        for source in sources:
            _build(work, source["name"], [source])
        audited = _audit(work, "train:1", "test:1")
        counts = json.loads(compared.output)["count"], json.loads((work / "result.json").read_text())["count"]
        table.append(
            [
                kind,
                counts[1],
                f"{audited.seconds:.1f}",
                *(each for done in (audited, compared, built) for each in _cpu_cost(done)),
            ]
        )
        targets += [
            (f"{kind}: the copied rows are found, and no other", set(counts) == {_COPIED_ROWS}),
            (f"{kind}: audited in under 30 s and 1 GB", audited.seconds < 30 and audited.megabytes < 950),
        ]
        train.unlink()
        shutil.rmtree(work / "in")
    print(f"A million rows against 100,000, of which {_COPIED_ROWS} are among them:")
    _table(
        ["format", "found", "audit s", "CPU s", "MB", "`data overlap` CPU s", "MB", "build CPU s", "MB"],
        table,
    )
    yield from targets


PARTS: dict[str, Callable[[Path, Path], Iterator[Target]]] = {
    part.__name__: part for part in (planted, real, scaling, gigabase, uneven, rows)
}


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(PARTS)), help="Default: every part.")
def main(data: Path, only: Sequence[str]) -> None:
    peers = ("blastn", "minimap2", "mmseqs") if {"planted", "real"} & set(only or PARTS) else ()
    if missing := [tool for tool in peers if not shutil.which(tool)]:
        raise click.ClickException(f"Install {', '.join(missing)}.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(tools.THREADS)])
    warm()
    targets: list[Target] = []
    for part in only or PARTS:
        with tempfile.TemporaryDirectory(prefix="dogma-benchmark-") as work:
            targets += PARTS[part](data, Path(work))
    for name, met in targets:
        print("met   " if met else "MISSED", name)
    sys.exit(not all(met for _, met in targets))


def _build(work: Path, name: str, sources: Sequence[Mapping[str, object]]) -> Run:
    file = work / "corpus.yaml"
    file.write_text(json.dumps({"name": name, "version": "1", "sources": sources}))
    return tools.run(work, tools.DOGMA, "data", "build", file, "--store", work / "store", "-o", "json")


def _audit(work: Path, train: str, held_out: str) -> Run:
    """Runs the Job, which leaves its result in `work`, and deletes the store."""
    store = open_store(str(work / "store"))
    ours, theirs = (corpora.load(store, corpora.require(store, name).digest) for name in (train, held_out))
    trees.fetch(store, ours.train, work / "in" / "data")
    trees.fetch(store, theirs.held_out, work / "in" / "heldout")
    shutil.rmtree(work / "store")
    request = AuditRequest(detector="homology", version=DETECTOR_VERSIONS["homology"], prompts=PROMPTS)
    (work / "in" / "request.json").write_bytes(request.to_bytes())
    folders = f"DOGMA_IN={work / 'in'}", f"DOGMA_OUT={work}"
    return tools.run(work, "env", *folders, sys.executable, "-m", "dogma_corpus.audit")


def _bacteria(data: Path) -> list[bytes]:
    return sequences(*(data / "genomes" / name for name in inputs.BACTERIA))


def _real_pairs(data: Path, work: Path) -> Iterator[tuple[str, Path, Path]]:
    for name, (train, held_out) in PAIRS.items():
        write_fasta(work / "train.fa", numbered(sequences(data / "genomes" / train)))
        write_fasta(work / "queries.fa", numbered(inputs.windows(sequences(data / "genomes" / held_out))))
        yield name, work / "train.fa", work / "queries.fa"
    leakage = data / "leakage"
    yield "hashFrag's split", leakage / "hashfrag_train_split.fa", leakage / "hashfrag_test_split.fa"


def _in_turns(work: Path, train: Path, queries: Path) -> tuple[Search, Search]:
    """The quickest of a few alternating runs of DOGMA and blastn."""
    runs = [(tools.dogma(work, train, queries), tools.blastn(work, train, queries)) for _ in range(_REPEATS)]
    ours, blast = (min(side, key=lambda search: search.seconds) for side in zip(*runs, strict=True))
    return ours, blast


def _recall(ours: Search, blast: Search, lowest: float, below: float) -> tuple[int, int]:
    wanted = {name for name, identity in blast.found.items() if lowest <= identity < below}
    return len(wanted & ours.found.keys()), len(wanted)


def _half_the_time(name: str, ours: Search, blast: Search) -> Target:
    ratio = ours.seconds / blast.seconds
    return f"{name}: half of blastn's time ({ratio:.2f})", ratio <= 0.5


def _cost(done: Run) -> list[str]:
    return [f"{done.seconds:.1f}", f"{done.megabytes:.0f}"]


def _cpu_cost(done: Run) -> list[str]:
    return [f"{done.cpu_seconds:.1f}", f"{done.megabytes:.0f}"]


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(headings) + " |\n|---|" + "--:|" * (len(headings) - 1))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


if __name__ == "__main__":
    main()
