"""Keeps a deletion from taking files that a build has just come to share.

A build skips the files that exist, and a deletion spares only those of registered versions. So a deletion announces
itself before it looks for versions, and a build looks for its files once it is registered and no deletion runs.
"""

import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from dogma_protocol import blobs, corpora, trees
from dogma_protocol.corpora import Corpus
from dogma_protocol.store import Store

_PREFIX = "sweeps/"
_ABANDONED_SECONDS = 3600  # One that was killed leaves its announcement behind.
_PATIENCE_SECONDS, _POLL_SECONDS = 60, 0.2
_PARALLEL_CHECKS = 8


@contextmanager
def announced(store: Store) -> Iterator[None]:
    key = f"{_PREFIX}{int(time.time())}-{secrets.token_hex(8)}"
    with store.making_room():
        store.create(key, [b"{}"])
    try:
        yield
    finally:
        store.delete(key)


def is_whole(store: Store, corpus: Corpus) -> bool:
    """For a corpus that has just been registered. False also if a deletion goes on for too long to tell."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    running = set(_running(store))  # Any that begins later sees the registration.
    while running := running & set(_running(store)):
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    for key in filter(store.exists, map(corpora.erasure_key, corpus.trees)):
        store.delete(key)
    keys = {
        blobs.key_of(file.digest) for tree in corpus.trees for file in trees.load(store, tree).files.values()
    }
    with ThreadPoolExecutor(_PARALLEL_CHECKS) as pool:
        return all(pool.map(store.exists, keys))


def _running(store: Store) -> Iterator[str]:
    oldest = time.time() - _ABANDONED_SECONDS
    return (key for key in store.list(_PREFIX) if int(key.removeprefix(_PREFIX).partition("-")[0]) > oldest)
