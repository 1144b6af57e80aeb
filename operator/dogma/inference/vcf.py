"""Reads the five columns of a VCF that name a variant, and adds one INFO field. All else passes through as it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dogma.inference.reference import Reference
from dogma.inference.sequences import Sequences
from dogma.inference.variants import Effect, Variant, change_of
from dogma_corpus.files import InputFile, Lines, decompressed
from dogma_model.effects import Change
from dogma_protocol.errors import BadInputError

FIELD = "DOGMA_LLR"
_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
_INFO = _COLUMNS.index("INFO")
_OURS = (f"##INFO=<ID={FIELD},", "##dogmaModel=")
_LIKE_A_SITE = re.compile(
    r"#[^#\t]*\t[0-9]+\t"
)  # A spreadsheet's #N/A for a name must not pass for a comment.
_POSITION = re.compile(r"[0-9]{1,18}")


class Site(NamedTuple):
    """A line below the header. The last cell holds all that follows INFO."""

    line: int
    cells: list[str]
    variants: list[Variant]


class Vcf:
    """Checked from end to end against its reference, so that a fault on the last line costs no scoring."""

    def __init__(self, file: InputFile, genome: Sequences | Reference, flank: int) -> None:
        self._file = file
        self.header: list[str] = []
        names = {site.cells[0] for site in self._read(self.header)}
        if not names and not any(map(_is_column_line, self.header)):
            raise file.refusal("holds neither variants nor a #CHROM line. Give a VCF.")
        self.reference = genome if isinstance(genome, Reference) else Reference(genome, names)
        self.positions = 0  # That the model will read.
        for site in self.sites():
            chrom, pos, _, ref = site.cells[:4]
            for variant in site.variants or [Variant(chrom, int(pos), ref, ".")]:
                try:
                    change = change_of(variant, self.reference, flank)
                except BadInputError as error:
                    raise file.refusal(str(error), site.line) from None
                if isinstance(change, Change):
                    self.positions += 2 * sum(map(len, change)) + len(change.before) + len(change.after)

    def sites(self) -> Iterator[Site]:
        return self._read([])

    def variants(self) -> Iterator[Variant]:
        return (variant for site in self.sites() for variant in site.variants)

    def with_effects(self, effects: Iterable[Effect]) -> Iterator[tuple[Site, list[Effect]]]:
        """`effects` are those of `variants()`, in order."""
        remaining = iter(effects)
        return ((site, [next(remaining) for _ in site.variants]) for site in self.sites())

    def annotated_header(self, model: str, flank: int) -> list[str]:
        meta = [line for line in self.header if line.startswith("##") and not line.startswith(_OURS)]
        if not any(line.startswith("##fileformat=") for line in meta[:1]):
            meta.insert(0, "##fileformat=VCFv4.2")
        columns = next((_cells(line) for line in self.header if _is_column_line(line)), [])
        meaning = (
            f"Log-likelihood ratio of ALT to REF in nats, over both strands, with {flank} bases on each side"
        )
        return [
            *meta,
            f'##INFO=<ID={FIELD},Number=A,Type=Float,Description="{meaning}">',
            f"##dogmaModel={model}",
            "\t".join(_COLUMNS + columns[len(_COLUMNS) :]),
        ]

    def _read(self, header: list[str]) -> Iterator[Site]:
        with decompressed(self._file) as stream:
            lines = Lines(self._file, stream)
            for line in map(str.strip, lines):
                if "\0" in line:
                    raise self._file.refusal(
                        "is binary or UTF-16. Save it as UTF-8; `bcftools view` converts BCF."
                    )
                if _is_column_line(line) or (line.startswith(("#", '"#')) and not _LIKE_A_SITE.match(line)):
                    header.append(_unquoted(line))
                elif line:
                    yield self._site(_cells(line), lines.number)

    def _site(self, cells: list[str], line: int) -> Site:
        if len(cells) < 5 or not _POSITION.fullmatch(cells[1]):
            problem = "is no line of VCF. Write CHROM, POS in plain digits, ID, REF and ALT, with tabs between them."
            raise self._file.refusal(problem, line)
        chrom, pos, name, ref, alts = cells[:5]
        known = None if name in ("", ".") else name
        alleles = [] if alts == "." else alts.split(",")
        return Site(line, cells, [Variant(chrom, int(pos), ref, alt.strip(), known) for alt in alleles])


def annotated(site: Site, effects: Sequence[Effect]) -> str:
    cells = [cell or "." for cell in site.cells] + ["."] * (len(_COLUMNS) - len(site.cells))
    info = [
        entry
        for entry in cells[_INFO].split(";")
        if entry not in ("", ".") and entry.partition("=")[0] != FIELD
    ]
    ratios = [effect.log_likelihood_ratio for effect in effects]
    if any(ratio is not None for ratio in ratios):
        info.append(f"{FIELD}=" + ",".join("." if ratio is None else f"{ratio:.4f}" for ratio in ratios))
    cells[_INFO] = ";".join(info) or "."
    return "\t".join(cells)


def _cells(line: str) -> list[str]:
    """A list that was typed by hand has spaces for tabs."""
    cells = line.split("\t", len(_COLUMNS)) if "\t" in line else line.split()
    return [_unquoted(cell.strip()) for cell in cells[: len(_COLUMNS)]] + cells[len(_COLUMNS) :]


def _unquoted(text: str) -> str:
    """A spreadsheet puts quotes around what holds a comma."""
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"' and "\t" not in text
    return text[1:-1].replace('""', '"') if is_quoted else text


def _is_column_line(line: str) -> bool:
    return bool(re.match(r'"?#?CHROM"?\s+"?POS\b', line, re.IGNORECASE))
