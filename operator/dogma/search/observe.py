from dogma.observing.observe import Observations, add, read

__all__ = ["Observations", "add", "read"]
