"""The chart as the end-to-end tests install it, and the record by which they find it."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.infrastructure.kubernetes import Cluster, CommandError
from tests.infrastructure.tools import ROOT

NAME, NAMESPACE = "dogma", "dogma-e2e"
CHART = ROOT / "helm/dogma"
STORE = "dogma-store"  # The name of its Service and of its Secret.


@dataclass(frozen=True)
class Release:
    kubeconfig: str
    images: dict  # operator, trainer, evaluator and perhaps seaweedfs
    own_node: bool  # If so there are two fake GPUs, and Services can be reached directly.
    name: str = NAME
    namespace: str = NAMESPACE

    @classmethod
    def load(cls, path):
        return cls(**json.loads(Path(path).read_text()))

    def save(self, path):
        path.write_text(json.dumps(asdict(self)))

    @property
    def cluster(self):
        return Cluster(Path(self.kubeconfig))

    @property
    def values(self):
        images = {role: image for role, image in self.images.items() if role not in ("seaweedfs", "pause")}
        # The GPUs are not real, so a Job that asks for one gets the CPU build too.
        images |= {"trainerCuda": images["trainer"], "evaluatorCuda": images["evaluator"]}
        seaweedfs = {"enabled": True, "persistence": {"enabled": False}}
        if "seaweedfs" in self.images:
            seaweedfs["image"] = self.images["seaweedfs"]
        jobs = {"allowedSecrets": ["tickets-reader"]}  # For examples/nightly.
        return {"images": images, "seaweedfs": seaweedfs, "jobs": jobs}

    def install(self, *options, chart=CHART):
        """Installs or upgrades, with `options` such as `--set=...`, and waits until it runs."""
        self.cluster.namespace(self.namespace)
        command = ["upgrade", "--install", self.name, chart, f"--namespace={self.namespace}", "--values=-"]
        older, deadline = self._restarts(), time.monotonic() + 300
        notes = self.cluster.helm(*command, *options, stdin=self.values)
        while True:
            try:
                self.cluster.kubectl("rollout", "status", "deployment", "--timeout=3s")
                return notes
            except CommandError:
                crashing = any(count > 1 for pod, count in self._restarts().items() if pod not in older)
                if crashing or time.monotonic() > deadline:
                    raise

    def _restarts(self):
        pods = self.cluster.get("pods", f"--selector=app.kubernetes.io/instance={self.name}")["items"]
        return {
            pod["metadata"]["name"]: sum(
                c["restartCount"] for c in pod["status"].get("containerStatuses", [])
            )
            for pod in pods
        }

    def uninstall(self):
        self.cluster.helm("uninstall", self.name, f"--namespace={self.namespace}", "--ignore-not-found")

    def erase(self):
        """Leaves the cluster as if DOGMA had never been on it. The bundled store goes too."""
        self.uninstall()
        crds = [
            name
            for name in self.cluster.kubectl("get", "crds", "-o=name").split()
            if name.endswith(".dogma.dev")
        ]
        self.cluster.kubectl("delete", *crds, f"namespace/{self.namespace}", "--wait=false")
        self.cluster.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        self.cluster.kubectl("wait", "--for=delete", *crds, f"namespace/{self.namespace}", "--timeout=100s")
