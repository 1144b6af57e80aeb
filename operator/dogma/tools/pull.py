"""Puts a checkpoint's files where a consumer wants them: whole and verified, or not at all."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dogma.ledger import live
from dogma.ledger.entries import Entries
from dogma_protocol import blobs, trees
from dogma_protocol.errors import BadInputError, BadOutputError, DogmaError

if TYPE_CHECKING:  # A consumer that pulls the live model reads no events.
    from dogma.ledger.events import Training
    from dogma.ledger.view import CandidateHistory, LedgerView

_STAGING = ".dogma-pull"  # Inside the folder, because that may be a mount, which cannot be renamed onto.
_NOT_THE_MODELS = (_STAGING, "lost+found")
# Lists the old and the new files, for as long as the folder may hold some of each.
_SWAP = f"{_STAGING}/swap"


def kept_training(view: "LedgerView", past: "CandidateHistory") -> "Training":
    """What names a candidate's checkpoint, whatever its verdict."""
    name = past.proposal.candidate
    if past.assessment is None:
        raise BadInputError(f"{name} has no checkpoint that was judged. `dogma explain {name}` says why.")
    if past.is_retired:
        raise BadInputError(
            f"The checkpoint of {name} was pruned. `dogma status {view.ledger.name}` lists models that are kept."
        )
    return past.assessment.evidence.training


def check_out(entries: Entries, checkpoint: str, home: str, folder: Path) -> None:
    """The folder may hold an earlier pull, which it replaces, but nothing else."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            if (folder / _SWAP).exists():
                _remove(folder, (folder / _SWAP).read_text(encoding="utf-8").split("\n"))
            _remove(folder, [_STAGING])
            old = [path.name for path in folder.iterdir() if path.name not in _NOT_THE_MODELS]
            if not old or _earlier_pull(entries, folder, checkpoint) != checkpoint:
                _replace(entries, checkpoint, home, folder, old)
    except OSError as error:
        raise DogmaError(
            f"Cannot write {error.filename or folder}: {error.strerror}. Give another folder."
        ) from error


def _replace(entries: Entries, checkpoint: str, home: str, folder: Path, old: list[str]) -> None:
    fetched, draft = folder / _STAGING / "files", folder / _STAGING / "draft"
    try:
        trees.fetch(entries.store, checkpoint, fetched, home)
        new = [path.name for path in fetched.iterdir()]
        draft.write_text("\n".join([*old, *new]), encoding="utf-8")
    except BaseException:
        _remove(folder, [_STAGING])
        raise
    draft.rename(folder / _SWAP)
    _remove(folder, old)
    for name in new:
        (fetched / name).rename(folder / name)
    _remove(folder, [_STAGING])


def _earlier_pull(entries: Entries, folder: Path, wanted: str) -> str:
    """Only a model that has been live counts: of any other, such as a failed import, this may be the only copy."""
    try:
        digest = trees.digest_of_folder(folder, without=_NOT_THE_MODELS)
    except BadOutputError:
        digest = None
    if digest == wanted:
        return wanted
    # Asking for the tree first spares a search of all history for what was never stored.
    is_stored = digest is not None and entries.store.exists(blobs.key_of(digest))
    if is_stored and any(record.checkpoint == digest for record in live.records(entries)):
        return str(digest)
    raise BadInputError(
        f"{folder} holds files that are not an earlier pull of {entries.pointer}. Give a new or empty folder."
    )


def _remove(folder: Path, names: Collection[str]) -> None:
    for path in [path for path in folder.iterdir() if path.name in names]:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Workers of one server may all pull into one folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
