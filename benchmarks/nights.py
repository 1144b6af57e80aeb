"""What night N costs a loop that trains on from its live model, under `heldOut: NAME:latest`."""

import csv
import random
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import click

from dogma_corpus import audit, warm
from dogma_corpus.build import build
from dogma_protocol import blobs, corpora, series, transfer, trees
from dogma_protocol.store import Store, open_store
from dogma_protocol.trees import Tree
from tests.corpus.support import request
from tests.data.test_nights import nights
from tests.support.world import World

FIRST = date(2020, 1, 1)
SAMPLED_VERSIONS = 5
SPEC = "name: t\nsources: [{name: t, path: '*.csv', kind: files, provenance: synthetic, timeColumn: at}]"


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def write_days(folder: Path, days: int, rows: int) -> None:
    rng = random.Random(1)
    words = ["".join(rng.choices("bdefhiklmnoprsv", k=6)) for _ in range(20_000)]
    for number in range(days):
        day = FIRST + timedelta(number)
        with (folder / f"{day}.csv").open("w", newline="") as file:
            tickets = (
                [number * rows + n, day, " ".join(rng.choices(words, k=12)), n % 6] for n in range(rows)
            )
            csv.writer(file).writerows([["id", "at", "text", "team"], *tickets])


def earlier_versions(store: Store, train: str, count: int) -> list[str]:
    """The training trees of the nights so far, newest first: each lacks one more day."""
    files = trees.load(store, train).files
    days = sorted(files.keys() - {"index.json"})
    kept = (["index.json", *days[:n]] for n in range(count, 0, -1))
    return [blobs.put(store, Tree(files={path: files[path] for path in paths}).to_bytes()) for paths in kept]


def audit_seconds(store: Store, inputs: dict[str, str]) -> float:
    """With fetching its inputs, and without starting a process."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def work() -> None:
            transfer.fetch_inputs(store, inputs, folder)
            search, data = (
                (audit.audit, folder / "data") if "data" in inputs else (audit.audit_versions, folder)
            )
            assert search(request(), data, folder / "heldout", lambda done, total: None).count == 0

        return cpu_seconds(work)


def measure_data(night: int, rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch), open_store(f"{scratch}/store")
        write_days(folder, night + 2, rows)
        (folder / "corpus.yaml").write_text(SPEC)
        building = cpu_seconds(lambda: build(folder / "corpus.yaml", store))
        corpus = corpora.load(store, corpora.require(store, "t:latest").digest)
        versions, held_out = earlier_versions(store, corpus.train, night), {"heldout": corpus.held_out}
        assert versions[0] == corpus.train
        joint = audit_seconds(store, series.as_inputs(versions) | held_out)
        newest = audit_seconds(store, {"data": corpus.train} | held_out)
        sample = [versions[(2 * n + 1) * night // (2 * SAMPLED_VERSIONS)] for n in range(SAMPLED_VERSIONS)]
        each = sum(audit_seconds(store, {"data": tree} | held_out) for tree in sample) / SAMPLED_VERSIONS
    return [f"{seconds:.2f}" for seconds in (building, joint, newest, each * night)]


@click.command(help=__doc__)
@click.option("--night", "wanted", type=int, multiple=True, default=[36, 365])
@click.option("--rows", default=1000, help="Of each day.")
def main(wanted: tuple[int, ...], rows: int) -> None:
    warm.warm()
    world, done = World(), 0
    click.echo("CPU seconds. An audit of each version is estimated from five of them.")
    click.echo(
        "night | audit Jobs | engine | build | the one audit | the newest version alone | each version"
    )
    for night in sorted(wanted):
        nights(world, night - done - 1, first=done + 1)
        before, done = len(world.started("audit")), night
        engine = cpu_seconds(lambda night=night: nights(world, 1, first=night))
        assert world.live == f"evolve-{night}"
        jobs = len(world.started("audit")) - before
        click.echo(" | ".join([str(night), str(jobs), f"{engine:.2f}", *measure_data(night, rows)]))


if __name__ == "__main__":
    main()
