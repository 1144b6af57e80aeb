"""The `publish` container as a real process, beside outputs that the test writes as a workload would."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from dogma_protocol import blobs, exits, jobs, transfer, trees
from dogma_protocol.exits import Exit
from dogma_protocol.pod import UNFINISHED
from dogma_protocol.store import open_store
from tests.support.resources import eventually

JOB = jobs.Job(stage="train", scope="test", request={"round": 1}, inputs={})


class Pod:
    def __init__(self, folder):
        self.folder, self.store = folder, open_store(str(folder / "store"))
        blobs.put(self.store, JOB.to_bytes())
        transfer.fetch(self.store, JOB, folder / "in")

    def write(self, files):
        for name, content in files.items():
            (path := self.folder / "out" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)

    def snapshot(self, step):
        self.write({"resume/.draft/step": str(step)})
        (self.folder / "out/resume/.draft").rename(self.folder / f"out/resume/step-{step}")

    def resumes_from(self):
        transfer.fetch(self.store, JOB, self.folder / "next")
        return (step := self.folder / "next/resume/step").exists() and int(step.read_text())

    def tell(self, *, succeeded=True, attempt="this", at=None):
        exits.tell(self.store, JOB.id, attempt, Exit(succeeded=succeeded, at=at or time.time()))

    @property
    def manifest(self):
        return jobs.find_manifest(self.store, JOB.id)

    @contextmanager
    def publishing(self, rank=0):
        env = {"STORE": str(self.folder / "store"), "JOB": JOB.id, "ATTEMPT": "this", "RANK": str(rank)}
        env |= {"IN": str(self.folder / "in"), "OUT": str(self.folder / "out")}
        command = [sys.executable, "-m", "dogma_protocol.pod", "publish"]
        with subprocess.Popen(
            command, env={f"DOGMA_{name}": value for name, value in env.items()}
        ) as process:
            try:
                yield process
            finally:
                process.kill()


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path)


def test_outputs_that_look_finished_are_read_only_once_the_operator_says_that_the_workload_has_ended(pod):
    began = time.time() - 5000
    os.utime(pod.folder / "in/request.json", (began, began))
    pod.write({"result.json": "{}", "checkpoint/weights": "early"})
    pod.tell(attempt="an earlier pod")
    with pod.publishing() as publish:
        for step in (1, 2):  # So it has had time to look.
            pod.snapshot(step)
            eventually(lambda: pod.resumes_from() == step)  # noqa: B023
        assert pod.manifest is None
        pod.write({"checkpoint/weights": "final"})
        pod.tell(at=began + 60)
        assert publish.wait(30) == 0
    trees.fetch(pod.store, pod.manifest.checkpoint, pod.folder / "got", jobs.home_of(JOB.id))
    assert (pod.folder / "got/weights").read_text() == "final"
    assert pod.manifest.seconds == pytest.approx(60, abs=1.1), "the wait for the operator was counted"


def test_after_a_failure_the_last_snapshot_is_kept_and_nothing_is_published(pod):
    pod.write({"result.json": "{}", "checkpoint/weights": "half"})
    pod.snapshot(7)
    pod.tell(succeeded=False)
    with pod.publishing() as publish:
        assert publish.wait(30) == UNFINISHED
    assert (pod.manifest, pod.resumes_from()) == (None, 7)


def test_a_workload_that_is_stopped_and_then_exits_with_0_leaves_only_its_snapshot(pod):
    """As when a node shuts down before its kubelet has said so."""
    pod.snapshot(1)
    with pod.publishing() as publish:
        eventually(pod.resumes_from)
        publish.terminate()
        pod.snapshot(2)
        pod.write({"checkpoint/weights": "half", "result.json": "{}"})
        pod.tell()
        assert publish.wait(30) == UNFINISHED
    assert (pod.manifest, pod.resumes_from()) == (None, 2)


def test_only_the_first_rank_publishes(pod):
    pod.write({"result.json": "{}", "checkpoint/weights": "a shard"})
    pod.tell()
    with pod.publishing(rank=1) as publish:
        assert publish.wait(30) == 0
    assert pod.manifest is None
