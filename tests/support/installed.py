"""The real operator, as a process under the chart's own RBAC, on a real API server and S3 server."""

import json
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import yaml

from dogma.kube.runtime.client import CANDIDATES, CYCLES, POINTERS, Client
from dogma.kube.runtime.objects import name_of
from tests.infrastructure.processes import free_ports
from tests.infrastructure.tools import ROOT
from tests.support.node import Node
from tests.support.resources import eventually

BIN = Path(sys.executable).parent
IMAGES = {
    name: f"dogma-{name.lower()}:test"
    for name in ("operator", "trainer", "trainerCuda", "evaluator", "evaluatorCuda", "deliverer")
}


def install_crds(cluster):
    cluster.kubectl("apply", "--server-side", "--force-conflicts", f"--filename={ROOT / 'crds'}")
    cluster.kubectl("wait", "--for=condition=Established", f"--filename={ROOT / 'crds'}")


def client_for(cluster):
    with mock.patch("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", str(cluster.kubeconfig)):
        return Client()


class Installed(ExitStack):
    """One namespace with its own store, operator and node."""

    def __init__(self, api_server, s3_server, folder, location=None, namespace=None, **settings):
        super().__init__()
        self.namespace, self.folder, self.s3 = api_server.namespace(namespace), folder, s3_server
        self.cluster = api_server.in_namespace(self.namespace)
        self.client, self.store = client_for(self.cluster), s3_server.store(location)
        chart = self.cluster.helm(
            "template", "dogma", ROOT / "helm/dogma", "--set=store.uri=s3://unused", "--set=store.secret=keys"
        )
        kinds = ("ServiceAccount", "Role", "RoleBinding", "ClusterRole")
        self.cluster.apply(*(each for each in yaml.safe_load_all(chart) if each and each["kind"] in kinds))
        self.account = self.cluster.as_service_account(self.namespace, "dogma-operator")
        self.settings = {
            "namespaces": [self.namespace],
            "images": IMAGES,
            "store": {"secret": "keys"},
        } | settings
        self.operators = []
        self.node = self.enter_context(Node(self.client, self.namespace, self.store))
        self.callback(self.stop_operators)

    def start_operator(self, env=None, *, wait=True):
        health, metrics = free_ports(2)
        config, log = self.folder / f"operator-{health}.json", self.folder / f"operator-{health}.log"
        settings = {"address": "127.0.0.1", "healthPort": health, "metricsPort": metrics} | self.settings
        host = f"[{settings['address']}]" if ":" in settings["address"] else settings["address"]
        config.write_text(json.dumps(settings))
        variables = (
            self.account.env
            | {"DOGMA_STORE": self.store.uri, "DOGMA_OPERATOR_CONFIG": str(config)}
            | (env or {})
        )
        with log.open("w") as file:
            process = subprocess.Popen(
                [BIN / "dogma", "operator"], env=self.s3.environ() | variables, stdout=file, stderr=file
            )
        process.log, process.metrics_port = log, metrics
        self.operators.append(process)

        def is_healthy():
            assert process.poll() is None, log.read_text()
            with suppress(OSError):
                return urllib.request.urlopen(f"http://{host}:{health}/healthz", timeout=5).status == 200

        if wait:
            eventually(is_healthy)
        return process

    def stop_operators(self):
        for process in self.operators:
            process.kill()
            process.wait()

    def log_lines(self):
        return [
            json.loads(line) for process in self.operators for line in process.log.read_text().splitlines()
        ]

    def status(self, resource, name):
        return (self.client.get(resource, self.namespace, name) or {}).get("status", {})

    def pointer(self, name="dna"):
        return self.status(POINTERS, name)

    def cycle(self, name="evolve"):
        return self.status(CYCLES, name)

    def candidate(self, name):
        return self.status(CANDIDATES, name)

    def live(self):
        return self.pointer().get("live", {}).get("candidate")

    def names(self, resource):
        return [name_of(body) for body in self.client.items(resource, self.namespace)]

    def finish(self, name="evolve", phase="Complete"):
        """Waits until the Cycle's present spec has brought it to `phase`."""

        def reached():
            body = self.client.get(CYCLES, self.namespace, name)
            status = body.get("status", {})
            return (status.get("observedGeneration"), status.get("phase")) == (
                body["metadata"]["generation"],
                phase,
            ) and status

        return eventually(reached)

    def kubectl_dogma(self, *arguments, cluster=None, exits=0):
        env = self.s3.environ() | (cluster or self.cluster).env
        done = subprocess.run(
            [BIN / "kubectl-dogma", *arguments], env=env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(exits)
