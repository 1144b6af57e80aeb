"""Gives a file that a user asked for its name only once it is whole."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dogma_protocol.errors import BadInputError


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write. After an error, what was at `path` is as it was."""
    draft = path.parent / f".dogma-{secrets.token_hex(4)}"
    try:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInputError(f"Cannot write {path}: {error.strerror}. Give another path.") from error
