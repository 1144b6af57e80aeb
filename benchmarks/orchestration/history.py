"""Every command, a round and an operator restart, after 10 rounds and after 10,000."""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks.orchestration.common import finish_at_once, laptop, time_dogma
from dogma.ledger.chain import Ledger
from dogma.local import manifests
from dogma.loop.reconcile import Reconciler
from dogma.loop.runner import Task
from dogma_protocol.jobs import Manifest
from dogma_protocol.store import Store, open_store
from tests.infrastructure.kubernetes import run_api_server
from tests.infrastructure.s3 import S3Server
from tests.support.installed import Installed, install_crds
from tests.support.resources import cycle, eventually, pointer

REPEATS = 7


class InstantRunner:
    def __init__(self, store: Store, scratch: Path) -> None:
        self._store, self._scratch = store, scratch

    def observe(self, task: Task) -> None:
        return None

    def ensure(self, task: Task) -> None:
        finish_at_once(self._store, task.job, self._scratch, "instant")

    def has_rival(self, task: Task) -> bool:
        return False

    def cancel_others(self, wanted: Collection[str]) -> None:
        return None

    def image_id(self, task: Task, manifest: Manifest) -> None:
        return None


def write_history(folder: Path, rounds: int) -> None:
    """Through the real engine and store. Every round promotes, which is the most that history can weigh."""
    laptop(folder, pointer(), cycle(rounds=rounds))
    store, specs = (
        open_store(str(folder / ".dogma")),
        manifests.read([folder / "loop.yaml"], "bench").loops[0].specs(),
    )
    with tempfile.TemporaryDirectory() as scratch, mock.patch("os.fsync"):
        reconciler = Reconciler(Ledger(store, "bench", "dna"), InstantRunner(store, Path(scratch)))
        while list(reconciler.reconcile(lambda: specs))[-1].wanted:
            pass


def dogma(*arguments: str) -> Callable[[Path], float]:
    return lambda folder: time_dogma(folder, "-n", "bench", *arguments)


def one_more_round(folder: Path) -> float:
    done = Ledger(open_store(str(folder / ".dogma")), "bench", "dna").head().state.counts("evolve").round
    return dogma("run", "loop.yaml")(laptop(folder, pointer(), cycle(rounds=done + 1)))


def restart(installed: Installed, folder: Path) -> float:
    """From the process's start until it has rebuilt a status that was lost."""
    lost = json.dumps({"status": None})
    installed.cluster.kubectl("patch", "livepointer/dna", "--subresource=status", "--type=merge", "-p", lost)
    start = time.perf_counter()
    installed.start_operator({"DOGMA_STORE": str(folder / ".dogma")})
    eventually(installed.live)
    elapsed = time.perf_counter() - start
    installed.stop_operators()
    return elapsed


def compare(name: str, measure: Callable[[Path], float], folders: list[Path], repeats: int = REPEATS) -> None:
    rows = [[measure(folder) for folder in folders] for _ in range(repeats)]
    short, long = map(statistics.median, zip(*rows, strict=True))
    print(f"| {name} | {short:.2f} | {long:.2f} | {long / short:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10_000)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, "short"), Path(scratch, "long")]
        for folder, count in zip(folders, (10, rounds), strict=True):
            write_history(folder, count)
        print(f"| seconds, median | 10 rounds | {rounds:,} rounds | ratio |\n|---|--:|--:|--:|")
        compare("`dogma run`, one more round", one_more_round, folders)
        for command in (["--help"], ["status", "dna"], ["explain", "evolve-5"], ["pull", "dna", "model"]):
            compare(f"`dogma {command[0]}`", dogma(*command), folders)
        for command in (["candidates", "dna"], ["history", "dna"], ["verify", "dna"]):
            compare(f"`dogma {command[0]}`, which reads it all", dogma(*command), folders, repeats=1)
        unused = S3Server("http://127.0.0.1:1", "unused", "unused")
        with run_api_server() as api, Installed(api, unused, Path(scratch), namespace="bench") as installed:
            install_crds(api)
            installed.node.holds = lambda job: True
            installed.cluster.apply(pointer(inline=True), cycle(inline=True))
            compare("operator restart", partial(restart, installed), folders, repeats=5)


if __name__ == "__main__":
    main()
