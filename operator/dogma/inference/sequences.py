"""Records of DNA, from files and from text. `dogma_protocol.bases` says what their letters mean."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from dogma_corpus import inputs, notations
from dogma_corpus.files import InputFile, opening
from dogma_corpus.reading import Reader
from dogma_protocol import bases
from dogma_protocol.errors import BadInputError

File = str | os.PathLike[str]
_LOOKS_LIKE_A_PATH = 256
_KEPT_BYTES, _RECORD_BYTES = 32 << 20, 200


class Record(NamedTuple):
    """A sequence, or a region of one. Whatever its strand, its letters are those of the forward one."""

    id: str
    letters: bytes
    chrom: str | None = None  # What it is a region of.
    start: int = 0
    is_reverse: bool = False
    before: bytes = b""  # The flanks, which are read and not scored.
    after: bytes = b""


@dataclass(frozen=True)
class Named:
    """A path as it was typed. pathlib would turn `s3://` into `s3:/`."""

    name: str

    def __fspath__(self) -> str:
        return self.name


# A path is a file. A string is bases, or the text of a FASTA file.
Sequences = os.PathLike[str] | str | Mapping[str, str] | Iterable[str | Record]


@contextmanager
def opened(path: File) -> Iterator[list[InputFile]]:
    """The files that a corpus would find at this path. A pipe is copied, since it is read more than once."""
    name = os.fspath(path)
    with tempfile.TemporaryDirectory(prefix="dogma-input-") as scratch:
        if name != "-" and not (os.path.exists(name) and Path(name).is_fifo()):  # noqa: PTH110 - never raises
            yield inputs.find(name, Path(), Path(scratch))
            return
        copy = InputFile(Path(scratch, "pipe"), "pipe", "standard input" if name == "-" else name)
        with opening(copy), copy.path.open("wb") as kept:
            if name == "-":
                shutil.copyfileobj(sys.stdin.buffer, kept)
            else:
                with Path(name).open("rb") as pipe:
                    shutil.copyfileobj(pipe, kept)
        found = inputs.find(str(copy.path), Path(), Path(scratch))
        yield [replace(file, shown=file.shown.replace(str(copy.path), copy.shown)) for file in found]


@contextmanager
def opened_alone(path: File) -> Iterator[InputFile]:
    with opened(path) as files:
        if len(files) > 1:
            raise BadInputError(f"{os.fspath(path)} holds {len(files)} files. Name one of them.")
        yield files[0]


def stretches(files: Iterable[InputFile]) -> Iterator[tuple[str | None, bytes]]:
    """Each record's id and first letters, then None with each further stretch of them."""
    for file in files:
        found = Reader("dna", fields=("text",), ids_by_line=True, has_one_kind=True).stretches(file)
        if (first := next(found, None)) is None:
            raise file.refusal("holds no sequence. Give FASTA, FASTQ or GenBank.")
        yield first
        yield from found


def checked(files: Sequence[InputFile]) -> tuple[Iterator[Record], int]:
    """Reads to the end first. Returns the records, which only a large input is read again for, and their bases."""
    kept: list[tuple[str | None, bytes]] = []
    count = size = 0
    for name, letters in stretches(files):
        count, size = count + len(letters), size + len(letters) + _RECORD_BYTES
        if size <= _KEPT_BYTES:
            kept.append((name, letters))
    return _whole(kept if size <= _KEPT_BYTES else stretches(files)), count


def _whole(found: Iterable[tuple[str | None, bytes]]) -> Iterator[Record]:
    name, parts = "", list[bytes]()
    for new, letters in found:
        if new is not None:
            if parts:
                yield _joined(name, parts)
            name = new
        parts.append(letters)
    if parts:
        yield _joined(name, parts)


def records(given: Sequences) -> Iterator[Record]:
    """Those without an id are numbered from 1."""
    if isinstance(given, os.PathLike):
        with opened(given) as files:
            yield from _whole(stretches(files))
    elif isinstance(given, Mapping):
        for name, text in given.items():
            yield from _parsed(text, str(name), is_named=True)
    else:
        for number, each in enumerate([given] if isinstance(given, str) else given, 1):
            if isinstance(each, Record):
                yield _checked(each)
            else:
                yield from _parsed(each, str(number), is_named=False)


def _joined(name: str, parts: list[bytes]) -> Record:
    """Empties `parts`, or a chromosome would be held twice."""
    letters = b"".join(parts)
    parts.clear()
    return Record(name, letters)


def _parsed(text: str, name: str, *, is_named: bool) -> Iterator[Record]:
    if not isinstance(text, str):
        raise BadInputError(f"Sequence {name} is a {type(text).__name__}. Give its bases as a string.")
    found = bases.records("\n".join(map(notations.without_kmers, text.splitlines())))
    if len(text) < _LOOKS_LIKE_A_PATH and bases.strange(found[0][1]) and "." in text:
        raise BadInputError(f"Sequence {name} is not DNA. In Python, give a file as a pathlib.Path.")
    for title, letters in found:
        yield _checked(Record(name if is_named and len(found) == 1 else title or name, letters))


def _checked(record: Record) -> Record:
    name = record.id[:80]
    return record._replace(
        letters=_as_dna(record.letters, f"Sequence {name}"),
        before=_as_dna(record.before, f"The flank before {name}"),
        after=_as_dna(record.after, f"The flank after {name}"),
    )


def _as_dna(written: bytes, what: str) -> bytes:
    if strange := bases.strange(letters := written.translate(bases.UPPER_DNA)):
        shown, position = strange.decode(errors="replace")[0], letters.index(strange[0]) + 1
        raise BadInputError(
            f"{what} has {shown!a} at position {position:,}, which is no nucleotide code. Give DNA or RNA."
        )
    return letters
