"""The platform tutorial on a laptop. tests/e2e/test_nightly.py does what it says of a cluster."""

import json
import re

import pytest
import yaml

from tests.infrastructure.tools import ROOT
from tests.manual.pages import Reader, blocks

PAGE = "tutorials/own-model.md"
EXAMPLE = ROOT / "examples/nightly"


def test_its_yaml_is_the_examples():
    def essence(text):
        resource = yaml.safe_load(text)
        return resource["apiVersion"], resource["kind"], resource["metadata"]["name"], resource["spec"]

    files = [(EXAMPLE / name).read_text() for name in ("corpus.yaml", "pointer.yaml", "cycle.yaml")]
    assert list(map(essence, blocks(PAGE, "yaml"))) == list(map(essence, files))


@pytest.mark.slow
def test_its_commands_print_what_it_shows_and_end_on_the_first_model(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    _, *on_a_laptop, _ = commands = blocks(PAGE, "sh")
    assert "pip install" in commands[0] and commands[-1].startswith("kubectl")
    reader = Reader(tmp_path)

    # `set -e` would let the left side of an && fail.
    said = reader.types("exec 2>&1\n" + "".join(on_a_laptop).replace(" && ", "\n"))

    [shown] = [block for block in blocks(PAGE, "") if "Promoted" in block]
    assert [line for line in re.findall(r"^ *(\w.*)", shown, re.M) if line not in said] == []
    assert any((tmp_path / "tickets/live").iterdir())
    status = json.loads(reader.types("cd tickets; dogma status tickets -o json"))
    assert (status["live"]["candidate"], status["pinned"]) == ("nightly-1", False)
