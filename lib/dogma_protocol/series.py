"""Many versions of a training split on disk, with each distinct file once.

versions/NUMBER.json    a version's tree; the newest has the lowest number
files/HEX               a file, by its digest
within.json             for each version that was not fetched, a later one that holds all of its rows and records
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from dogma_protocol import blobs, corpora, trees
from dogma_protocol.records import digest_of, hex_of
from dogma_protocol.store import Store
from dogma_protocol.trees import File, Tree

VERSIONS, FILES = "versions/", "files/"
_WITHIN = "within.json"


def as_inputs(newest_first: Iterable[str]) -> dict[str, str]:
    """A Job's inputs, for these trees."""
    return {f"{VERSIONS}{number:06d}": tree for number, tree in enumerate(dict.fromkeys(newest_first))}


def note_growth(store: Store, earlier: str, later: str) -> None:
    """A build has found every row and record of the one tree in the other."""
    store.create(_growth_key(later), [earlier.encode()])


def fetch(store: Store, inputs: Mapping[str, str], folder: Path) -> None:
    """Those of a Job's inputs that `as_inputs` made. An erased one is left out."""
    distinct: dict[str, File] = {}
    within: dict[str, str] = {}
    wanted = {name: digest for name, digest in sorted(inputs.items()) if name.startswith(VERSIONS)}
    left = set(wanted.values())
    for name, digest in wanted.items():
        if digest not in left or corpora.is_erased(store, digest):
            continue
        (folder / VERSIONS).mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_bytes(data := blobs.get(store, digest))
        distinct |= {hex_of(file.digest): file for file in Tree.from_bytes(data, digest).files.values()}
        left.remove(digest)
        for earlier in _grown_from(store, digest) if left else ():
            if earlier in left:
                left.remove(earlier)
                within |= {} if corpora.is_erased(store, earlier) else {earlier: digest}
            if not left:
                break
    if distinct:
        trees.fetch_files(store, Tree(files=distinct), folder / FILES)
        (folder / _WITHIN).write_text(json.dumps(within))


def within(folder: Path) -> dict[str, str]:
    return dict(json.loads((folder / _WITHIN).read_text())) if (folder / _WITHIN).exists() else {}


def read(folder: Path) -> dict[str, Tree]:
    """By digest, newest first."""
    texts = (path.read_bytes() for path in sorted((folder / VERSIONS).glob("*.json")))
    return {digest_of(text): Tree.from_bytes(text, VERSIONS) for text in texts}


def path_of(folder: Path, file: File) -> Path:
    return folder / FILES / hex_of(file.digest)


def _grown_from(store: Store, tree: str) -> Iterator[str]:
    seen = {tree}
    while (data := store.find(_growth_key(tree))) and (tree := data.decode()) not in seen:
        seen.add(tree)
        yield tree


def _growth_key(tree: str) -> str:
    return f"growth/{hex_of(tree)}"
