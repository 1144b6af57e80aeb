import shutil
from pathlib import Path

import pytest

from dogma_protocol.store import open_store
from tests.laptop.conftest import Laptop
from tests.support.commands import InProcess
from tests.support.corpus import build_corpus
from tests.support.resources import TOY


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    for script in (TOY, Path(__file__).with_name("workloads.py")):
        shutil.copy(script, folder)
    build_corpus(folder, open_store(str(folder / ".dogma")))
    return folder


@pytest.fixture
def laptop(prepared, tmp_path):
    return InProcess(shutil.copytree(prepared, tmp_path / "a folder"))


@pytest.fixture
def shell(laptop):
    """The same folder, through the installed command."""
    return Laptop(laptop.folder)
