"""The manual's code blocks, and a reader who types them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.infrastructure.tools import ROOT

MANUAL = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


def blocks(page, language):
    """`page` is below docs/, or absolute. Output has no language."""
    found = FENCE.findall((MANUAL / page).read_text(encoding="utf-8"))
    return [text for marked, text in found if marked == language]


class Reader:
    """Has `dogma` on the path, and nothing else set up."""

    def __init__(self, home):
        self.home = home
        self.environment = {
            name: value for name, value in os.environ.items() if not re.match("DOGMA_|PYTHONPATH", name)
        } | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "HF_HOME": str(home / "cache"),
            "HF_HUB_OFFLINE": "1",
        }

    def runs(self, *command):
        done = subprocess.run(
            command, cwd=self.home, env=self.environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def types(self, script):
        return self.runs("bash", "-e", "-o", "pipefail", "-c", script)
