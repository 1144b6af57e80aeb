import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dogma_protocol.store import open_store
from tests.support.corpus import build_corpus
from tests.support.resources import TOY

DOGMA = Path(sys.executable).with_name("dogma")


class Laptop:
    """A folder in which a user types `dogma`."""

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "started.log"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("DOGMA_")} | {
            "TOY_LOG": str(self.log)
        }

    def write(self, *resources):
        (self.folder / "loop.yaml").write_text(yaml.safe_dump_all(resources))

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([DOGMA, *arguments], cwd=self.folder, env=self.env, **pipes)

    def dogma(self, *arguments, exits=0):
        process = self.start(*arguments)
        out, errors = process.communicate(timeout=600)
        assert process.returncode == exits, out + errors
        assert "Traceback" not in errors
        assert "unexpectedly" not in errors
        return subprocess.CompletedProcess(arguments, exits, out, errors)

    def run(self, *resources, exits=0):
        if resources:
            self.write(*resources)
        return self.dogma("run", "loop.yaml", exits=exits)

    def json(self, *arguments):
        return json.loads(self.dogma(*arguments, "-o", "json").stdout)

    def phases(self):
        return [candidate["phase"] for candidate in self.json("candidates", "dna")]

    def live(self):
        return (self.json("status", "dna")["live"] or {}).get("candidate")

    def notes(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def stored(self):
        return {
            path: path.read_bytes()
            for path in (self.folder / ".dogma").rglob("*")
            if path.is_file() and path.name != ".reserve"
        }


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    shutil.copy(TOY, folder)
    build_corpus(folder, open_store(str(folder / ".dogma")))
    return folder


@pytest.fixture
def laptop(template, tmp_path):
    return Laptop(shutil.copytree(template, tmp_path / "a folder"))
