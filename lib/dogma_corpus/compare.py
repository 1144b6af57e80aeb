"""Runs a detector on any two files."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dogma_corpus import inputs
from dogma_corpus.files import InputFile, digest_of_file, size_of
from dogma_corpus.jit import in_parallel
from dogma_corpus.overlap.detectors import Reference, thresholds
from dogma_corpus.overlap.homology import significant_score
from dogma_corpus.pieces import Advance, Piece, Step, batches, read_pieces, unobserved
from dogma_corpus.reading import Readable, Reader, guess_kind
from dogma_corpus.rows.search import THRESHOLDS, HeldTable, search, whole_overlap
from dogma_corpus.rows.tables import Files
from dogma_corpus.shards import ShardWriter
from dogma_protocol.contract import DETECTOR_VERSIONS, Detector
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import AuditResult, Overlap

_SEAM = 2048  # Repeated where a long record was cut, so that a match across the cut is seen whole.


@dataclass
class Side:
    """A path or a glob, and how many records it turned out to hold."""

    pattern: str
    kind: Readable | None = None
    fields: Sequence[str] = ()
    row_key: Sequence[str] = ()
    records: int = 0
    _files: list[InputFile] = field(default_factory=list)

    def find(self, scratch: Path) -> Files:
        found = inputs.find(self.pattern, Path(), scratch)
        self._files = [replace(file, label=file.name) if len(found) > 1 else file for file in found]
        source = Files(self._files, self.fields, self.row_key)
        if not self.kind and not source.tables and not any(map(size_of, source.opaque)):
            raise self._empty()
        return source

    def stage(self, shard: Path, advance: Advance) -> int:
        """Writes the pieces to a shard, and returns its size."""
        size = self.records = 0
        with ShardWriter(shard) as writer:
            for file in self._files:
                reader = Reader(self.kind or guess_kind(file), fields=self.fields, ids_by_line=True)
                prefix, previous = f"{file.name}/" if file.label else "", None
                for piece, _ in reader.pieces(file):
                    (name, start, symbols), previous = _with_seam(previous, piece), piece
                    writer.add(prefix + name, start, symbols)
                    size += len(symbols)
                    advance(len(symbols))
                self.records += reader.tally.records
        if not size:
            raise self._empty()
        return size

    def _empty(self) -> BadInputError:
        return BadInputError(f"{self.pattern}: is empty, so there is nothing to compare. Check the path.")


def compare(train: Side, held_out: Side, detector: Detector, step: Step = unobserved) -> AuditResult:
    """At least one finding for each row or stretch of either side that overlaps the other.

    Without a kind, files are compared as those of `kind: files` are, and files of sequences as `dna`.
    """
    with tempfile.TemporaryDirectory(prefix="dogma-overlap-") as folder:
        scratch = Path(folder)
        ours, theirs = train.find(scratch), held_out.find(scratch)
        forms = {layout.form for side in (ours, theirs) for layout in side.layouts.values()}
        if train.kind or held_out.kind or (forms == {"sequences"} and not (ours.opaque or theirs.opaque)):
            min_score, found = _in_passages(train, held_out, detector, step, scratch)
            overlaps = list(map(Overlap.model_validate_json, found))
            ours = theirs = Files([])
        else:
            min_score = significant_score(*(sum(map(size_of, side.files)) for side in (ours, theirs)))
            step("Searching", None)
            overlaps = _in_rows(ours, theirs, held_out, detector, min_score)
    return AuditResult(
        detector=detector,
        version=DETECTOR_VERSIONS[detector],
        thresholds=thresholds(detector, min_score) | THRESHOLDS,
        count=len(overlaps),
        overlaps=overlaps,
        whole_files=len(theirs.opaque),
        whole_training_files=len(ours.opaque),
    )


def _in_rows(ours: Files, theirs: Files, held_out: Side, detector: Detector, min_score: int) -> list[Overlap]:
    for side in (ours, theirs):
        side.require_named_columns()
    tables = [HeldTable(table, [detector]) for table in theirs.tables]
    held_out.records = len(theirs.opaque) + sum(table.profile.size for table in tables)
    found = (search(table, tables, None, min_score, every=True) for table in ours.tables)
    overlaps = [overlap for matches in found for overlap in matches.overlaps()]
    # Rows that chance could explain are copies all the same if their whole file is.
    wholes = [side.opaque if overlaps else side.files for side in (ours, theirs)]
    twins = {digest_of_file(file): file for file in wholes[1]}
    return overlaps + [
        whole_overlap((twin.name, size_of(twin)), (file.name, size_of(file)))
        for file in wholes[0]
        if (twin := twins.get(digest_of_file(file)))
    ]


def _in_passages(
    train: Side, held_out: Side, detector: Detector, step: Step, scratch: Path
) -> tuple[int, list[str]]:
    """The threshold, and each finding as JSON, which takes less memory than a model while the index is held."""
    advance = step("Reading", None)
    held_size = held_out.stage(scratch / "held-out", advance)
    with ThreadPoolExecutor(1) as background:
        indexed = background.submit(Reference, read_pieces(scratch / "held-out"), [detector])
        # Read to the end first, because what counts as significant depends on its size.
        train_size = train.stage(scratch / "train", advance)
    min_score = significant_score(held_size, train_size)
    advance = step("Searching", train_size)
    find = partial(indexed.result().find, min_score=min_score, every=True)
    found: dict[str, None] = {}
    pieces = batches(read_pieces(scratch / "train"))
    for batch, findings in in_parallel(lambda batch: (batch, find(batch)), pieces):
        found |= dict.fromkeys(finding.to_overlap().model_dump_json() for finding in findings)
        advance(sum(len(piece.symbols) for piece in batch))
    return min_score, list(found)


def _with_seam(previous: Piece | None, piece: Piece) -> Piece:
    if not previous or piece.start != previous.start + len(previous.symbols):
        return piece
    seam = previous.symbols[-_SEAM:].decode(errors="ignore").encode()
    return Piece(piece.id, piece.start - len(seam), seam + piece.symbols)
