"""Many Cycles at once, on a real API server and S3 server. Pods are played: each stage lasts a random while."""

import argparse
import random
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from benchmarks.orchestration.common import finish_at_once, megabytes, percentile, watching
from dogma.kube.runtime.client import CANDIDATES, JOBS
from dogma.kube.runtime.objects import CANDIDATE_KEY, JOB_ID_KEY, STAGE_LABEL, name_of, uid_of
from dogma_protocol import blobs
from dogma_protocol.jobs import Job
from dogma_protocol.records import Json
from tests.infrastructure.kubernetes import run_api_server
from tests.infrastructure.s3 import run_s3_server
from tests.support.corpus import build_corpus
from tests.support.installed import Installed, install_crds
from tests.support.node import now
from tests.support.resources import cycle, eventually, pointer


class Timeline:
    """Gives each Job a running pod, ends it after a while, and notes when."""

    def __init__(self, installed: Installed, longest_stage: float) -> None:
        self._installed, self._longest, self._random = installed, longest_stage, random.Random(1)
        self._players: dict[str, threading.Thread] = {}
        self._is_over = threading.Event()
        self.created: dict[tuple[str, str], float] = {}
        self.finished: dict[tuple[str, str], float] = {}
        self.judged: dict[str, float] = {}

    def on_job(self, moment: float, job: Json) -> None:
        if uid_of(job) not in self._players:
            key = (job["metadata"]["labels"][STAGE_LABEL], job["metadata"]["labels"][CANDIDATE_KEY])
            self.created[key] = moment
            seconds = self._random.uniform(self._longest / 4, self._longest)
            self._players[uid_of(job)] = player = threading.Thread(
                target=self._play, args=[key, job, seconds]
            )
            player.start()

    def close(self) -> None:
        self._is_over.set()
        for player in self._players.values():
            player.join()

    def on_candidate(self, moment: float, body: Json) -> None:
        if body.get("status", {}).get("phase") in ("Promoted", "Rejected"):
            self.judged.setdefault(name_of(body), moment)

    def _play(self, key: tuple[str, str], job: Json, seconds: float) -> None:
        node, store = self._installed.node, self._installed.store
        pod = node.create_pod(job)
        node.set_status(pod, node.beside_publish(node.container("workload", running={"startedAt": now()})))
        if self._is_over.wait(seconds):
            return
        with tempfile.TemporaryDirectory() as scratch:
            finish_at_once(
                store,
                blobs.load(store, job["metadata"]["annotations"][JOB_ID_KEY], Job),
                Path(scratch),
                uid_of(pod),
            )
        self.finished[key] = time.perf_counter()
        node.set_status(pod, {"containerStatuses": [node.ended(name, 0) for name in ("workload", "publish")]})


def measure(installed: Installed, cycles: int, pointers: int, longest_stage: float) -> None:
    operator, timeline = installed.start_operator(), Timeline(installed, longest_stage)
    cluster, namespace, workload = installed.cluster, installed.namespace, {"command": ["played"]}
    with (
        closing(timeline),
        watching(cluster, JOBS, namespace, timeline.on_job),
        watching(cluster, CANDIDATES, namespace, timeline.on_candidate),
    ):
        start = time.perf_counter()
        cluster.apply(
            *(pointer(f"p{n}", evaluator={}) for n in range(pointers)),
            *(
                cycle(f"c{n}", livePointer=f"p{n % pointers}", trainer=workload, rounds=2)
                for n in range(cycles)
            ),
        )
        applied = time.perf_counter() - start
        names = [f"c{n}-1" for n in range(cycles)]
        eventually(lambda: all(("train", f"c{n}-2") in timeline.created for n in range(cycles)), 900)
        eventually(lambda: all(name in timeline.judged for name in names))
    waits = {
        "training ended, to challenge Job created": [
            timeline.created["challenge", n] - timeline.finished["train", n] for n in names
        ],
        "challenge ended, to verdict in status": [
            timeline.judged[n] - timeline.finished["challenge", n] for n in names
        ],
        "challenge ended, to next Job created": [
            timeline.created["train", n[:-1] + "2"] - timeline.finished["challenge", n] for n in names
        ],
    }
    print(
        f"{cycles} Cycles on {pointers} pointer(s); each stage lasts {longest_stage / 4:g} to {longest_stage:g} s"
    )
    started = max(timeline.created["train", name] for name in names) - start
    print(f"  all had their first Job {started:.1f} s after kubectl apply began, which took {applied:.1f} s")
    for name, seconds in waits.items():
        print(f"  {name}: median {percentile(seconds, 0.5):.2f} s, p95 {percentile(seconds, 0.95):.2f} s")
    print(
        f"  the operator's peak memory: {megabytes(Path(f'/proc/{operator.pid}/status').read_text(), 'VmHWM'):.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=200)
    parser.add_argument("--pointers", type=int, default=200)
    parser.add_argument("--longest-stage", type=float, default=120, help="seconds")
    options = parser.parse_args()
    with run_api_server() as api, run_s3_server() as s3, tempfile.TemporaryDirectory() as scratch:
        install_crds(api)
        with Installed(api, s3, Path(scratch)) as installed:
            installed.node.stop()
            build_corpus(Path(scratch), installed.store)
            measure(installed, options.cycles, options.pointers, options.longest_stage)


if __name__ == "__main__":
    main()
