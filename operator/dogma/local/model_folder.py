"""A model's folder as people have it: in a Git checkout, or in a download cache that is made of links."""

import json
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dogma.ledger.chain import Ledger
from dogma.rules.lineage import Proposal
from dogma.tools.importing import import_model
from dogma_protocol import trees
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import BadInputError, BadOutputError
from dogma_protocol.records import Json
from dogma_protocol.store.folder import FolderStore

_BUILT_IN_DESCRIPTION = "dogma-model.json"
_BOOKKEEPING = {".git", ".cache"}
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def bring(ledger: Ledger, folder: Path, name: str | None) -> Proposal:
    """Imports the files below `folder`, with links followed and a download's bookkeeping left out."""
    try:
        _require_a_model_alone(ledger, folder)
        files = list(_files(folder, ()))
        if not files:
            raise BadInputError(f"{folder} holds no files. Give the folder that the model was saved to.")
        architecture = _architecture(folder / _BUILT_IN_DESCRIPTION)
        ledger.store.require_create_only()
        if _is_plain(folder):
            return import_model(ledger, folder, name, architecture)
        # The store follows no links, so it gets a copy.
        with tempfile.TemporaryDirectory(prefix="dogma-import-") as copy:
            for file in files:
                target = Path(copy, file.relative_to(folder))
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
            return import_model(ledger, Path(copy), name, architecture)
    except OSError as error:
        raise BadInputError(
            f"Cannot import {error.filename or folder}: {error.strerror}. "
            "Every file must be readable, and links are copied through TMPDIR, which needs room for them."
        ) from error
    except BadOutputError as error:
        raise BadInputError(f"Cannot import {folder}: {error}") from error


def _require_a_model_alone(ledger: Ledger, folder: Path) -> None:
    if isinstance(store := ledger.store, FolderStore) and store.root.is_relative_to(folder.resolve()):
        raise BadInputError(f"{folder} holds the store itself. Give a folder with only the model's files.")
    if (folder / "blobs").is_dir() and (snapshots := sorted(folder.glob("snapshots/*"))):
        choices = "\n".join(f"  {snapshot}" for snapshot in snapshots[:10])
        raise BadInputError(f"{folder} is a cache of a model's revisions. Give one of them:\n{choices}")


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above or len(above) > trees.MAX_DEPTH:
        raise BadInputError(f"{folder} links back to itself, or nests too deeply. Remove it.")
    for path in sorted(path for path in folder.iterdir() if path.name not in _BOOKKEEPING):
        if not path.exists():
            raise BadInputError(f"{path} is a link to nothing. Download the model again, or remove the link.")
        if path.is_dir() and path.name == ".dogma":
            # Its held-out data would reach every trainer that starts from this model.
            raise BadInputError(f"{folder} holds a store, {path}. Give a folder with only the model's files.")
        if path.is_dir():
            yield from _files(path, (*above, real))
        elif not path.is_file():
            raise BadInputError(f"{path} is not a plain file. Remove it.")
        elif _begins_with(path, _LFS_POINTER):
            raise BadInputError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
        else:
            yield path


def _begins_with(path: Path, start: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def _is_plain(folder: Path) -> bool:
    """Whether it can be stored as it is, which spares a large model the copy."""
    entries = ((path.name, path.lstat()) for path in folder.rglob("*"))
    return all(
        name not in _BOOKKEEPING
        and (stat.S_ISDIR(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_nlink == 1))
        for name, status in entries
    )


def _architecture(description: Path) -> Json | None:
    if not description.is_file():
        return None
    try:
        return Architecture.model_validate(json.loads(description.read_bytes())["architecture"]).to_json()
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInputError(f"{description} is damaged, or from a newer release. Pull it again.") from None
