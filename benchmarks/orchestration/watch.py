"""From a watch's failing reading to the rollback: the real operator, API server, S3 server and Prometheus."""

import argparse
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.orchestration.common import percentile
from dogma.ledger.chain import Ledger
from dogma.ledger.events import RolledBack
from tests.infrastructure.kubernetes import run_api_server
from tests.infrastructure.s3 import run_s3_server
from tests.monitoring.prometheus import run_prometheus
from tests.support.corpus import build_corpus
from tests.support.installed import Installed, install_crds
from tests.support.resources import cycle, eventually, pointer, toy

TARGET_SECONDS = 2


def seconds_to_roll_back(installed: Installed, prometheus: str, name: str, size: int) -> float:
    """Until a reader of the store sees the entry."""
    rounds = {"livePointer": name, "trainer": toy("train", inline=True, TOY_BYTES=size)}
    installed.cluster.apply(pointer(name, inline=True), cycle(name, rounds=1, **rounds))
    installed.finish(name)
    queries = [{"name": "errors", "query": "vector(1)", "atMost": 0}]
    watch = {"prometheus": prometheus, "queries": queries, "duration": "10s", "interval": "1s"}
    installed.cluster.apply(pointer(name, inline=True, watch=watch), cycle(name, rounds=2, **rounds))
    ledger = Ledger(installed.store, installed.namespace, name)
    eventually(lambda: ledger.head().state.pinned)
    seen, rollback = time.time(), ledger.event(ledger.head().state.last_move).event
    assert isinstance(rollback, RolledBack)
    return seen - datetime.fromisoformat(rollback.readings[-1].time).timestamp()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    options, worst = parser.parse_args(), 0.0
    with run_api_server() as api, run_s3_server() as s3, tempfile.TemporaryDirectory() as scratch:
        install_crds(api)
        folder, settings = Path(scratch), {"allowedHosts": ["127.0.0.1"]}
        with run_prometheus(folder) as prometheus, Installed(api, s3, folder, outbound=settings) as installed:
            build_corpus(folder, installed.store)
            installed.start_operator()
            # A rollback first hashes the model that it restores, if that is no larger than 256 MiB.
            for size, runs in ((1_000, options.runs), (250_000_000, 1)):
                seconds = [
                    seconds_to_roll_back(installed, prometheus.url, f"p{size}-{n}", size) for n in range(runs)
                ]
                print(
                    f"{size:,} bytes: median {percentile(seconds, 0.5):.2f} s, longest {max(seconds):.2f} s"
                )
                worst = max(worst, *seconds)
    raise SystemExit(worst >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
