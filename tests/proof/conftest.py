import pytest

from dogma_protocol.store.folder import FolderStore
from tests.proof.support import new_key
from tests.support.commands import InProcess
from tests.support.world import World, scores


@pytest.fixture
def key(tmp_path):
    return new_key(tmp_path)


@pytest.fixture
def world():
    """Two promotions, with a rejection between them."""
    world = World()
    world.play(scores(9), scores(10), scores(8))
    return world


@pytest.fixture
def on_disk(tmp_path):
    """The same, where `user` finds it."""
    world = World(FolderStore(tmp_path / ".dogma"))
    world.play(scores(9), scores(10), scores(8))
    return world


@pytest.fixture
def user(tmp_path):
    return InProcess(tmp_path)
