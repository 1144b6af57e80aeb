"""Opens ordinary files, whatever their name and compression, and says what is wrong with one."""

import errno
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO, Literal, cast

from xopen import xopen

from dogma_protocol import blobs
from dogma_protocol.errors import BadInputError

Codec = Literal["gz", "bz2", "xz", "zst", "zip"]

MAX_LINE = 64 << 20
HEAD = 1 << 16

_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_CODECS: dict[bytes, Codec] = {
    b"\x1f\x8b": "gz",
    b"BZh": "bz2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zst",
    b"PK\x03\x04": "zip",
}


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str  # Relative to the folder in which its pattern starts.
    shown: str
    label: str = ""  # What a finding calls it.

    def refusal(self, problem: str, line: int | None = None) -> BadInputError:
        return BadInputError(f"{self.shown}{f':{line}' if line else ''}: {problem}")


@contextmanager
def opening(file: InputFile) -> Iterator[None]:
    """Turns what goes wrong in reading a file into a refusal."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        if isinstance(error, OSError) and error.strerror:
            raise file.refusal(f"{error.strerror}. Check the path.") from error
        # Each codec has an error class of its own, and they share no base.
        if isinstance(error, EOFError | OSError) or re.search(
            "zlib|lzma|zstd|isal|zipfile|tarfile", repr(type(error))
        ):
            raise file.refusal(f"the archive is truncated or damaged ({error}). Fetch it again.") from error
        raise


@contextmanager
def decompressed(file: InputFile) -> Iterator[BinaryIO]:
    """A zip archive counts as compression if it holds one file."""
    # Reopened by descriptor, because xopen trusts a name's extension over the content.
    with opening(file), file.path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as raw:
        if codec_of(file) == "zip" and (member := only_member(file)):
            with zipfile.ZipFile(raw) as archive, archive.open(member) as inside:
                yield cast(BinaryIO, inside)
            return
        if raw.peek(16)[:16] == _BGZIP_END[:16]:
            raw.seek(max(raw.seek(0, 2) - len(_BGZIP_END), 0))
            if raw.read() != _BGZIP_END:
                raise file.refusal("the bgzip end marker is missing, so it is truncated. Fetch it again.")
            raw.seek(0)
        with xopen(raw, "rb", threads=0) as stream:
            yield stream


def only_member(file: InputFile) -> str | None:
    with zipfile.ZipFile(file.path) as archive:
        members = [m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX/"))]
    return members[0].filename if len(members) == 1 and not members[0].flag_bits & 1 else None


def codec_of(file: InputFile) -> Codec | None:
    with file.path.open("rb") as raw:
        start = raw.read(8)
    return next((codec for sign, codec in _CODECS.items() if start.startswith(sign)), None)


class Lines:
    """A text stream that counts its lines, as much of one as Biopython's parsers need."""

    def __init__(self, file: InputFile, stream: BinaryIO) -> None:
        self.file = file
        self.number = 0
        self.last = ""  # The last line that was not blank.
        # Bad bytes are kept as surrogates, so that they can be blamed on their line.
        self.text = TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
        self._lines = self._read()

    def __iter__(self) -> Iterator[str]:
        return self._lines

    def readline(self) -> str:
        return next(self._lines, "")

    def read(self, size: int) -> str:
        return self.text.read(size)

    def _read(self) -> Iterator[str]:
        while line := self.text.readline(MAX_LINE):
            self.number += 1
            if len(line) == MAX_LINE:
                raise self.file.refusal(f"the line is over {MAX_LINE >> 20} MiB. Break it up.", self.number)
            line = line.lstrip("\ufeff") or "\n"  # Joining files leaves marks in the middle.
            if not line.isspace():
                self.last = line
            if self.last:
                yield line
        yield "\n"


def head(file: InputFile) -> str:
    with decompressed(file) as stream:
        lines = Lines(file, stream)
        while (text := lines.read(HEAD)).isspace():
            pass
        return (text + lines.read(HEAD)).lstrip()


def digest_of_file(file: InputFile) -> str:
    with opening(file), file.path.open("rb") as stream:
        return blobs.measure(stream)[0]


def size_of(file: InputFile) -> int:
    return file.path.stat().st_size
