from tests.laptop.conftest import laptop, template
from tests.operator.conftest import cluster

__all__ = ["cluster", "laptop", "template"]
