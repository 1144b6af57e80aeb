"""What these benchmarks share."""

import json
import math
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from dogma.kube.runtime.client import Endpoint
from dogma_protocol import transfer
from dogma_protocol.jobs import Job
from dogma_protocol.records import Json
from dogma_protocol.store import Store, open_store
from tests.infrastructure.kubernetes import Cluster
from tests.infrastructure.tools import tool
from tests.support.corpus import build_corpus
from tests.support.resources import TOY

DOGMA = Path(sys.executable).with_name("dogma")


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def laptop(folder: Path, *resources: Json) -> Path:
    """A folder with the toy workloads, their corpus, and these resources as loop.yaml."""
    if not folder.exists():
        folder.mkdir(parents=True)
        shutil.copy(TOY, folder)
        build_corpus(folder, open_store(str(folder / ".dogma")))
    (folder / "loop.yaml").write_text(yaml.safe_dump_all(resources))
    return folder


def time_dogma(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([DOGMA, "--store=.dogma", *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def finish_at_once(store: Store, job: Job, scratch: Path, attempt: str) -> None:
    """Commits outputs for a Job without running anything. Each round scores a little better than the last."""
    request = job.request
    level = 900 - int(request["candidate"].rpartition("-")[2]) / 128
    if job.stage == "train":
        result = {
            "hyperparameters": request["hyperparameters"],
            "drawn": {"train": 1},
            "codeRevision": "none",
        }
        (scratch / "checkpoint").mkdir(exist_ok=True)
        (scratch / "checkpoint/level").write_text(str(level))
        (scratch / "checkpoint/name").write_text(request["candidate"])
    else:
        contract = request["contract"]
        result = {
            "metrics": {"testPerplexity": level, "validationPerplexity": level},
            "probes": [
                {"name": p["name"], "seed": s, "passed": True}
                for p in contract["probes"]
                for s in contract["seeds"]
            ],
            "architecture": {"attention": False, "features": ["toy"]},
        }
    (scratch / "result.json").write_text(json.dumps(result))
    transfer.publish(store, job, scratch, attempt, 0)


@contextmanager
def watching(
    cluster: Cluster, resource: Endpoint, namespace: str, on_change: Callable[[float, Json], None]
) -> Iterator[None]:
    """Calls back with each object as it is added or changed, and the moment that the API server said so."""
    command = [tool("kubectl"), "get", "--raw", f"{resource.path(namespace)}?watch=1&resourceVersion=0"]
    with subprocess.Popen(command, env=cluster.environ(), stdout=subprocess.PIPE) as process:

        def read() -> None:
            for line in process.stdout or ():
                now = time.perf_counter()
                if line.endswith(b"\n") and (event := json.loads(line))["type"] in ("ADDED", "MODIFIED"):
                    on_change(now, event["object"])

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield
        finally:
            process.kill()
            reader.join()


def megabytes(process_status: str, field: str) -> float:
    """A field of /proc/PID/status."""
    return (
        next(int(line.split()[1]) for line in process_status.splitlines() if line.startswith(field))
        * 1024
        / 1e6
    )
