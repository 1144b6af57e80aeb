"""Unpacks zip and tar archives, so that one can stand where a folder does."""

import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import IO

from dogma_corpus.files import InputFile, codec_of, decompressed, opening
from dogma_protocol.store import CHUNK_BYTES
from dogma_protocol.trees import MAX_FILES

_TAR_MARK = slice(257, 262)
_NO_DATA = re.compile(r"(readme|licen[cs]e|md5sums?|sha\d+sums?|checksums?)(\.\w+)?", re.IGNORECASE)
_DOCUMENT_PARTS = frozenset({"[Content_Types].xml", "mimetype"})  # A spreadsheet or a book is a zip too.
_NCBI_DATA = "ncbi_dataset/data/"
# A download may hold one genome in several forms. The first of these that a folder has stands for it.
_NCBI_FORMS = (r"(.*_)?(?<!_from_)genomic\.fna", r"gene\.fna", r".*\.gbff", r".*\.fna")


def is_archive(file: InputFile) -> bool:
    if codec_of(file) == "zip":
        with zipfile.ZipFile(file.path) as zipped:
            return _DOCUMENT_PARTS.isdisjoint(zipped.namelist())
    with decompressed(file) as stream:
        return stream.read(_TAR_MARK.stop)[_TAR_MARK] == b"ustar"


def unpack(archive: InputFile, scratch: Path) -> list[InputFile]:
    """Members are written under numbers, so no name of theirs can lead anywhere."""
    folder, files = Path(tempfile.mkdtemp(dir=scratch)), list[InputFile]()
    members = _zipped(archive) if codec_of(archive) == "zip" else _tarred(archive)
    with opening(archive), closing(members):
        for member, stream in members:
            if len(files) == MAX_FILES:
                raise archive.refusal(f"holds over {MAX_FILES:,} files. Join them into fewer.")
            name = PurePosixPath(member).as_posix().lstrip("/")
            files.append(InputFile(folder / str(len(files)), name, f"{archive.shown}/{name}"))
            with files[-1].path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    return sorted(files, key=lambda file: file.name)


def data_among(members: list[InputFile]) -> list[InputFile]:
    """Without what only accompanies the data, and named from inside the one folder that holds them all."""
    paths = {member: PurePosixPath(member.name) for member in members}
    kept = [
        member
        for member, path in paths.items()
        if not (
            _NO_DATA.fullmatch(path.name) or any(step.startswith((".", "__MACOSX")) for step in path.parts)
        )
    ]
    if any(member.name.startswith(_NCBI_DATA) for member in kept):
        chosen: dict[PurePosixPath, str] = {}
        forms = [
            (form, member)
            for form in _NCBI_FORMS
            for member in kept
            if re.fullmatch(form, paths[member].name)
        ]
        kept = [member for form, member in forms if chosen.setdefault(paths[member].parent, form) == form]
    tops = {member.name.partition("/")[0] + "/" for member in kept}
    top = tops.pop() if len(tops) == 1 else ""
    return [InputFile(member.path, member.name.removeprefix(top), member.shown) for member in kept]


def _zipped(archive: InputFile) -> Generator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(archive.path) as zipped:
        for member in zipped.infolist():
            if member.flag_bits & 1:
                raise archive.refusal("is encrypted. Unpack it first.")
            if not member.is_dir():
                with zipped.open(member) as stream:
                    yield member.filename, stream


def _tarred(archive: InputFile) -> Generator[tuple[str, IO[bytes]]]:
    with decompressed(archive) as raw, tarfile.open(fileobj=raw, mode="r|") as tarred:
        for member in tarred:
            if member.issym() or member.islnk():
                raise archive.refusal(
                    f"{member.name} is a link. Pack it with `tar --dereference --hard-dereference`."
                )
            if stream := tarred.extractfile(member):
                yield member.name, stream
        while raw.read(CHUNK_BYTES):  # The codec's checksum comes last.
            pass
