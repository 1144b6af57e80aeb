import pytest

from dogma_protocol.store.folder import FolderStore
from tests.serving.support import Shop
from tests.support.commands import InProcess


@pytest.fixture
def shop(tmp_path):
    return Shop(FolderStore(tmp_path / ".dogma"))


@pytest.fixture
def user(tmp_path):
    """Types `dogma` beside the shop's store."""
    return InProcess(tmp_path)
