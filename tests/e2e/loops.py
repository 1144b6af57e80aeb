"""Loops on the installed chart, each under names of its own so that tests can share one cluster."""

import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from dogma.kube.runtime.client import CANDIDATES, CYCLES, JOBS, PODS, POINTERS
from dogma.kube.runtime.objects import condition_of
from tests.support import resources
from tests.support.installed import client_for
from tests.support.resources import eventually


@contextmanager
def operator_away(cluster):
    cluster.kubectl("scale", "deployment/dogma-operator", "--replicas=0")
    try:
        cluster.kubectl("wait", "--for=delete", "pods", "--selector=app.kubernetes.io/component=operator")
        yield
    finally:
        cluster.kubectl("scale", "deployment/dogma-operator", "--replicas=1")


class Loop:
    def __init__(self, release, env):
        self.cluster, self.namespace, self.env = release.cluster, release.namespace, env
        self.client, self.image = client_for(release.cluster), release.images["operator"]
        self.name = f"t{secrets.token_hex(3)}"

    def toy(self, role, **env):
        return resources.toy(role, inline=True, **env) | {"image": self.image}

    def pointer(self, **spec):
        return resources.pointer(self.name, **{"evaluator": self.toy("judge")} | spec)

    def cycle(self, suffix="c", **spec):
        return resources.cycle(
            self.name + suffix, **{"livePointer": self.name, "trainer": self.toy("train")} | spec
        )

    def status(self, resource, name):
        return (self.client.get(resource, self.namespace, name) or {}).get("status", {})

    def candidate(self, suffix="c", number=1):
        return self.status(CANDIDATES, f"{self.name}{suffix}-{number}")

    def verdict(self, suffix="c", number=1, seconds=300):
        """Its status, once it has ended or stalled."""

        def ended():
            body = {"status": self.candidate(suffix, number)}
            return (condition_of(body, "Complete") or condition_of(body, "Stalled")) and body["status"]

        return eventually(ended, seconds)

    def own(self, resource):
        return self.client.items(resource, self.namespace, labelSelector=f"dogma.dev/pointer={self.name}")

    def dogma(self, *arguments):
        command = [Path(sys.executable).with_name("kubectl-dogma"), *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def remove(self):
        for body in self.client.items(CYCLES, self.namespace):
            if body["spec"]["livePointer"] == self.name:
                self.client.delete(CYCLES, self.namespace, body["metadata"]["name"])
        self.client.delete(POINTERS, self.namespace, self.name)
        eventually(
            lambda: (
                not self.own(JOBS)
                and not [pod for pod in self.own(PODS) if "deletionTimestamp" not in pod["metadata"]]
            )
        )
