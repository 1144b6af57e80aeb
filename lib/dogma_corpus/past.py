"""Under a time split, held-out rows give way to the past.

Elsewhere a training row is cut where it repeats a held-out one. But earlier models have learnt it already, and would
be contaminated: the live one could be compared with nothing. So a row that repeats an older one is not held out.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from dogma_corpus.covering import Versions
from dogma_corpus.holdings import files_of
from dogma_corpus.rows import cutting
from dogma_corpus.rows.search import HeldTable, search
from dogma_corpus.rows.tables import Files, Table
from dogma_corpus.scrubbing import OVERLAPS_KEPT, Scrubbed
from dogma_corpus.shards import read_index
from dogma_corpus.staging import digest_of_file, size_of
from dogma_protocol.contract import Detector


@dataclass
class Held:
    """What one source has in one held-out split."""

    files: Files
    outcome: Scrubbed = field(default_factory=Scrubbed)


def give_way(
    held: Sequence[Held],
    training: Sequence[Files],
    earlier: Versions,
    detectors: Sequence[Detector],
    scratch: Path,
) -> None:
    """Cuts rows until none is found, since what counts as chance depends on those that remain."""
    known = {digest_of_file(file) for source in training for file in source.files}
    forgotten = earlier.cover(known) if earlier.units else []

    def past() -> Iterator[Table]:
        yield from (table for source in training for table in source.tables)
        for _, split in earlier.laid_out(forgotten):
            sources = (source for source in read_index(split).sources if source.kind == "files")
            yield from (table for source in sources for table in files_of(split, source).tables)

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
            files[file.name] = replace(file, path=Path(tempfile.mkdtemp(dir=scratch)) / "cut")
            cutting.copy_without(file, table.files[file], own.keys(), files[file.name].path)
    held.files = replace(held.files, files=list(files.values()))
    held.outcome.rows += len(rows)
    held.outcome.findings += len(rows)
