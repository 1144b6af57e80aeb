"""Folders in the store. A tree lists its files' digests, and its own digest names the folder.

A corpus's files are blobs, shared with whatever else has the same bytes. A Job's outputs have a `home`
instead, in which they keep their own names: any S3 client can read them, and deleting them harms nothing else.
"""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Self

from pydantic import model_validator

from dogma_protocol import blobs
from dogma_protocol.errors import BadOutputError
from dogma_protocol.records import Digest, Record, Stored, digest_of, hex_of
from dogma_protocol.store import Store

MAX_FILES = 200_000
MAX_DEPTH = 32
MAX_BYTES = 4 << 40
MAX_PATH_BYTES = 700  # With its home, a path must fit the 1,024 bytes of an S3 key.
_PARALLEL_READS = 4


class File(Record):
    digest: Digest
    size: int


class Tree(Stored):
    files: dict[str, File]
    links: dict[str, str] | None = None  # Of a snapshot: each names a file or a folder of the tree.

    @model_validator(mode="after")
    def _stays_inside(self) -> Self:
        links = self.links or {}
        for path in (*self.files, *links, *links.values()):
            if {"", ".", ".."} & set(path.split("/")):
                raise ValueError(f"{path!r} leaves its folder")
        if links and (self.folders | self.files.keys() | _folders_of(links)) & links.keys():
            raise ValueError("a link stands in the place of a file or a folder")
        return self

    @property
    def folders(self) -> set[str]:
        return _folders_of(self.files)


def _folders_of(paths: Iterable[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}


def put(
    store: Store, root: Path, folder: str = ".", home: str | None = None, *, keeps_links: bool = False
) -> str:
    """Stores `root/folder`. Only `root` is trusted: no link below it is followed, even in a race."""
    links: dict[str, str] | None = {} if keeps_links else None
    tree = describe(root, folder, links=links)
    if links:
        tree = Tree(files=tree.files, links=_resolved(links, tree, root.absolute(), folder))
    digest = blobs.put(store, tree.to_bytes())
    left = set(tree.files)
    with _descend(root, folder) as descriptor:
        for path, file in _walk(descriptor, "", folder, links=links):
            if path in left:
                left.remove(path)
                key = key_of(digest, path, tree.files[path], home)
                blobs.put_file(store, key, file, tree.files[path].digest, f"{folder}/{path}")
    if left:
        raise BadOutputError(f"{folder}/{min(left)} vanished while it was being stored.")
    return digest


def digest_of_folder(root: Path, folder: str = ".", without: Collection[str] = ()) -> str:
    return digest_of(describe(root, folder, without).to_bytes())


def load(store: Store, digest: str) -> Tree:
    return blobs.load(store, digest, Tree)


def folder_of(digest: str, home: str) -> str:
    return f"{home}{hex_of(digest)}/"


def key_of(digest: str, path: str, file: File, home: str | None) -> str:
    return folder_of(digest, home) + path if home else blobs.key_of(file.digest)


def fetch(store: Store, digest: str, folder: Path, home: str | None = None) -> None:
    """Writes a tree's files below `folder`, verified. After an error, discard the folder."""
    fetch_files(store, load(store, digest), folder, home and folder_of(digest, home))


def fetch_files(store: Store, tree: Tree, folder: Path, prefix: str | None = None) -> None:
    """Without the `prefix` of their keys, they are blobs."""

    def fetch_file(path: str, file: File) -> None:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("wb") as target:
            target.writelines(blobs.stream(store, file.digest, prefix and prefix + path))

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        list(pool.map(fetch_file, tree.files, tree.files.values()))
    for path, target in (tree.links or {}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).symlink_to(os.path.relpath(folder / target, (folder / path).parent))


def check(store: Store, digest: str, home: str, hashed_bytes: int) -> None:
    """Raises unless every file is there. The smallest are also verified, up to `hashed_bytes` in all."""
    for path, file in sorted(load(store, digest).files.items(), key=lambda item: item[1].size):
        key, hashed_bytes = key_of(digest, path, file, home), hashed_bytes - file.size
        if hashed_bytes >= 0 or not store.exists(key):
            for _ in blobs.stream(store, file.digest, key):
                pass


def within(store: Store, home: str) -> set[str]:
    """The trees that have files in a home, whole or not."""
    return {"sha256:" + key.removeprefix(home).partition("/")[0] for key in store.list(home)}


def delete(store: Store, digest: str, home: str) -> None:
    # Hidden files first: a folder store does not list them, so they must not be what a crash leaves.
    for path in sorted(load(store, digest).files, key=lambda path: "/." not in f"/{path}"):
        store.delete(folder_of(digest, home) + path)


def read_untrusted(root: Path, name: str, limit: int) -> bytes:
    """The bytes of the plain file `root/name`."""
    with _descend(root, ".") as descriptor, _opened(descriptor, name, name) as entry:
        data = _plain_file(entry, name).read(limit + 1)
    if len(data) > limit:
        raise BadOutputError(f"{name} is over {limit:,} bytes. Write less.")
    return data


def describe(
    root: Path, folder: str, without: Collection[str] = (), links: dict[str, str] | None = None
) -> Tree:
    """Links are noted in `links` as they are written. Without it, they are refused."""
    files: dict[str, File] = {}
    total = 0
    with _descend(root, folder) as descriptor:
        for path, file in _walk(descriptor, "", folder, without, links):
            total += os.fstat(file.fileno()).st_size
            if len(files) >= MAX_FILES or total > MAX_BYTES:
                raise BadOutputError(f"{folder}/ is over {MAX_FILES:,} files or {MAX_BYTES >> 40} TiB.")
            digest, size = blobs.measure(file)
            files[path] = File(digest=digest, size=size)
    return Tree(files=files)


def _resolved(links: dict[str, str], tree: Tree, root: Path, folder: str) -> dict[str, str]:
    """By their text alone, so that nothing is followed on disk."""
    resolved, known = {}, tree.folders | tree.files.keys()
    for path in links:
        target = path
        for _ in range(MAX_DEPTH):
            if target in links:
                target = os.path.relpath((root / folder / target).parent / links[target], root / folder)
        if target not in known:
            raise BadOutputError(f"{folder}/{path} is a link to nothing in {folder}/. Write a copy instead.")
        resolved[path] = target
    return resolved


def _walk(
    descriptor: int, prefix: str, top: str, without: Collection[str] = (), links: dict[str, str] | None = None
) -> Iterator[tuple[str, BinaryIO]]:
    if prefix.count("/") > MAX_DEPTH:
        raise BadOutputError(f"{top}/ nests more than {MAX_DEPTH} folders deep.")
    for name in sorted(set(os.listdir(descriptor)).difference(without)):
        shown = f"{top}/{prefix}{name}"
        if not name.isprintable():
            raise BadOutputError(f"The name {shown!a} is not printable UTF-8. Rename it.")
        if len((prefix + name).encode()) > MAX_PATH_BYTES:
            raise BadOutputError(f"The path {shown[:80]}… is over {MAX_PATH_BYTES} bytes. Shorten it.")
        if links is not None:
            if len(links) >= MAX_FILES:
                raise BadOutputError(f"{top}/ is over {MAX_FILES:,} links.")
            with suppress(OSError):  # It is no link.
                links[prefix + name] = os.readlink(name, dir_fd=descriptor)
                continue
        with _opened(descriptor, name, shown) as entry:
            if stat.S_ISDIR(os.fstat(entry).st_mode):
                yield from _walk(entry, f"{prefix}{name}/", top, links=links)
            else:
                yield prefix + name, _plain_file(entry, shown)


@contextmanager
def _descend(root: Path, folder: str) -> Iterator[int]:
    above, _, name = folder.rpartition("/")
    if folder == ".":
        descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield descriptor
        finally:
            os.close(descriptor)
        return
    with _descend(root, above or ".") as parent, _opened(parent, name, folder) as descriptor:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise BadOutputError(f"{folder} must be a folder.")
        yield descriptor


@contextmanager
def _opened(parent: int, name: str, shown: str) -> Iterator[int]:
    try:
        if stat.S_ISLNK(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode):
            raise BadOutputError(f"{shown} is a link. Write a copy instead.")
        # O_NONBLOCK, because opening a FIFO would wait for ever.
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    except FileNotFoundError:
        raise BadOutputError(f"{shown} was not written.") from None
    except OSError as error:
        raise BadOutputError(f"{shown} cannot be read: {error.strerror}.") from error
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _plain_file(descriptor: int, shown: str) -> BinaryIO:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise BadOutputError(f"{shown} is not a plain file.")
    if status.st_nlink > 1:
        raise BadOutputError(f"{shown} is a hard link. Write a copy instead.")
    return os.fdopen(descriptor, "rb", closefd=False)
