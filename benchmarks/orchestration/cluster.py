"""Rounds of no-op workloads on a real kubelet, beside the same Jobs chained by `kubectl wait`.

python -m tests.e2e.harness up &
python -m tests.e2e.harness exec python -m benchmarks.orchestration.cluster
"""

import argparse
import os
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.orchestration.common import megabytes, percentile, watching
from dogma.kube.jobs import pods
from dogma.kube.runtime.client import JOBS, PODS, POINTERS
from dogma.kube.runtime.objects import JOB_ID_KEY, JOB_LABEL, STAGE_LABEL, name_of
from dogma_protocol import exits
from dogma_protocol.jobs import folder_of
from dogma_protocol.records import Json
from dogma_protocol.store import open_store
from tests.e2e.harness.release import Release
from tests.e2e.loops import Loop
from tests.support.corpus import build_corpus
from tests.support.resources import eventually

_IMPORTS = 5


def chained(loop: Loop, job: Json) -> float:
    """The same containers with no operator: the workload is an init container, so `publish` need not wait."""
    store, job_id = open_store(os.environ["DOGMA_STORE"]), job["metadata"]["annotations"][JOB_ID_KEY]
    store.delete(folder_of(job_id) + "manifest.json")  # Or `fetch` would find the work done, and end the pod.
    exits.tell(store, job_id, "chained", exits.Exit(succeeded=True, at=time.time()))
    spec = job["spec"]["template"]["spec"]
    *workload, publish = spec["containers"]
    env = [each for each in publish["env"] if each["name"] != "DOGMA_ATTEMPT"]
    publish = publish | {"env": [*env, {"name": "DOGMA_ATTEMPT", "value": "chained"}]}
    template = {"spec": spec | {"initContainers": spec["initContainers"] + workload, "containers": [publish]}}
    name = f"chained-{name_of(job)}"
    body = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"template": template},
    }
    start = time.perf_counter()
    loop.cluster.kubectl("create", "--filename=-", stdin=body)
    loop.cluster.kubectl("wait", "--for=condition=Complete", f"job/{name}", "--timeout=100s")
    elapsed = time.perf_counter() - start
    loop.client.delete(JOBS, loop.namespace, name)
    return elapsed


def until_challenged(loop: Loop, level: int) -> float:
    name = f"{loop.name}i-{level}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "level").write_text(str(1000 + level))
        loop.dogma("import", loop.name, folder, f"--name={name}")
    start = time.perf_counter()
    eventually(lambda: any(name in name_of(job) for job in loop.own(JOBS)), 300)
    elapsed = time.perf_counter() - start
    eventually(lambda: not loop.own(JOBS))
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--seconds", type=float, default=0, help="how long each workload lasts")
    options = parser.parse_args()
    rounds = options.rounds
    loop = Loop(Release.load(os.environ["DOGMA_E2E"]), dict(os.environ))
    with tempfile.TemporaryDirectory() as scratch:
        build_corpus(Path(scratch), open_store(os.environ["DOGMA_STORE"]))

    jobs: dict[str, tuple[float, Json]] = {}
    finished: dict[str, float] = {}
    revisions: dict[int, float] = {}

    def on_job(now: float, job: Json) -> None:
        if loop.name in name_of(job):
            jobs.setdefault(name_of(job), (now, job))

    def on_pod(now: float, pod: Json) -> None:
        if pods.has_ended(pod):
            finished.setdefault(pod["metadata"]["labels"].get(JOB_LABEL, ""), now)

    def on_pointer(now: float, pointer: Json) -> None:
        if name_of(pointer) == loop.name:
            revisions.setdefault(pointer.get("status", {}).get("revision", 0), now)

    cluster, namespace = loop.cluster, loop.namespace
    with (
        watching(cluster, JOBS, namespace, on_job),
        watching(cluster, PODS, namespace, on_pod),
        watching(cluster, POINTERS, namespace, on_pointer),
    ):
        judge, trainer = (loop.toy(role, TOY_SECONDS=options.seconds) for role in ("judge", "train"))
        cluster.apply(loop.pointer(evaluator=judge), loop.cycle(rounds=rounds, trainer=trainer))
        eventually(lambda: rounds in revisions, 60 * rounds)
        stages = list(jobs)
        noticed = [until_challenged(loop, level) for level in range(_IMPORTS)]
    loop.remove()

    to_job = [jobs[following][0] - finished[name] for name, following in pairwise(stages)]
    challenges = [name for name in stages if jobs[name][1]["metadata"]["labels"][STAGE_LABEL] == "challenge"]
    # After the first, a round has three Jobs: it ends by scoring the live model again.
    to_pointer = [revisions[number] - finished[name] for number, name in enumerate(challenges[::2], 1)]
    for label, waits in (("the next Job created", to_job), ("the pointer patched", to_pointer)):
        median, p95 = (percentile(waits, share) * 1000 for share in (0.5, 0.95))
        print(f"From a workload ending to {label}: median {median:.0f} ms, p95 {p95:.0f} ms, of {len(waits)}")

    print(f"From `dogma import` to its Job: at most {max(noticed):.1f} s, of {_IMPORTS}")

    ours = (revisions[rounds] - revisions[1]) / (rounds - 1)
    theirs = 3 * statistics.mean(chained(loop, jobs[name][1]) for name in stages[2 : 2 + 3 * (rounds // 3)])
    print(f"A round: {ours:.1f} s; chained by kubectl wait: {theirs:.1f} s; ratio {ours / theirs:.2f}")
    status = cluster.kubectl("exec", "deployment/dogma-operator", "--", "cat", "/proc/1/status")
    print(f"The idle operator: {megabytes(status, 'VmRSS'):.0f} MB")


if __name__ == "__main__":
    main()
