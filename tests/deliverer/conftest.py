import importlib
import json
import os
import subprocess
import sys
from datetime import timedelta

import pytest
import requests

from dogma.tools.attest import attestation, sign_moves, statement
from dogma_protocol import jobs, trees
from dogma_protocol.messages import DeliverRequest
from dogma_protocol.store.folder import FolderStore
from tests.infrastructure.processes import free_ports, serving
from tests.infrastructure.tools import python_tool, tool
from tests.proof.support import new_key
from tests.support.world import World, scores

_OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


class Pointer(World):
    """The real engine, whose moves become what a deliverer is handed."""

    def __init__(self, folder):
        super().__init__(FolderStore(folder / ".dogma"))
        self.folder, self.key, self.large_file = folder, new_key(folder), 0

    def promote(self):
        self.now += timedelta(minutes=1)
        self.play(scores(50 - self.cycle["rounds"]))
        return self._request()

    def roll_back(self):
        self.now += timedelta(minutes=1)
        self.request("rollback")
        return self._request()

    def deliver(self, request, kind, settings):
        """In this process, which loads each library once."""
        target = importlib.import_module(f"dogma_deliverer.{kind}")
        return target.deliver(
            request.replace(kind=kind, settings=settings), self._inputs(request) / "checkpoint"
        )

    def start(self, request, kind, settings, **env):
        """As a Job: with nothing but these variables."""
        inputs, outputs = self._inputs(request), self.folder / "out"
        outputs.mkdir(exist_ok=True)
        (outputs / "result.json").unlink(missing_ok=True)
        (inputs / "request.json").write_bytes(request.replace(kind=kind, settings=settings).to_bytes())
        env |= {"DOGMA_IN": str(inputs), "DOGMA_OUT": str(outputs), "HOME": str(self.folder), "PATH": ""}
        pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-m", "dogma_deliverer"], env=env, cwd=self.folder, **pipe)

    def run(self, request, kind, settings, **env):
        """The reference, or else the last line of the log."""
        with self.start(request, kind, settings, **env) as process:
            self.log = process.stdout.read()
        assert "Traceback" not in self.log
        assert "Please report" not in self.log, self.log
        if process.returncode:
            return self.log.splitlines()[-1]
        return json.loads((self.folder / "out/result.json").read_text())["reference"]

    def _inputs(self, request):
        return self.folder / f"in-{request.candidate}"

    def _request(self):
        ledger, state = self.ledger(), self.state
        sign_moves(ledger, ledger.head(), self.key)
        model, home = state.live_model, jobs.home_of(state.live_model.job)
        request = DeliverRequest(
            target="target",
            kind="",
            settings={},
            namespace="default",
            pointer="dna",
            revision=state.revision,
            candidate=model.candidate,
            checkpoint=model.checkpoint,
            uri=f"{self.store.uri}/{trees.folder_of(model.checkpoint, home)}",
            statement=statement(ledger, state.last_move),
            attestation=attestation(self.store, "default", "dna", state.last_move, self.key),
        )
        trees.fetch(self.store, model.checkpoint, self._inputs(request) / "checkpoint", home)
        return request

    def _train(self, task):
        result, outputs = super()._train(task)
        (folder := self.folder / f"trained-{task.subject}" / "sub folder").mkdir(parents=True)
        (folder / "wéights").write_text(task.subject)
        (folder / ".empty").touch()
        with (folder.parent / "large").open("wb") as file:
            file.truncate(self.large_file)
        return result, outputs | {
            "checkpoint": trees.put(self.store, folder.parent, home=jobs.home_of(task.id))
        }


@pytest.fixture
def pointer(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # Away from the developer's own logins.
    for name in [name for name in os.environ if name.startswith(("GIT_", "ORAS_", "DOCKER_"))]:
        monkeypatch.delenv(name)
    return Pointer(tmp_path)


@pytest.fixture
def registry(tmp_path):
    """The settings of an `oci` target."""
    host = f"127.0.0.1:{free_ports(1)[0]}"
    with serving(tool("crane"), "registry", "serve", f"--address={host}", folder=tmp_path) as server:
        server.wait_until(lambda: requests.get(f"http://{host}/v2/").ok)
        yield {"repository": f"{host}/models/dna", "plainHttp": True}


@pytest.fixture(scope="session")
def mlflow_url(tmp_path_factory):
    port, env = free_ports(1)[0], _OFFLINE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    options = [f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///mlflow.db"]
    program, folder = python_tool("mlflow", "3.19"), tmp_path_factory.mktemp("mlflow")
    with serving(program, "server", *options, folder=folder, env=env) as server:
        server.wait_until(lambda: requests.get(f"http://127.0.0.1:{port}/health").ok, 300)
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def client(mlflow_url):
    from dogma_deliverer.mlflow import MlflowClient  # Through the deliverer, which turns telemetry off.

    return MlflowClient(mlflow_url, mlflow_url)
