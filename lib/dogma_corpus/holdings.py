"""Everything that some data must not overlap: the contents of split folders, and prompts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from dogma_corpus.files import InputFile, digest_of_file, size_of
from dogma_corpus.jit import in_parallel
from dogma_corpus.overlap.detectors import Finding, Reference
from dogma_corpus.overlap.homology import LOWEST_SCORE
from dogma_corpus.pieces import Piece, batches, read_pieces
from dogma_corpus.rows.passages import Passages
from dogma_corpus.rows.search import HeldTable, Matches, search, whole_overlap
from dogma_corpus.rows.tables import Files
from dogma_corpus.shards import IndexedSource, read_index
from dogma_corpus.suite.stored import read_cases
from dogma_protocol.contract import Detector
from dogma_protocol.messages import Overlap


def files_of(split: Path, source: IndexedSource, prefix: str = "") -> Files:
    folder, label = split / source.name, prefix + source.name
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    files = [
        InputFile(path, name, f"{label}/{name}", f"{label}/{name}") for name, path in sorted(paths.items())
    ]
    return Files(files, source.fields or (), source.row_key or ())


@dataclass
class Leaks:
    """What a source of files overlaps: row by row, and as copies of whole files that rows do not account for."""

    rows: list[Matches]
    copies: dict[InputFile, Overlap]

    @property
    def count(self) -> int:
        return len(self.copies) + sum(len(matches.rows) for matches in self.rows)

    def by_file(self) -> Counter[str]:
        found = ((file, len(rows)) for each in self.rows for file, rows in each.table.by_file(each.rows))
        return Counter({file.label: count for file, count in found}) + Counter(
            file.label for file in self.copies
        )

    def first(self, most: int) -> list[Overlap]:
        return [*self.copies.values(), *(o for matches in self.rows for o in matches.overlaps(most))][:most]


class Holdings:
    def __init__(
        self,
        splits: Mapping[str, Path],
        detectors: Sequence[Detector],
        prompts: Mapping[str, str] = {},
        min_score: int = LOWEST_SCORE,
    ) -> None:
        self._detectors, self.min_score = detectors, min_score
        self._prompts = {f"probe/{name}": prompt for name, prompt in prompts.items()}
        self._shards: dict[str, Path] = {}
        self._files: list[Files] = []
        for label, split in splits.items():
            self._prompts |= {f"{label}/{case.name}": case.prompt for case in read_cases(split)}
            for source in read_index(split).sources:
                if source.kind == "files":
                    self._files.append(files_of(split, source, f"{label}/"))
                else:
                    self._shards[f"{label}/{source.name}/"] = split / source.name

    @property
    def opaque_files(self) -> int:
        return sum(len(source.opaque) for source in self._files)

    def in_pieces(self, pieces: Iterable[Piece]) -> Iterator[tuple[list[Piece], list[Finding]]]:
        """Each batch of a `dna` or `text` source, with its findings."""
        references = self.references()
        return in_parallel(lambda batch: (batch, find(references, batch, self.min_score)), batches(pieces))

    def in_files(self, source: Files) -> Leaks:
        passages = None
        if self._shards or self._prompts:
            passages = Passages(self._declared, self._prompts.values(), self.min_score)
        searched = source.tables if passages or self._tables else []
        rows = [search(table, self._tables, passages, self.min_score) for table in searched]
        copies = {
            file: whole_overlap((twin.label, size), (file.label, size))
            for file in (source.files if self._files else ())
            if (size := size_of(file)) and (twin := self._by_digest.get(digest_of_file(file)))
        }
        for matches in rows:
            for file, found in matches.table.by_file(matches.rows):
                if len(found) == matches.table.sizes[file]:
                    copies.pop(file, None)
        return Leaks([matches for matches in rows if matches.rows], copies)

    def references(self) -> list[Reference]:
        return [self._declared, self._cells]

    @cached_property
    def _declared(self) -> Reference:
        pieces = (piece for prefix, shard in self._shards.items() for piece in read_pieces(shard, prefix))
        return Reference(pieces, self._detectors, self._prompts)

    @cached_property
    def _tables(self) -> list[HeldTable]:
        return [HeldTable(table, self._detectors) for source in self._files for table in source.tables]

    @cached_property
    def _cells(self) -> Reference:
        return Reference((piece for table in self._tables for piece in table.texts()), self._detectors)

    @cached_property
    def _by_digest(self) -> dict[str, InputFile]:
        return {digest_of_file(file): file for source in self._files for file in source.files}


def find(
    references: Sequence[Reference], batch: Sequence[Piece], min_score: int = LOWEST_SCORE
) -> list[Finding]:
    return [finding for reference in references for finding in reference.find(batch, min_score)]
