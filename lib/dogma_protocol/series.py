"""Many versions of a training split on disk, with each distinct file once.

versions/NUMBER.json    a version's tree; the newest has the lowest number
files/HEX               a file, by its digest
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from dogma_protocol import blobs, corpora, trees
from dogma_protocol.records import digest_of, hex_of
from dogma_protocol.store import Store
from dogma_protocol.trees import File, Tree

VERSIONS, FILES = "versions/", "files/"


def as_inputs(newest_first: Iterable[str]) -> dict[str, str]:
    """A Job's inputs, for these trees."""
    return {f"{VERSIONS}{number:06d}": tree for number, tree in enumerate(dict.fromkeys(newest_first))}


def fetch(store: Store, inputs: Mapping[str, str], folder: Path) -> None:
    """Those of a Job's inputs that `as_inputs` made. An erased one is left out."""
    distinct: dict[str, File] = {}
    for name, digest in inputs.items():
        if name.startswith(VERSIONS) and not corpora.is_erased(store, digest):
            (folder / VERSIONS).mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.json").write_bytes(data := blobs.get(store, digest))
            distinct |= {hex_of(file.digest): file for file in Tree.from_bytes(data, digest).files.values()}
    if distinct:
        trees.fetch_files(store, Tree(files=distinct), folder / FILES)


def read(folder: Path) -> dict[str, Tree]:
    """By digest, newest first."""
    texts = (path.read_bytes() for path in sorted((folder / VERSIONS).glob("*.json")))
    return {digest_of(text): Tree.from_bytes(text, VERSIONS) for text in texts}


def path_of(folder: Path, file: File) -> Path:
    return folder / FILES / hex_of(file.digest)
