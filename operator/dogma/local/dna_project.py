"""A project that runs on the user's own genomes: what `dogma init --dna` writes."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dogma_corpus.files import InputFile
from dogma_corpus.inputs import find
from dogma_corpus.reading import Reader
from dogma_protocol.contract import DNA_V1
from dogma_protocol.errors import BadInputError

_LEAST_BYTES, _MOST_BYTES = 100_000, 3_000_000  # In a round. The most take about a minute of one core.
# Larger than any bacterium's genome, and so full of repeats: cutting those out of training would shred it.
_LONG_RECORDS_FROM = 15_000_000
_SUFFIXES = re.compile(
    r"(\.(fa|fna|fasta|fas|fq|fastq|gb|gbk|gbff|txt|gz|bgz|bz2|xz|zst|zip|tar|tgz))+$", re.I
)

_CORPUS = """\
name: genomes
version: "1"  # A version never changes. After an edit, raise it here and in loop.yaml.
split:
  longRecords: {long_records}  # If true, held-out data loses what overlaps, and training records stay whole.
# Each source gives 5% to validation and 5% to test, and its loss on them is gated on its own.
# `weight` is its share of training, here its size in Mb. `origin` and `licence` go on an export's model card.
sources:
{sources}"""
_SOURCE = """\
  - name: {name}
    path: {path}
    kind: dna
    provenance: real
    origin: {origin}
    weight: {megabases:.3g}
"""
_LOOP = """\
apiVersion: dogma.dev/v1alpha1
kind: LivePointer
metadata: {{name: dna}}
spec:
  heldOut: genomes:1
  contract: {{name: {contract}}}
---
apiVersion: dogma.dev/v1alpha1
kind: Cycle
metadata: {{name: evolve}}
spec:
  livePointer: dna
  data: genomes:1
  architecture: {{family: turning-recurrence, width: 64, layers: 2, reverseComplement: true}}
  hyperparameters: {{learningRate: 0.004, dropout: 0.02}}
  budget: {{bytes: {budget}, batchSize: 4}}  # For each round.
  rounds: 3  # Raise it, and run again, to go on.
  seed: 1
"""


class _Genome(NamedTuple):
    path: Path
    origin: str
    bases: int


def files(genomes: Sequence[Path], folder: Path, scratch: Path) -> dict[str, bytes]:
    """By name. The genomes stay where they are, and are read once so that a wrong file is refused now."""
    if len(set(map(os.path.realpath, genomes))) < len(genomes):
        raise BadInputError("A file is named twice after --dna. Name each once.")
    read = [_read(path, find(str(path), Path(), scratch)) for path in genomes]
    sources = (
        _SOURCE.format(
            name=_quoted(name),
            path=_quoted(_seen_from(folder, g.path)),
            origin=_quoted(g.origin),
            megabases=g.bases / 1e6,
        )
        for name, g in zip(_names(genomes), read, strict=True)
    )
    budget = min(max(sum(genome.bases for genome in read), _LEAST_BYTES), _MOST_BYTES)
    is_large = max(genome.bases for genome in read) >= _LONG_RECORDS_FROM
    corpus = _CORPUS.format(long_records=json.dumps(is_large), sources="".join(sources))
    return {
        "corpus.yaml": corpus.encode(errors="backslashreplace"),
        "loop.yaml": _LOOP.format(contract=DNA_V1.name, budget=budget).encode(),
    }


def _read(path: Path, found: Sequence[InputFile]) -> _Genome:
    reader, first = Reader("dna", ids_by_line=True), ""
    for piece, _ in (each for file in found for each in reader.pieces(file)):
        first = first or piece.id
    if not reader.tally.kept:
        raise BadInputError(f"{path} holds no DNA. Give FASTA, FASTQ or GenBank.")
    others = reader.tally.records - 1
    return _Genome(path, f"{path.name}: {first}" + f" and {others:,} more" * bool(others), reader.tally.kept)


def _names(genomes: Sequence[Path]) -> Iterator[str]:
    taken = {"index.json"}
    for path in genomes:
        stem = re.sub(r"[^A-Za-z0-9._-]+", "-", _SUFFIXES.sub("", path.name)).strip("._-")[:56] or "genome"
        numbered = (stem if number == 1 else f"{stem}-{number}" for number in range(1, len(genomes) + 3))
        name = next(each for each in numbered if each.lower() not in taken)
        taken.add(name.lower())
        yield name


def _seen_from(folder: Path, path: Path) -> str:
    """A path that was given as relative stays so, and the project can then move with its genomes."""
    return (
        str(path)
        if path.is_absolute()
        else os.path.relpath(Path(os.path.realpath(path.parent), path.name), os.path.realpath(folder))
    )


def _quoted(text: str) -> str:
    """JSON's strings are YAML's, and a name such as `no` or `1e3` stays a name."""
    return json.dumps(text, ensure_ascii=False)
