"""Chooses, among many versions of a training split, a few that together hold every file of any.

What counts as overlap depends on the rest of a table, so a file is always searched within a version that has it.
"""

import hashlib
import tempfile
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from dogma_corpus.files import InputFile, digest_of_file
from dogma_corpus.holdings import files_of
from dogma_corpus.pieces import Piece, read_pieces
from dogma_corpus.rows import parting
from dogma_corpus.rows.tables import Files
from dogma_corpus.shards import Index, IndexedSource, read_index
from dogma_protocol import series
from dogma_protocol.trees import File, Tree

Unit = tuple[str, str]  # A file's digest, and how its source is compared.


class Versions:
    def __init__(self, folder: Path) -> None:
        """`folder` is as `dogma_protocol.series` lays it out."""
        self._folder, self._trees = folder, series.read(folder)
        self._sizes: dict[Unit, int] = {}
        self._readings = cache(self._read_index)
        self.units = {digest: self._units(tree) for digest, tree in self._trees.items()}  # Each by its path.

    def cover(self, known: Collection[str] = ()) -> list[str]:
        """The newest, then whichever adds most. Files with a digest in `known` need no covering."""
        left = {
            d: {unit for unit in units.values() if unit[0] not in known} for d, units in self.units.items()
        }
        chosen: list[str] = []
        while left := {digest: units for digest, units in left.items() if units}:
            best = (
                max(left, key=lambda d: sum(map(self._sizes.__getitem__, left[d])))
                if chosen
                else next(iter(left))
            )
            chosen.append(best)
            taken = left.pop(best)
            left = {digest: units - taken for digest, units in left.items()}
        return chosen

    def size(self, digest: str) -> int:
        return sum(map(self._sizes.__getitem__, self.units[digest].values()))

    def laid_out(self, digests: Collection[str]) -> Iterator[tuple[str, Path]]:
        """Each as a split's folder, which lasts until the next."""
        for digest in digests:
            with tempfile.TemporaryDirectory(prefix="dogma-version-") as split:
                for path, file in self._trees[digest].files.items():
                    Path(split, path).parent.mkdir(parents=True, exist_ok=True)
                    Path(split, path).symlink_to(series.path_of(self._folder, file).absolute())
                yield digest, Path(split)

    def _units(self, tree: Tree) -> dict[str, Unit]:
        readings, units = self._readings(tree.files["index.json"]), {}
        for path, file in tree.files.items():
            source, _, name = path.partition("/")
            if name:
                reading = readings[source]
                if reading is None:  # A shard, whose symbols mean something only with their ends.
                    reading = "".join(
                        tree.files[f"{source}/{each}.bin"].digest for each in ("symbols", "ends")
                    )
                units[path] = unit = (file.digest, reading)
                self._sizes[unit] = file.size
        return units

    def _read_index(self, file: File) -> dict[str, str | None]:
        index = Index.from_bytes(series.path_of(self._folder, file).read_bytes(), "index.json")
        return {s.name: repr((s.fields, s.row_key)) if s.kind == "files" else None for s in index.sources}


def newest_if_within(earlier: Versions, split: Path) -> str | None:
    """The digest of the newest earlier version, if `split` has all of its records, rows and opaque files.

    None also if it has the very same files, of which an audit fetches each only once in any case.
    """
    files = (digest_of_file(InputFile(path, "", str(path))) for path in split.rglob("*") if path.is_file())
    sources = {source.name: source for source in read_index(split).sources}
    for digest, old in earlier.laid_out(list(earlier.units)[:1]):
        if set(files).issuperset(unit[0] for unit in earlier.units[digest].values()):
            break
        if all(
            sources.get(each.name) == each and _is_within(each, old, split)
            for each in read_index(old).sources
        ):
            return digest
    return None


def _is_within(source: IndexedSource, old: Path, new: Path) -> bool:
    if source.kind != "files":
        ours, theirs = ((mark_of(piece) for piece in read_pieces(each / source.name)) for each in (old, new))
        return set(theirs).issuperset(ours)
    before, after = (
        {digest_of_file(file): file for file in files_of(each, source).files} for each in (old, new)
    )
    gone = Files([file for digest, file in before.items() if digest not in after])
    if gone.opaque or not gone.files:
        return not gone.files
    come = Files([file for digest, file in after.items() if digest not in before])
    return set(parting.marks(come)).issuperset(parting.marks(gone))


def mark_of(piece: Piece) -> bytes:
    return hashlib.sha256(piece.symbols).digest()[:16]
