"""A store in a local folder."""

import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dogma_protocol.errors import BadInputError, NotFoundError, StoreError
from dogma_protocol.store.base import CHUNK_BYTES, Store

_ABANDONED_AFTER_SECONDS = 24 * 3600
_RESERVE_BYTES = 2 << 20


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))  # `resolve` raises for a loop of links.
        self.uri = self.root.as_uri()
        self._drafts = self.root / ".drafts"
        self._swept = False
        if self.root.exists() and not self.root.is_dir():
            raise BadInputError(f"The store {root} is a file. Give a folder or s3://bucket/prefix.")

    def read(self, key: str) -> Iterator[bytes]:
        with self._explaining("read", key):
            try:
                file = (self.root / key).open("rb", buffering=0)
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                raise NotFoundError(f"{self.root / key} is missing.") from None
            with file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk

    def create(self, key: str, chunks: Iterable[bytes]) -> bool:
        path, draft = self.root / key, self._drafts / secrets.token_hex(16)
        with self._explaining("write", key):
            self._prepare_drafts()
            try:
                with draft.open("xb") as file:
                    if key.endswith(".log") and "/logs/" in key and "/files/" not in key:
                        draft.chmod(0o600)  # A workload may print what only its owner should read.
                    file.writelines(chunks)
                    file.flush()
                    os.fsync(file.fileno())
                _make_durable_folder(path.parent)
                # Unlike a rename, a link never replaces: of several writers exactly one succeeds.
                path.hardlink_to(draft)
            except FileExistsError:
                return False
            finally:
                draft.unlink(missing_ok=True)
            _sync(path.parent)
            return True

    def exists(self, key: str) -> bool:
        with self._explaining("read", key):
            return (self.root / key).is_file()

    def list(self, prefix: str) -> Iterator[str]:
        with self._explaining("list", prefix):
            try:
                with os.scandir(self.root / prefix) as entries:
                    # File managers drop hidden files into folders that they show; no key is hidden.
                    names = sorted(e.name + "/" * e.is_dir() for e in entries if e.name[0] != ".")
            except (FileNotFoundError, NotADirectoryError):
                return
        for name in names:
            if name.endswith("/"):
                yield from self.list(prefix + name)
            else:
                yield prefix + name

    def delete(self, key: str) -> None:
        with self._explaining("delete", key):
            (self.root / key).unlink(missing_ok=True)

    @contextmanager
    def making_room(self) -> Iterator[None]:
        self._swept = True  # Or the first write would take the reserve back.
        (self.root / ".reserve").unlink(missing_ok=True)
        try:
            yield
        finally:
            self._reserve()

    def _reserve(self) -> None:
        """Keeps a little of the disk for `making_room`."""
        with suppress(OSError):
            if shutil.disk_usage(self.root).free > 2 * _RESERVE_BYTES:
                with (self.root / ".reserve").open("xb") as file:
                    file.write(os.urandom(_RESERVE_BYTES))  # Zeros take no room on a disk that compresses.

    def _prepare_drafts(self) -> None:
        _make_durable_folder(self._drafts)
        if not self._swept:
            self._swept = True
            self._reserve()
            for draft in self._drafts.iterdir():
                with suppress(FileNotFoundError):
                    if time.time() - draft.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                        draft.unlink()

    @contextmanager
    def _explaining(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot {verb} {self.root / key}: {error.strerror}.") from error


def _make_durable_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_durable_folder(folder.parent)
        with suppress(FileExistsError):
            folder.mkdir()
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
