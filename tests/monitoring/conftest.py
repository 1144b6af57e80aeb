from tests.chart.conftest import helm, render
from tests.engine.conftest import world
from tests.operator.conftest import cluster, dogma, settings

__all__ = ["cluster", "dogma", "helm", "render", "settings", "world"]
