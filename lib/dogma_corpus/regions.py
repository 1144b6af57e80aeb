"""Parts of a genome, named by record or in BED files: those that a source holds out, and those that it uses."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from dogma_corpus.files import InputFile, Lines, decompressed
from dogma_corpus.pieces import Piece
from dogma_protocol.corpora import Split
from dogma_protocol.errors import BadInputError

_WHOLE = 1 << 62
_NAMES_SHOWN = 8
_PLACE = re.compile(r"[0-9]{1,18}")


class Region(NamedTuple):
    """Zero-based and half-open, as in BED."""

    record: str
    start: int = 0
    end: int = _WHOLE
    line: int = 0
    name: str = ""
    strand: str = ""  # The sixth column, which some files use for other things.


class Listing(NamedTuple):
    """A BED file's regions, or one whole record."""

    regions: Sequence[Region]
    file: InputFile | None = None


class Regions:
    def __init__(self, listings: Sequence[Listing]) -> None:
        self.listings = listings
        self._edges: dict[str, list[int]] = defaultdict(list)  # Starts and ends in turn.
        spans = (
            (plain_name(r.record), r.start, r.end)
            for each in listings
            for r in each.regions
            if r.start < r.end
        )
        for record, start, end in sorted(spans):
            edges = self._edges[record]
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], end)
            else:
                edges += [start, end]

    def holds(self, record: str, place: int) -> bool:
        return bisect_right(self._edges.get(plain_name(record), []), place) % 2 == 1

    def edges(self, record: str, start: int, end: int) -> list[int]:
        edges = self._edges.get(plain_name(record), [])
        return edges[bisect_right(edges, start) : bisect_right(edges, end)]


@dataclass
class RegionSplits:
    """Where each base of a source goes. The first held-out split that names a base gets it."""

    held_out: Mapping[Split, Regions]
    used: Regions | None = None
    lengths: dict[str, int] = field(default_factory=dict)  # Of each record, for the reader to fill.

    def parts(self, piece: Piece) -> Iterator[tuple[Piece, Split | None]]:
        """None for a part that is not used."""
        end = piece.start + len(piece.symbols)
        edges = {edge for regions in self._all() for edge in regions.edges(piece.id, piece.start, end)}
        fates = [(edge, self._split_at(piece.id, edge)) for edge in sorted({piece.start, *edges} - {end})]
        changes = [fates[0], *(after for before, after in pairwise(fates) if before[1] != after[1])]
        for (start, split), (stop, _) in pairwise([*changes, (end, None)]):
            yield piece.part(start - piece.start, stop - piece.start), split

    def check(self, source: str) -> Iterator[str]:
        """Once the source is read: refuses regions of another genome, and warns of some that are not in this one."""
        lengths = {plain_name(name): length for name, length in self.lengths.items()}
        known = f"the source {source} has {', '.join(list(self.lengths)[:_NAMES_SHOWN])}"
        for regions, file in (listing for each in self._all() for listing in each.listings):
            absent = [region for region in regions if plain_name(region.record) not in lengths]
            if not file:
                if absent:
                    raise BadInputError(f"there is no record {absent[0].record}: {known}. Correct the name.")
                continue
            if len(absent) == len(regions):
                raise file.refusal(f"names none of the records: {known}. Use the same names in both.")
            for record, _, end, line, *_ in regions:
                if end > (length := lengths.get(plain_name(record), end)):
                    problem = f"the region ends at {end:,}, but {record} has {length:,} bases."
                    raise file.refusal(f"{problem} Use regions of the same assembly.", line)
            if absent:
                yield (
                    f"{len(absent):,} regions of {file.name} are on records that {source} lacks, "
                    f"such as {absent[0].record}."
                )

    def _split_at(self, record: str, place: int) -> Split | None:
        for split, regions in self.held_out.items():
            if regions.holds(record, place):
                return split
        return "train" if self.used is None or self.used.holds(record, place) else None

    def _all(self) -> list[Regions]:
        return [*self.held_out.values(), *([self.used] if self.used else [])]


def read_bed(file: InputFile) -> Listing:
    regions = []
    with decompressed(file) as stream:
        lines = Lines(file, stream)
        for line in lines:
            line = line.replace('"', "")  # R and spreadsheets put them around text
            cells = line.split()
            if not cells or cells[0].startswith("#") or cells[0] in ("track", "browser"):
                continue
            if len(cells) < 3 or not all(map(_PLACE.fullmatch, cells[1:3])) or int(cells[1]) > int(cells[2]):
                problem = (
                    f"is no line of BED: it begins with {' '.join(cells[:3])[:60]!a}. Write a name, then a start "
                    "from 0 and an end in plain digits, with tabs between them. Put `#` before a header."
                )
                raise file.refusal(problem, lines.number)
            # Between tabs, a name may hold spaces.
            more = [*map(str.strip, line.split("\t") if line.count("\t") > 2 else cells), "", "", ""]
            name, strand = ("" if cell == "." else cell for cell in (more[3], more[5]))
            regions.append(Region(cells[0], int(cells[1]), int(cells[2]), lines.number, name, strand))
    if not regions:
        raise file.refusal("holds no region. Add one, or leave the file out.")
    return Listing(regions, file)


def plain_name(record: str) -> str:
    """UCSC's `chr1` and `chrM` are Ensembl's `1` and `MT`."""
    name = record.casefold().removeprefix("chr")
    return "m" if name == "mt" else name
