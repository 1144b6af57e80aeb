"""Tells a user which extra of the package brings a library that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from dogma_protocol.errors import BadInputError


@contextmanager
def needing(extra: str, who: str) -> Iterator[None]:
    """For the imports of what `who` needs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInputError(f"{who} needs {error.name}. Install dogma-operator[{extra}].") from error


def require(module: str, extra: str, who: str) -> None:
    """Without the cost of importing it."""
    with needing(extra, who):
        if find_spec(module) is None:
            raise ModuleNotFoundError(name=module)
