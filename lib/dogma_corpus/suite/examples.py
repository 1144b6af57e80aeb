"""Reads labelled sequences: from tables, from Genomic Benchmarks' folders, or from GenBank annotation."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dogma_corpus import formats, notations
from dogma_corpus.files import InputFile, Lines, decompressed, head
from dogma_corpus.formats import GenBankLines
from dogma_corpus.spec import TaskSpec
from dogma_corpus.suite import tables
from dogma_protocol.bases import AMBIGUOUS, BASES

MAX_BASES = 16_384
GROUP_BASES = 5000  # Windows of one such stretch of a genome stay on one side of the split.
_SCORED = {"test": True} | dict.fromkeys(["train", "dev", "val", "valid", "validation"], False)
_NO_NUCLEOTIDE = re.compile(f"[^{(BASES + AMBIGUOUS).decode()}]")


class Example(NamedTuple):
    bases: str  # May still hold ambiguity codes.
    label: str
    id: str = ""
    group: str = ""
    scored: bool | None = None  # Where the data comes with a split of its own.


def read(spec: TaskSpec, files: Sequence[InputFile]) -> Iterator[Example]:
    """Tables that are named for their splits keep them, if there is one for each side."""
    sides = {file: _side_of(file) for file in files} if spec.layout == "table" else {}
    sides = sides if {True, False} <= set(sides.values()) else {}
    for file in files:
        for example in {"table": _table, "folders": _folder_entry, "coding": _coding}[spec.layout](
            spec, file
        ):
            yield example._replace(scored=sides.get(file)) if example.scored is None else example


def _side_of(file: InputFile) -> bool | None:
    """By the last word of its name that names a split."""
    return next((_SCORED[w] for w in re.findall("[a-z]+", file.name.casefold())[::-1] if w in _SCORED), None)


def _table(spec: TaskSpec, file: InputFile) -> Iterator[Example]:
    # A column that was named must exist: a misspelt `group` would silently split genes apart.
    required = sorted({"sequence", "label", *spec.columns.model_fields_set})
    for line, cells in tables.rows(file, dict(spec.columns), required):
        if empty := [key for key, cell in cells.items() if not cell and key != "id"]:
            raise file.refusal(f"the row has no {empty[0]}. Fill it in, or remove the row.", line)
        if (split := cells.get("split", "").casefold()) and split not in _SCORED:
            raise file.refusal(f"the split is {split[:40]!a}. Write train, dev or test.", line)
        label, group = tables.plain_value(cells["label"]), tables.plain_value(cells.get("group", ""))
        yield Example(
            _bases(file, cells["sequence"], line), label, cells.get("id", ""), group, _SCORED.get(split)
        )


def _folder_entry(spec: TaskSpec, file: InputFile) -> Iterator[Example]:
    steps = file.name.split("/")
    if len(steps) != 3 or steps[0].casefold() not in ("train", "test"):
        raise file.refusal(
            "is not at train/LABEL/FILE or test/LABEL/FILE. Give the folder that holds train/ and test/, "
            "and nothing else."
        )
    with decompressed(file) as stream:
        bases = _bases(file, Lines(file, stream).read(4 * MAX_BASES), 1)
    yield Example(bases, tables.plain_value(steps[1]), file.name, scored=_SCORED[steps[0].casefold()])


def _coding(spec: TaskSpec, file: InputFile) -> Iterator[Example]:
    """Windows that lie wholly inside a CDS, on either strand, and those that touch none."""
    for record in _annotated(file):
        bases = str(record.seq).upper()
        inside, touched = np.zeros((2, len(bases)), bool)
        for feature in (f for f in record.features if f.type == "CDS" and f.location is not None):
            for part in (part for part in feature.location.parts if not part.ref):
                touched[part.start : part.end] = True
                inside[part.start : part.end] |= not {"pseudo", "pseudogene"} & feature.qualifiers.keys()
        if not touched.any():
            continue  # It was never annotated, which does not make it non-coding.
        for label, mask in (("coding", inside), ("non-coding", ~touched)):
            for first, last in np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2):
                # Centred, so that windows do not all begin at a start codon, in one frame.
                for at in range(
                    first + (last - first) % spec.length // 2, last - spec.length + 1, spec.length
                ):
                    place, group = (
                        f"{record.id}:{at + 1}-{at + spec.length}",
                        f"{record.id}/{at // GROUP_BASES}",
                    )
                    yield Example(bases[at : at + spec.length], label, place, group)


def _annotated(file: InputFile) -> Iterator[Any]:
    from Bio import BiopythonParserWarning
    from Bio.GenBank.Scanner import GenBankScanner

    if formats.sniff(head(file)) != "genbank":
        raise file.refusal("is not GenBank. `layout: coding` needs records with CDS features.", 1)
    for _ in formats.parse(file, "genbank"):  # Refuses whatever is broken, and says where.
        pass
    with (
        decompressed(file) as stream,
        warnings.catch_warnings(action="ignore", category=BiopythonParserWarning),
    ):
        lines = GenBankLines(file, stream)
        try:
            for record in GenBankScanner().parse_records(lines):
                record.id = lines.id_of(record)
                yield record
        except (ValueError, AssertionError, IndexError) as error:
            raise file.refusal(f"broken GenBank features: {error}. Fetch it again.", lines.number) from error


def _bases(file: InputFile, text: str, line: int) -> str:
    bases = notations.without_gaps("".join(notations.without_kmers(text).split())).upper().replace("U", "T")
    if strange := _NO_NUCLEOTIDE.search(bases):
        raise file.refusal(
            f"the sequence holds {strange[0]!a}, which is no nucleotide code. Remove it.", line
        )
    if not 0 < len(bases) <= MAX_BASES:
        raise file.refusal(f"the sequence is empty or too long. Give 1 to {MAX_BASES:,} bases.", line)
    return bases
