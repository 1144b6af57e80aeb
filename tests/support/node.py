"""Stands in for the Job controller, the garbage collector and the kubelet beside a real API server.

It creates real Pods from our real Jobs, so admission sees them, and runs their workloads as local processes.
What only a kubelet can show is in tests/e2e.
"""

import base64
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from dogma.kube.jobs.pods import has_ended
from dogma.kube.runtime.client import JOBS, PODS, ApiError, Endpoint
from dogma.kube.runtime.objects import JOB_ID_KEY, controller_of, name_of, stamp_of, uid_of
from dogma_protocol import blobs, exits, transfer
from dogma_protocol.errors import DogmaError
from dogma_protocol.jobs import Job
from dogma_protocol.pod import REFUSED, UNFINISHED
from tests.support.resources import eventually


class Node:
    def __init__(self, client, namespace, store):
        self.client, self.namespace, self.store = client, namespace, store
        self.image_id = "judge@sha256:" + "a" * 64
        self.holds = lambda job: False  # Jobs to leave without a pod for now.
        self.mishaps = []  # For the next pods: "pull", "evict" or "fetch".
        self.jobs, self.errors = [], []  # Every Job that got a pod.
        self.runs, self.commits = [], {}  # When workloads began, and when each Job first committed.
        self._pods = {}  # By their Job.
        self._processes, self._stop = {}, threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def stop(self):
        self._stop.set()
        self._thread.join()

    def __exit__(self, *_):
        self.stop()
        for process in self._processes.values():
            process.kill()
        assert self.errors == []

    def started(self, stage):
        labels = (job["metadata"]["labels"] for job in self.jobs)
        return [each.get("dogma.dev/candidate") for each in labels if each["dogma.dev/stage"] == stage]

    def finish_without_operator(self):
        """Runs the held Job as if the operator's last act had been to tell `publish` of the workload's exit."""
        self.holds = lambda job: False
        [pod] = eventually(lambda: [pod for pod in self.client.items(PODS, self.namespace) if has_ended(pod)])
        job_id = pod["metadata"]["annotations"][JOB_ID_KEY]
        exits.tell(self.store, job_id, uid_of(pod), exits.Exit(succeeded=True, at=time.time()))
        eventually(lambda: job_id in self.commits)

    def set_status(self, pod, status):
        path = PODS.path(self.namespace, name_of(pod), "status")
        self.client._json("PATCH", path, {"status": status}, tolerated=(404,))

    def _watch(self):
        while not self._stop.wait(0.05):
            try:
                pods, jobs = (self.client.items(kind, self.namespace) for kind in (PODS, JOBS))
                placed = {controller_of(pod)["uid"] for pod in pods}
                for job in jobs:
                    if uid_of(job) in self._pods.keys() - placed:
                        self._count_as_lost(job)
                    if (
                        uid_of(job) not in map(uid_of, self.jobs)
                        and not self.holds(job)
                        and not job["spec"]["suspend"]
                    ):
                        self._start(job)
                for pod in pods:
                    if controller_of(pod)["uid"] not in map(uid_of, jobs):
                        self.client.delete(PODS, self.namespace, name_of(pod))
                        with suppress(KeyError):
                            self._processes.pop(uid_of(pod)).kill()
            except ApiError as error:
                self.errors.append(error)

    def create_pod(self, job):
        template = job["spec"]["template"]
        owner = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "name": name_of(job),
            "uid": uid_of(job),
            "controller": True,
        }
        metadata = {
            "generateName": f"{name_of(job)}-",
            "namespace": self.namespace,
            "ownerReferences": [owner],
        }
        self.jobs.append(job)
        return self.client.create(
            PODS, {"metadata": template["metadata"] | metadata, "spec": template["spec"]}
        )

    def _start(self, job):
        pod = self._pods[uid_of(job)] = self.create_pod(job)
        threading.Thread(target=self.run, args=[pod], daemon=True).start()

    def _count_as_lost(self, job):
        if process := self._processes.pop(uid_of(self._pods.pop(uid_of(job))), None):
            process.kill()
        self.client._json(
            "PATCH",
            JOBS.path(self.namespace, name_of(job), "status"),
            {"status": {"failed": 1}},
            tolerated=(404,),
        )

    def run(self, pod):
        if self.mishaps and not self._survives(pod, self.mishaps.pop()):
            return
        workload = pod["spec"]["containers"][0]
        command = [word.replace("$$", "$") for word in workload["command"]]
        env = {each["name"]: self._value_of(each) for each in workload["env"]}
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder, "in"), Path(folder, "out")
            outputs.mkdir()
            try:
                job = blobs.load(self.store, pod["metadata"]["annotations"][JOB_ID_KEY], Job)
                transfer.fetch(self.store, job, inputs)
            except DogmaError as error:
                self.set_status(pod, {"initContainerStatuses": [self.ended("fetch", REFUSED, str(error))]})
                return
            self.runs.append((job.id, time.monotonic()))
            env |= {"DOGMA_IN": str(inputs), "DOGMA_OUT": str(outputs), "PATH": os.defpath}
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = self._processes[uid_of(pod)] = subprocess.Popen(
                [sys.executable, *command[1:]], env=env, **pipes
            )
            self.set_status(
                pod, self.beside_publish(self.container("workload", running={"startedAt": now()}))
            )
            follower = transfer.Follower(self.store, job, outputs)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    log = process.communicate(timeout=0.2)[0]
                    break
                follower.catch_up()
            if self._is_gone(pod):
                return
            workload = self.ended("workload", process.returncode, log)
            self.set_status(pod, self.beside_publish(workload))
            while not (ending := exits.find(self.store, job.id, uid_of(pod))):
                if self._stop.wait(0.05) or self._is_gone(pod):
                    return
            publish = self.ended("publish", 0 if ending.succeeded else UNFINISHED)
            if ending.succeeded:
                try:
                    transfer.publish(self.store, job, outputs, uid_of(pod), time.monotonic() - started)
                    self.commits.setdefault(job.id, time.monotonic())
                except DogmaError as error:
                    publish = self.ended("publish", REFUSED, str(error))
            self.set_status(pod, {"containerStatuses": [workload, publish]})

    def _value_of(self, variable):
        if named := variable.get("valueFrom", {}).get("secretKeyRef"):
            secret = self.client.get(Endpoint("v1", "secrets"), self.namespace, named["name"])
            return base64.b64decode(secret["data"][named["key"]]).decode()
        return variable.get("value", "").replace("$$", "$")

    def _is_gone(self, pod):
        return uid_of(pod) not in self._processes or self._stop.is_set()

    def _survives(self, pod, mishap):
        pulling = self.container("workload", waiting={"reason": "ImagePullBackOff", "message": "no answer"})
        states = {
            "pull": self.beside_publish(pulling),
            "evict": {"phase": "Failed", "reason": "Evicted", "message": "The node was low on disk."},
            "fetch": {"initContainerStatuses": [self.ended("fetch", 1, "The store is away.")]},
        }
        self.set_status(pod, states[mishap])
        return mishap == "pull" and not self._stop.wait(3)

    def beside_publish(self, workload):
        """A pod's status while `publish` runs."""
        return {"containerStatuses": [workload, self.container("publish", running={"startedAt": now()})]}

    def container(self, name, **state):
        image_id = "" if "waiting" in state else self.image_id
        return {
            "name": name,
            "state": state,
            "image": "x",
            "imageID": image_id,
            "ready": False,
            "restartCount": 0,
        }

    def ended(self, name, code, message="", reason="Error"):
        ending = {"exitCode": code, "reason": reason, "finishedAt": now(), "message": message if code else ""}
        return self.container(name, terminated=ending)


def now():
    return stamp_of(datetime.now(UTC))
