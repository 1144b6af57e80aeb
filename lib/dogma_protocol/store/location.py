"""Turns what users type after `--store` into a store."""

import os
from pathlib import Path

from dogma_protocol.errors import BadInputError
from dogma_protocol.extras import needing
from dogma_protocol.store.base import Store
from dogma_protocol.store.folder import FolderStore


def open_store(location: Store | str | os.PathLike[str] | None = None) -> Store:
    """By default $DOGMA_STORE, or else .dogma. It writes nothing, so a reader never leaves an empty store behind."""
    if isinstance(location, Store):
        return location
    location = (os.environ.get("DOGMA_STORE") or ".dogma") if location is None else os.fspath(location)
    if location.lower().startswith("s3://"):
        with needing("s3", location):
            from dogma_protocol.store.s3 import S3Store
        return S3Store(location)
    if "://" in location or not location:
        raise BadInputError(f"{location!r} is not a store. Give a folder or s3://bucket/prefix.")
    try:
        return FolderStore(Path(location).expanduser())
    except RuntimeError:
        raise BadInputError(f"{location} begins with ~ and no user's name. Did you mean ~/?") from None
