from tests.corpus.conftest import bench
from tests.engine.conftest import world

__all__ = ["bench", "world"]
