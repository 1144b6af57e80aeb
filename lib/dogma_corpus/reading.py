"""Turns a file into clean pieces, the same ones however the file was saved, and counts what it read."""

import hashlib
import re
import unicodedata
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from string import ascii_lowercase
from typing import Literal

from dogma_corpus import formats, notations
from dogma_corpus.blocks import block_ends
from dogma_corpus.files import InputFile, head
from dogma_corpus.formats import SEQUENCE_FORMATS, Format, Part
from dogma_corpus.pieces import MAX_PIECE, Piece
from dogma_corpus.repeats import Repeats
from dogma_protocol import bases

Readable = Literal["dna", "text"]
SHORTEST_FRAGMENT = 16  # Between two gaps. Anything shorter equals some other record by chance.
_AMINO_ACIDS_ONLY = b"EFIJLOPQZ*"
_IGNORED = b" \t0123456789"
_LOWER_AS_N = bytes.maketrans(ascii_lowercase.encode(), b"N" * len(ascii_lowercase))
_GAPS = re.compile(rb"([^ACGT]+)")
_BARE_SEQUENCE = re.compile(r"[ACGTUN][ACGTUNRYSWKMBDHV .-]*(\n|\Z)", re.IGNORECASE)
_LOOKAHEAD = 1 << 16
_ID_BYTES = 256


@dataclass
class Tally:
    records: int = 0
    symbols: int = 0
    ambiguous: int = 0
    fragments: int = 0
    outside: int = 0  # Of the source's regions.
    empty: int = 0  # Of the records.

    @property
    def kept(self) -> int:
        return self.symbols - self.ambiguous - self.fragments - self.outside


def guess_kind(file: InputFile) -> Readable:
    """A FASTA title is also a Markdown quotation, so the line below it decides."""
    start = head(file)
    layout = formats.sniff(start)
    if layout == "fasta":
        body = next((line for line in map(str.strip, start.split("\n")) if line[:1] not in ">;#"), "")
        return "dna" if re.fullmatch(r"[A-Za-z*.~?-]*|[ACGTUNacgtun\d\s]+", body) else "text"
    return "dna" if layout in SEQUENCE_FORMATS else "text"


@dataclass
class Reader:
    kind: Readable
    layout: Format | None = None
    fields: Sequence[str] = ("text",)
    ids_by_line: bool = False  # Else a record with no id is named by its content, which moving it keeps.
    has_one_kind: bool = False  # Else the user declares it, and is told when another would do.
    tally: Tally = field(default_factory=Tally)
    lengths: dict[str, int] | None = None  # If given, each record's length is noted in it.
    repeats: Repeats | None = None  # If given, lower-case bases are noted in it.
    skips_repeats: bool = False

    def pieces(self, file: InputFile) -> Generator[tuple[Piece, Part]]:
        """Each piece, with the part that began its record."""
        run, name, first = _Run(), "", Part(None, 0, "")
        letters = codes = 0
        layout, before, first_empty = self._layout_of(file), replace(self.tally), None
        for part in formats.parse(file, layout, self.fields):
            offset = run.end if part.continues else 0
            symbols = self._symbols(file, part, offset)
            if not part.continues:
                yield from self._close(run, first, at_gap=False)
                name, first = self._name(part, symbols), part
                run = _Run(name)
                self.tally.records += 1
                if not part.text.strip():
                    self.tally.empty += 1
                    first_empty = first_empty or part
            self.tally.symbols += len(symbols)
            letters += len(symbols)
            if self.lengths is not None:
                self.lengths[name] = max(self.lengths.get(name, 0), offset + len(symbols))
            if self.repeats:
                symbols = self._with_repeats(self.repeats, file, part, name, offset)
            stretches = _GAPS.split(symbols) if self._has_gaps(symbols) else [symbols]
            for number, stretch in enumerate(stretches):
                if number % 2 == 0:
                    yield from ((piece, first) for piece in run.extend(stretch))
                    continue
                yield from self._close(run, first, at_gap=True)
                run = _Run(name, run.end + len(stretch), follows_gap=True)
                self.tally.ambiguous += len(stretch)
                codes += len(stretch.translate(None, b"NX?"))
        yield from self._close(run, first, at_gap=False)
        if 2 * codes > letters:
            raise file.refusal("most letters are not A, C, G, T or N, so it is protein. Give nucleotides.")
        records, empty = self.tally.records - before.records, self.tally.empty - before.empty
        if layout == "jsonl" and first_empty and 2 * empty > records:
            raise file.refusal(
                f"{empty:,} of {records:,} records have no text in `{'`, `'.join(self.fields) or 'text'}` "
                f"(this one has: {', '.join(list(first_empty.fields)[:10])}). "
                "Name the right ones in `fields`, or remove those records.",
                first_empty.line,
            )

    def stretches(self, file: InputFile) -> Iterator[tuple[str | None, bytes]]:
        """Records with every position kept: upper case, with their ambiguity codes. None goes on with the last."""
        offset = 0
        for part in formats.parse(file, self._layout_of(file), self.fields):
            offset *= part.continues
            symbols = self._symbols(file, part, offset)
            offset += len(symbols)
            yield None if part.continues else self._name(part, symbols), symbols

    def _with_repeats(self, repeats: Repeats, file: InputFile, part: Part, name: str, offset: int) -> bytes:
        if name in repeats.edges and not (part.continues or self.skips_repeats) and part.id:
            raise file.refusal(
                f"{name} is the name of two records, so their repeats would be mixed up. Rename one.",
                part.line,
            )
        written = _bases_as_written(part)
        if part.continues or name not in repeats.edges or self.skips_repeats:
            repeats.note(name, offset, written)
        return (written.translate(_LOWER_AS_N) if self.skips_repeats else written).translate(bases.UPPER_DNA)

    def _has_gaps(self, symbols: bytes) -> bool:
        return self.kind == "dna" and bool(symbols.translate(None, b"ACGT"))

    def _close(self, run: "_Run", first: Part, *, at_gap: bool) -> Iterator[tuple[Piece, Part]]:
        if (at_gap or run.follows_gap) and len(run.symbols) < SHORTEST_FRAGMENT:
            self.tally.fragments += len(run.symbols)
        elif run.symbols:
            yield Piece(run.id, run.start, run.symbols), first

    def _layout_of(self, file: InputFile) -> Format:
        if self.layout:
            return self.layout
        start = head(file)
        layout = formats.sniff(start)
        if self.kind == "text":
            return "plain" if layout in SEQUENCE_FORMATS else layout
        if layout != "plain" or not start:
            return layout
        if _BARE_SEQUENCE.match(start):
            return "lines"
        if start[0] == "@":
            return "fastq"  # A broken one, whose parser will say how.
        if "\0" in start:
            raise file.refusal("is binary or UTF-16. Give FASTA, FASTQ or GenBank, saved as UTF-8.", 1)
        raise file.refusal(
            f"begins with {start[:20]!a}, which is not FASTA, FASTQ, GenBank, JSON Lines or bases. "
            f"Give one of those{self._or_another_kind()}.",
            1,
        )

    def _or_another_kind(self) -> str:
        return "" if self.has_one_kind else ", or declare another `kind`"

    def _name(self, part: Part, symbols: bytes) -> str:
        if part.id:
            return part.id.encode(errors="replace")[:_ID_BYTES].decode(errors="ignore")
        if self.ids_by_line:
            return f"line {part.line}"
        return hashlib.sha256(symbols[:_LOOKAHEAD]).hexdigest()[:12]

    def _symbols(self, file: InputFile, part: Part, offset: int) -> bytes:
        if self.kind == "text":
            return formats.utf8(file, unicodedata.normalize("NFC", part.text), part.line)
        symbols = _bases_as_written(part).translate(bases.UPPER_DNA)
        if strange := bases.strange(symbols):
            shown = strange.decode(errors="replace")[0]
            position = offset + symbols.index(strange[0]) + 1
            place = f"{part.id or 'the record'} has {shown!a} at position {position:,}"
            if strange[0] in _AMINO_ACIDS_ONLY:
                problem = "an amino acid: it looks like protein, not DNA. Give nucleotides."
            else:
                problem = f"which is no nucleotide code. Remove it{self._or_another_kind()}."
            raise file.refusal(f"{place}, {problem}", part.line)
        return symbols


def _bases_as_written(part: Part) -> bytes:
    text = notations.without_kmers(part.text)
    text = text if text.isascii() else "".join(text.split())
    return notations.without_gaps(text).encode(errors="surrogatepass").translate(None, _IGNORED + b"\n")


@dataclass
class _Run:
    """The symbols since the last gap that have not been handed on."""

    id: str = ""
    start: int = 0
    symbols: bytes = b""
    follows_gap: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.symbols)

    def extend(self, more: bytes) -> Iterator[Piece]:
        symbols, done = self.symbols + more, 0
        while len(symbols) - done > MAX_PIECE:
            # At a block's end, so that the blocks are those of the uncut record.
            cut = max(e for e in block_ends(symbols[done : done + MAX_PIECE]) if e <= MAX_PIECE - _LOOKAHEAD)
            yield Piece(self.id, self.start + done, symbols[done : done + cut])
            done += cut
        self.start, self.symbols = self.start + done, symbols[done:]
