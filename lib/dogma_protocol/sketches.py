"""Small summaries of test splits, which tell how much of one split was in another.

A sketch holds the smallest hashes of a split's content (a bottom-k MinHash), then those of its files' digests.
Only a build can hash the content. The files' part lets a sketch made without one match the full sketch.
"""

from collections.abc import Iterable, Sequence

from dogma_protocol import trees
from dogma_protocol.records import Stored, hex_of
from dogma_protocol.store import Store

SIZE = 64
HASH_BITS = 52
_FILE_MARK = 1 << HASH_BITS  # Set on the hashes of files. JSON keeps integers exact up to twice this.
_BOOKKEEPING = ("test/index.json", "/ends.bin", "/records.jsonl")


class _Content(Stored):
    hashes: list[int]


def put(store: Store, held_out: str, hashes: Iterable[int]) -> None:
    """Keeps the smallest of a test split's content hashes, of `HASH_BITS` each, beside its held-out tree."""
    store.create(_key(held_out), [_Content(hashes=_smallest(hashes)).to_bytes()])


def is_stored(store: Store, held_out: str) -> bool:
    return store.exists(_key(held_out))


def of_test_split(store: Store, held_out: str) -> list[int]:
    """`held_out` is the digest of a held-out tree."""
    files = trees.load(store, held_out).files
    tested = [path for path in files if path.startswith("test/") and not path.endswith(_BOOKKEEPING)]
    marks = (_FILE_MARK | int(hex_of(files[path].digest)[: HASH_BITS // 4], 16) for path in tested or files)
    stored = store.find_record(_key(held_out), _Content)
    return [*(stored.hashes if stored else []), *_smallest(marks)]


def share_seen(new: Sequence[int], old: Sequence[int]) -> float:
    """Estimates the share of the new split that was in the old one: by content if both know it, else by file."""
    content = [{value for value in sketch if value < _FILE_MARK} for sketch in (new, old)]
    ours, theirs = content if all(content) else (set(new) - content[0], set(old) - content[1])
    if not ours or not theirs:
        return 0
    # A full sketch says nothing of the hashes above its largest.
    known = {value for value in ours if len(theirs) < SIZE or value <= max(theirs)}
    # A split far smaller than the old one may leave nothing to go by. It is then not taken for fresh.
    return len(known & theirs) / len(known) if known else 1


def _smallest(hashes: Iterable[int]) -> list[int]:
    return sorted(set(hashes))[:SIZE]


def _key(held_out: str) -> str:
    return f"sketches/{hex_of(held_out)}"
