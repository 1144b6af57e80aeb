"""A genome that can be read at any position, whatever the format and compression of its file."""

import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from dogma.inference import sequences
from dogma.inference.sequences import File, Record, Sequences
from dogma_corpus.regions import Listing, plain_name, read_bed
from dogma_protocol.errors import BadInputError, DogmaError

_IN_MEMORY = 64 << 20
_NAMES_SHOWN = 6


@dataclass
class Contig:
    name: str
    offset: int
    length: int = 0


class Reference:
    """Safe to share among threads. Past 64 MiB its bases are kept in a temporary file, one byte each."""

    def __init__(self, genome: Sequences, only: Collection[str] | None = None) -> None:
        """With `only`, records that no such name could mean are not kept."""
        self._bases, self._lock = SpooledTemporaryFile(_IN_MEMORY), threading.Lock()  # noqa: SIM115 - see next line
        weakref.finalize(self, self._bases.close)
        self._contigs: dict[str, list[Contig]] = defaultdict(list)
        self._first_names: list[str] = []
        wanted = None if only is None else set(map(plain_name, only))
        if isinstance(genome, os.PathLike):
            with sequences.opened(genome) as files:
                self._keep(sequences.stretches(files), wanted)
        else:
            self._keep(((record.id, record.letters) for record in sequences.records(genome)), wanted)

    def contig(self, name: str) -> Contig:
        """By its exact name, or else by the other convention: `chr1` for `1`, and `chrM` for `MT`."""
        alike = self._contigs.get(plain_name(name), [])
        found = [contig for contig in alike if contig.name == name] or alike
        if len(found) > 1:
            raise BadInputError(f"{len(found)} records of the reference could be {name[:80]}. Rename them.")
        if not found:
            raise BadInputError(
                f"The reference has no record {name[:80]}; it begins with {', '.join(self._first_names)}. "
                "Use the same names in both."
            )
        return found[0]

    def letters(self, contig: Contig, start: int, end: int) -> bytes:
        """Zero-based and half-open. What lies beyond the record's ends is left out."""
        start, end = max(start, 0), min(end, contig.length)
        with self._lock:
            self._bases.seek(contig.offset + start)
            return self._bases.read(max(end - start, 0))

    def _keep(self, stretches: Iterable[tuple[str | None, bytes]], wanted: set[str] | None) -> None:
        contig = None
        for name, letters in stretches:
            if name is not None:
                self._first_names += [name[:80]] * (len(self._first_names) < _NAMES_SHOWN)
                contig = None
                if wanted is None or plain_name(name) in wanted:
                    self._contigs[plain_name(name)].append(contig := Contig(name, self._bases.tell()))
            if contig:
                try:
                    contig.length += self._bases.write(letters)
                except OSError as error:
                    remedy = "Set TMPDIR to a folder with a byte of room for each base."
                    raise DogmaError(f"Cannot unpack the reference: {error.strerror}. {remedy}") from error


class Regions:
    """The regions of a BED file, in its order, as records. All are checked before the first is given."""

    def __init__(self, genome: Sequences | Reference, bed: File, flank: int = 0) -> None:
        if flank < 0:
            raise BadInputError(f"The flank is {flank}. Give a number of bases from 0 up.")
        with sequences.opened_alone(bed) as file:
            self._listing: Listing = read_bed(file)
        names = {region.record for region in self._listing.regions}
        self._reference = genome if isinstance(genome, Reference) else Reference(genome, names)
        self._flank = flank
        for region in self._listing.regions:
            try:
                contig = self._reference.contig(region.record)
            except BadInputError as error:
                raise file.refusal(str(error), region.line) from None
            if region.strand not in ("", "+", "-"):
                problem = f"the strand, in column 6, is {region.strand[:20]!a}."
                raise file.refusal(f"{problem} Write +, - or a dot, or keep four columns.", region.line)
            if region.end > contig.length:
                problem = f"the region ends at {region.end:,}, but {contig.name} has {contig.length:,} bases."
                raise file.refusal(f"{problem} Use regions of the same assembly.", region.line)

    def __iter__(self) -> Iterator[Record]:
        for region in self._listing.regions:
            contig, start, end = self._reference.contig(region.record), region.start, region.end
            yield Record(
                region.name or f"{region.record}:{start}-{end}",
                self._reference.letters(contig, start, end),
                chrom=region.record,
                start=start,
                is_reverse=region.strand == "-",
                before=self._reference.letters(contig, start - self._flank, start),
                after=self._reference.letters(contig, end, end + self._flank),
            )
