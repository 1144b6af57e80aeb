"""Bytes named by their SHA-256: written once, verified whenever they are read."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import partial
from io import BufferedReader
from typing import BinaryIO, TypeVar, cast

from dogma_protocol.errors import BadOutputError, CorruptError, DogmaError, NotFoundError
from dogma_protocol.records import Stored, digest_of, hex_of
from dogma_protocol.store import CHUNK_BYTES, Store

S = TypeVar("S", bound=Stored)


def key_of(digest: str) -> str:
    return f"blobs/{hex_of(digest)[:2]}/{hex_of(digest)}"


def put(store: Store, data: bytes) -> str:
    digest = digest_of(data)
    if not store.exists(key_of(digest)):
        store.create(key_of(digest), [data])
    return digest


def measure(file: BinaryIO) -> tuple[str, int]:
    """An open file's digest and size."""
    return "sha256:" + hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest(), file.tell()


def put_file(store: Store, key: str, file: BinaryIO, digest: str, name: str) -> None:
    """Stores an open file that was measured as `digest`."""
    if not store.exists(key):
        # Hashed again on the way in, or a file that changes meanwhile would get a false name.
        changed = BadOutputError(f"{name} changed while it was being stored.")
        store.create(key, _verified(_chunks(file), digest, changed))


def stream(store: Store, digest: str, key: str | None = None) -> Iterator[bytes]:
    """Raises after the last chunk if the bytes are wrong, so use them only once it has ended."""
    key = key or key_of(digest)
    damaged = CorruptError(f"{store.uri}/{key} does not match its digest. Restore it from a backup.")
    try:
        yield from _verified(store.read(key), digest, damaged)
    except NotFoundError:
        raise CorruptError(f"{store.uri}/{key} is missing. Restore it from a backup.") from None


def get(store: Store, digest: str) -> bytes:
    return b"".join(stream(store, digest))


def load(store: Store, digest: str, kind: type[S]) -> S:
    return kind.from_bytes(get(store, digest), f"{store.uri}/{key_of(digest)}")


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def _verified(chunks: Iterable[bytes], digest: str, error: DogmaError) -> Iterator[bytes]:
    hasher = hashlib.sha256()
    for chunk in chunks:
        hasher.update(chunk)
        yield chunk
    if hasher.hexdigest() != hex_of(digest):
        raise error
