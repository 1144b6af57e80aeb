"""Cuts out of a source whatever overlaps the data that it must stay apart from."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dogma_corpus.files import InputFile, size_of
from dogma_corpus.holdings import Holdings, find
from dogma_corpus.jit import in_parallel
from dogma_corpus.overlap.detectors import Finding, Reference
from dogma_corpus.overlap.views import Span
from dogma_corpus.pieces import Advance, Piece, batches, read_pieces
from dogma_corpus.rows import cutting
from dogma_corpus.rows.tables import Files
from dogma_corpus.shards import ShardWriter
from dogma_protocol.messages import Overlap

SHORTEST_REMAINDER = 32
OVERLAPS_KEPT = 20


@dataclass
class Scrubbed:
    before: int = 0
    after: int = 0
    findings: int = 0
    rows: int = 0
    overlaps: list[Overlap] = field(default_factory=list)

    def then(self, later: "Scrubbed") -> "Scrubbed":
        overlaps = [*self.overlaps, *later.overlaps][:OVERLAPS_KEPT]
        return Scrubbed(
            self.before, later.after, self.findings + later.findings, self.rows + later.rows, overlaps
        )


def scrub_shard(draft: Path, target: Path, holdings: Holdings, advance: Advance) -> Scrubbed:
    outcome = Scrubbed()
    clean = partial(_clean, holdings.references())
    with ShardWriter(target) as writer:
        for size, kept, findings in in_parallel(clean, batches(read_pieces(draft))):
            for piece in kept:
                writer.add(*piece)
                outcome.after += len(piece.symbols)
            outcome.before += size
            outcome.findings += len(findings)
            outcome.overlaps += [f.to_overlap() for f in findings[: OVERLAPS_KEPT - len(outcome.overlaps)]]
            advance(size)
    return outcome


def scrub_files(
    source: Files, beside: Sequence[InputFile], target: Path, scratch: Path, holdings: Holdings
) -> Scrubbed:
    """Cuts rows until none is found, since what counts as chance depends on those that remain.

    `beside` are all the files of the split.
    """
    outcome = Scrubbed(before=sum(map(size_of, source.files)))
    target.mkdir(parents=True)
    files = {file.name: replace(file, label=file.name) for file in source.files}
    while (leaks := holdings.in_files(replace(source, files=list(files.values())))).count:
        first = leaks.first(OVERLAPS_KEPT)
        outcome.findings += leaks.count
        outcome.overlaps = [*outcome.overlaps, *first][:OVERLAPS_KEPT]
        for file in leaks.copies:
            del files[file.name]
        for matches in leaks.rows:
            table = matches.table
            cutting.require_short(table, matches.rows, first[0])
            for file, rows in table.by_file(matches.rows):
                outcome.rows += len(rows)
                if len(rows) == table.sizes[file] or file in leaks.copies:
                    files.pop(file.name, None)
                else:
                    files[file.name] = cutting.without_rows(
                        file, table, rows.keys(), beside, first[0], scratch
                    )
    for file in files.values():
        (target / file.name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.path, target / file.name)
        outcome.after += size_of(file)
    return outcome


def _clean(references: Sequence[Reference], batch: list[Piece]) -> tuple[int, list[Piece], list[Finding]]:
    """What a cut leaves is searched again: it may hide a second match, or now equal a short record."""
    size = sum(len(piece.symbols) for piece in batch)
    clean: list[tuple[int, Piece]] = []
    unchecked = list(enumerate(batch))
    findings: list[Finding] = []
    while unchecked:
        found = find(references, [piece for _, piece in unchecked])
        findings += found
        cuts: dict[int, list[Span]] = defaultdict(list)
        for finding in found:
            cuts[finding.match.train.piece].append(finding.match.train)
        clean += [item for number, item in enumerate(unchecked) if number not in cuts]
        unchecked = [
            (unchecked[number][0], remainder)
            for number, spans in cuts.items()
            for remainder in remainders(unchecked[number][1], spans)
        ]
    clean.sort(key=lambda item: (item[0], item[1].start))
    return size, [piece for _, piece in clean], findings


def remainders(piece: Piece, cuts: list[Span]) -> Iterator[Piece]:
    done, size = 0, len(piece.symbols)
    for _, start, end in [*sorted(cuts), Span(0, size, size)]:
        if start - done >= SHORTEST_REMAINDER:
            yield piece.part(done, start)
        done = max(done, end)
