"""What every store offers."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from dogma_protocol.errors import NotFoundError, StoreError
from dogma_protocol.records import Stored
from dogma_protocol.threads import mapped

S = TypeVar("S", bound=Stored)
T = TypeVar("T")
R = TypeVar("R")

CHUNK_BYTES = 1 << 20
_COUNTDOWN_START = 999_999_999
_READ_AHEAD = 64


class Store(ABC):
    """Keys are `/`-separated. Methods are thread-safe, and raise StoreError when the store fails."""

    uri: str
    _readers = 1  # Of small values, at once. More help only where each waits for a server.

    @abstractmethod
    def read(self, key: str) -> Iterator[bytes]:
        """Streams a value. Iterating raises NotFoundError if there is none."""

    @abstractmethod
    def create(self, key: str, chunks: Iterable[bytes]) -> bool:
        """Writes a value, whole and durably, unless the key exists. Says whether this write won.

        If `chunks` raises, nothing is written.
        """

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def list(self, prefix: str) -> Iterator[str]:
        """The keys below `prefix`, which ends in `/`, in byte order. Taking only the first is cheap."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Removes a key, if it exists."""

    def get(self, key: str) -> bytes:
        return b"".join(self.read(key))

    def find(self, key: str) -> bytes | None:
        try:
            return self.get(key)
        except NotFoundError:
            return None

    def read_ahead(self, read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`read` of each item, in order. It is for many small values."""
        return mapped(read, items, self._readers, _READ_AHEAD)

    def get_record(self, key: str, kind: type[S]) -> S:
        return kind.from_bytes(self.get(key), f"{self.uri}/{key}")

    def find_record(self, key: str, kind: type[S]) -> S | None:
        data = self.find(key)
        return None if data is None else kind.from_bytes(data, f"{self.uri}/{key}")

    def making_room(self) -> AbstractContextManager[None]:
        """For the few writes that must precede a deletion, even on a full disk."""
        return nullcontext()

    def require_create_only(self) -> None:
        """Refuses a store that overwrites: every guarantee of the ledger rests on one writer winning."""
        key = f"probes/{secrets.token_hex(16)}"
        self.create(key, [b"first"])
        try:
            if self.create(key, [b"second"]) or self.get(key) != b"first":
                raise StoreError(
                    f"{self.uri} ignores If-None-Match, so two writers could both promote. "
                    "Use a store with conditional writes, such as AWS S3 or SeaweedFS 4.18 and later."
                )
        finally:
            self.delete(key)


def countdown(number: int) -> str:
    """A key for item `number` of a series that lists newest first, in folders of a thousand."""
    digits = f"{_COUNTDOWN_START - number:09d}"
    return f"{digits[:3]}/{digits[3:6]}/{digits[6:]}"


def number_of(key: str) -> int:
    """The number of a key that ends in a `countdown`."""
    return _COUNTDOWN_START - int("".join(key.split("/")[-3:]))
