"""Held-out data that gives way to training data.

Elsewhere training data is cut where it repeats held-out data. That is of no use if models have learnt it already: they
would be contaminated, and the live one could be compared with nothing. Nor is it if its records must stay long.
"""

import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dogma_corpus.files import InputFile, size_of
from dogma_corpus.holdings import files_of
from dogma_corpus.jit import in_parallel
from dogma_corpus.overlap.detectors import Reference
from dogma_corpus.overlap.views import Span
from dogma_corpus.pieces import batches, read_pieces
from dogma_corpus.rows import cutting
from dogma_corpus.rows.search import HeldTable, search
from dogma_corpus.rows.tables import Files, Table
from dogma_corpus.scrubbing import OVERLAPS_KEPT, Scrubbed, remainders
from dogma_corpus.shards import ShardWriter, read_index
from dogma_protocol.contract import Detector


@dataclass
class Held:
    """What one source has in one held-out split."""

    files: Files
    beside: Sequence[InputFile]  # All the files of that split.
    outcome: Scrubbed = field(default_factory=Scrubbed)


def tables_of(splits: Iterable[Path]) -> Iterator[Table]:
    for split in splits:
        sources = (source for source in read_index(split).sources if source.kind == "files")
        yield from (table for source in sources for table in files_of(split, source).tables)


def shards_of(split: Path) -> list[Path]:
    return [split / source.name for source in read_index(split).sources if source.kind != "files"]


def cut_records(
    held: Sequence[Path], past: Sequence[Path], detectors: Sequence[Detector]
) -> dict[Path, Scrubbed]:
    """Rewrites those of the `held` shards that overlap the others, and says what each lost."""
    pieces = [(shard, piece) for shard in held for piece in read_pieces(shard)]
    outcomes = {shard: Scrubbed(before=(shard / "symbols.bin").stat().st_size) for shard in held}
    while pieces:
        cuts: dict[int, list[Span]] = defaultdict(list)
        find = partial(Reference((piece for _, piece in pieces), detectors).find, every=True)
        for findings in in_parallel(find, batches(piece for shard in past for piece in read_pieces(shard))):
            for finding in findings:
                cuts[finding.match.held.piece].append(finding.match.held)
                outcome = outcomes[pieces[finding.match.held.piece][0]]
                outcome.findings += 1
                if len(outcome.overlaps) < OVERLAPS_KEPT:
                    outcome.overlaps.append(finding.to_overlap())
        if not cuts:
            break
        pieces = [
            (shard, rest)
            for number, (shard, piece) in enumerate(pieces)
            for rest in (remainders(piece, cuts[number]) if number in cuts else [piece])
        ]
    outcomes = {shard: outcome for shard, outcome in outcomes.items() if outcome.findings}
    for shard, outcome in outcomes.items():
        shutil.rmtree(shard)
        with ShardWriter(shard) as writer:
            for piece in (piece for owner, piece in pieces if owner == shard):
                writer.add(*piece)
                outcome.after += len(piece.symbols)
    return outcomes


def cut_rows(
    held: Sequence[Held], past: Callable[[], Iterable[Table]], detectors: Sequence[Detector], scratch: Path
) -> None:
    """Cuts rows until none is found, since what counts as chance depends on those that remain."""
    for each in held:
        each.outcome.before = sum(map(size_of, each.files.files))
    while owners := {HeldTable(table, detectors): each for each in held for table in each.files.tables}:
        repeats: dict[HeldTable, set[int]] = defaultdict(set)
        for table in past():
            matches = search(table, list(owners), every=True)
            for ours, pairs in matches.pairs.items():
                repeats[ours].update(pairs[:, 1].tolist())
                if (room := OVERLAPS_KEPT - len(owners[ours].outcome.overlaps)) > 0:
                    owners[ours].outcome.overlaps += replace(matches, pairs={ours: pairs}).overlaps(room)
        if not repeats:
            return
        for ours, rows in repeats.items():
            _cut(owners[ours], ours.table, rows, scratch)


def _cut(held: Held, table: Table, rows: set[int], scratch: Path) -> None:
    files = {file.name: file for file in held.files.files}
    for file, own in table.by_file(rows):
        if len(own) == table.sizes[file]:
            del files[file.name]
        else:
            example = held.outcome.overlaps[0]
            files[file.name] = cutting.without_rows(file, table, own.keys(), held.beside, example, scratch)
    held.files = replace(held.files, files=list(files.values()))
    held.outcome.rows += len(rows)
    held.outcome.findings += len(rows)
