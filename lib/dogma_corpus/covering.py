"""Chooses, among many versions of a training split, a few that together hold every file of any.

What counts as overlap depends on the rest of a table, so a file is always searched within a version that has it.
"""

import tempfile
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from dogma_corpus.shards import Index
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
