from dogma.observing.traces import Trace, diagnose

__all__ = ["Trace", "diagnose"]
