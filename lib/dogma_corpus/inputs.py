"""Finds the files that a path, a folder or a glob names, on disk or in S3."""

import glob
import os
import re
import tempfile
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from dogma_corpus import archives
from dogma_corpus.files import InputFile, opening
from dogma_protocol.builds import SOURCES_KEYS
from dogma_protocol.errors import BadInputError, StoreError
from dogma_protocol.extras import needing
from dogma_protocol.store import Store, open_store
from dogma_protocol.trees import MAX_FILES

_WILDCARD = re.compile(r"[*?\[]")
_INTO_ARCHIVE = re.compile(r"([^\0]*?\.(?:zip|tgz|tar(?:\.\w+)?))/(.+)", re.IGNORECASE)
_LONGEST_POINTER = 1024
_POINTERS = {
    rb"version \S+/spec/v1\s+(?:ext-.*\s+)*oid sha256:": ("Git LFS", "git lfs pull"),
    rb"\S*/annex/objects/\S+\s*$": ("git-annex", "git annex get"),
}


@dataclass(frozen=True)
class Access:
    """Where sources are. Keys for S3 come from DOGMA_SOURCES_*, or else from the standard variables."""

    base: Path = Path()
    endpoint: str | None = None
    region: str | None = None
    is_confined: bool = False  # To `base` and to keys of its own, as a Job is.

    def bucket(self, name: str) -> Store:
        key, secret = map(os.environ.get, SOURCES_KEYS.values())
        if not (key or self.endpoint or self.region or self.is_confined):
            return open_store(f"s3://{name}")
        with needing("s3", f"s3://{name}"):
            from botocore import UNSIGNED

            from dogma_protocol.store.s3 import S3Store, connect
        given = {"region_name": self.region, "aws_access_key_id": key, "aws_secret_access_key": secret}
        settings = {name: value for name, value in given.items() if value}
        signature = UNSIGNED if self.is_confined and not key else None
        return S3Store(f"s3://{name}", connect(signature, endpoint_url=self.endpoint, **settings))


def find(pattern: str, base: Path, scratch: Path) -> list[InputFile]:
    """For a pattern on the command line."""
    return find_source(pattern, Access(base), scratch, unpack=True)


def find_source(pattern: str, access: Access, scratch: Path, *, unpack: bool) -> list[InputFile]:
    """Objects in S3 are downloaded into `scratch`, and archives unpacked there. A pattern may go on inside one."""
    base = access.base
    pattern, inside = _archive_and_inside(pattern, base)
    if pattern.lower().startswith("s3://"):
        try:
            files = _download(pattern, access, scratch)
        except StoreError as error:  # Its remedy is the store's, which also needs to write.
            cause = re.sub(r"(?s)(?<=\.) (Allow|Set|Check|Create|Try) .*", "", str(error))
            raise StoreError(
                f"{cause} Check the bucket, `s3.endpoint` and that the sources' keys may list and read it."
            ) from error
    elif "://" in pattern or "\0" in pattern:
        raise BadInputError(f"{pattern!a} is neither a path nor s3://. Download it first.")
    else:
        files = _local(os.path.expanduser(pattern), base)  # noqa: PTH111 - Path's raises for `~typo`
        if access.is_confined and not all(file.path.resolve().is_relative_to(base) for file in files):
            raise BadInputError(f"{pattern} leads outside the `volumes`. Give a path within one.")
    if unpack or inside:
        files = [
            member for file in files for member in _members(file, inside, scratch, alone=len(files) == 1)
        ]
    if not files:
        start = "the `volumes`" if access.is_confined else base.resolve()
        remedy = ", or put one there" if "://" in pattern else f"; paths are relative to {start}"
        raise BadInputError(f"no file matches {'/'.join([pattern, *inside])}. Correct it{remedy}.")
    for file in files:
        _refuse_pointer(file)
    return files


def _archive_and_inside(pattern: str, base: Path) -> tuple[str, list[str]]:
    found = _INTO_ARCHIVE.fullmatch(pattern)
    if not found or os.path.isdir(base / os.path.expanduser(found[1])):  # noqa: PTH111, PTH112 - as below
        return pattern, []
    return found[1], [step for step in found[2].split("/") if step]


def _members(file: InputFile, inside: list[str], scratch: Path, *, alone: bool) -> list[InputFile]:
    with opening(file):
        if not archives.is_archive(file):
            return [] if inside else [file]
    members = archives.unpack(file, scratch)
    if inside:
        fixed, wild = _fixed_and_wild(inside)
        prefix = "".join(f"{step}/" for step in fixed)
        members = [
            replace(member, name=member.name.removeprefix(prefix))
            for member in members
            if member.name == "/".join(inside) or _matches(member.name.split("/"), [*fixed, *wild])
        ]
    elif not (members := archives.data_among(members)):
        raise file.refusal("holds no data. From NCBI, download it with its sequences, not dehydrated.")
    return members if alone else [replace(member, name=f"{file.name}/{member.name}") for member in members]


def _refuse_pointer(file: InputFile) -> None:
    """Version control may leave a few lines in the place of a large file."""
    with opening(file), file.path.open("rb") as raw:
        start = raw.read(_LONGEST_POINTER)
    for sign, (tool, command) in _POINTERS.items():
        if len(start) < _LONGEST_POINTER and re.match(sign, start.removeprefix(BOM_UTF8).lstrip()):
            raise file.refusal(f"is a {tool} pointer, not the data. Run `{command}` in its repository.")


def _fixed_and_wild(steps: list[str]) -> tuple[list[str], list[str]]:
    """A pattern's leading folders, and what is matched below them."""
    first = next((n for n, step in enumerate(steps) if _WILDCARD.search(step)), len(steps))
    return steps[:first], steps[first:] or ["**"]


def _local(pattern: str, base: Path) -> list[InputFile]:
    path = base / pattern
    if os.path.isfile(path):  # noqa: PTH113 - Path's raises for a name that is too long
        return [InputFile(path, path.name, str(path))]
    fixed, wild = _fixed_and_wild([*Path(pattern).parts])
    root = base.joinpath(*fixed)
    # Unlike Path.glob, this leaves out hidden files, such as those that file managers drop.
    names = sorted(glob.glob("/".join(wild), root_dir=root, recursive=True))  # noqa: PTH207
    files = [InputFile(root / name, name, str(root / name)) for name in names if not (root / name).is_dir()]
    _refuse_too_many(pattern, len(files))
    return files


def _download(pattern: str, access: Access, scratch: Path) -> list[InputFile]:
    bucket, _, key = pattern[len("s3://") :].partition("/")
    store = access.bucket(bucket)
    if key and not key.endswith("/") and store.exists(key):
        names = {key: key.rpartition("/")[2]}
    else:
        fixed, wild = _fixed_and_wild([step for step in key.split("/") if step])
        prefix = "".join(f"{step}/" for step in fixed)
        below = (found.removeprefix(prefix) for found in store.list(prefix))
        names = {prefix + name: name for name in below if _matches(name.split("/"), wild)}
    _refuse_too_many(pattern, len(names))
    folder = Path(tempfile.mkdtemp(dir=scratch))
    files = []
    for number, (key, name) in enumerate(sorted(names.items())):
        with (folder / str(number)).open("wb") as copy:
            copy.writelines(store.read(key))
        files.append(InputFile(folder / str(number), name, f"s3://{bucket}/{key}"))
    return files


def _matches(steps: list[str], wild: list[str]) -> bool:
    """As `glob` matches on disk: `*` stays within a folder, and no wildcard matches a hidden name."""
    if not steps or not wild:
        return not steps and not wild
    if steps[0] in ("", ".", "..") or (steps[0].startswith(".") and not wild[0].startswith(".")):
        return False
    if wild[0] == "**":
        return _matches(steps, wild[1:] or ["*"]) or _matches(steps[1:], wild)
    return fnmatchcase(steps[0], wild[0]) and _matches(steps[1:], wild[1:])


def _refuse_too_many(pattern: str, count: int) -> None:
    if count > MAX_FILES:
        raise BadInputError(f"{pattern} matches over {MAX_FILES:,} files. Join them into fewer.")
