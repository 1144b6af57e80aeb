"""Training state on disk: the raw weights and the optimizer's for descendants, and everything for a resumed run."""

import shutil
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor

from dogma_model import checkpoint
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Digest, Stored

_LABEL = "state.json"
_TENSORS = "state.safetensors"
_SNAPSHOTS_KEPT = 2


class Label(Stored):
    fits: Digest  # Of the architecture, for an optimizer's state; of the whole request, for a snapshot.


def save(tensors: Mapping[str, Tensor], fits: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint.write_tensors(tensors, folder / _TENSORS)
    (folder / _LABEL).write_bytes(Label(fits=fits).to_bytes())


def restore(tensors: Mapping[str, Tensor], fits: str, folder: Path, *optional: str) -> set[str]:
    """Overwrites `tensors` in place, and returns their names. The folder may lack those named `optional`."""
    if not (folder / _LABEL).is_file():
        raise CorruptError(f"{folder} was not written by the built-in trainer: it has no {_LABEL}.")
    label = Label.from_bytes((folder / _LABEL).read_bytes(), str(folder / _LABEL))
    saved = checkpoint.read_tensors(folder / _TENSORS)
    wanted = {name: tensor for name, tensor in tensors.items() if name in saved or name not in optional}
    if label.fits != fits or _shapes(saved) != _shapes(wanted):
        raise CorruptError(
            f"{folder} was saved for another model or request, so training cannot go on from it."
        )
    for name, tensor in wanted.items():
        tensor.copy_(saved[name])
    return set(wanted)


class Snapshots:
    """Training waits only for a copy in memory. A thread writes it out, one snapshot at a time."""

    def __init__(self, fits: str, folder: Path) -> None:
        self._fits, self._folder = fits, folder
        self._copies: dict[str, Tensor] = {}
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def take(self, tensors: Mapping[str, Tensor], step: int) -> None:
        self.wait()
        for name, tensor in tensors.items():
            if name not in self._copies:
                self._copies[name] = torch.empty_like(tensor, device="cpu", pin_memory=tensor.is_cuda)
            self._copies[name].copy_(tensor, non_blocking=True)
        on_gpu = any(tensor.is_cuda for tensor in tensors.values())
        copied = torch.cuda.current_stream().record_event() if on_gpu else None
        self._writing = self._writer.submit(self._write, f"step-{step:012}", copied)

    def wait(self) -> None:
        """Until the last snapshot is on disk. Raises what writing it raised."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, name: str, copied: torch.cuda.Event | torch.Event | None) -> None:
        """A snapshot appears in the folder, and leaves it, by rename: one that can be seen is whole."""
        if copied is not None:
            copied.synchronize()
        folder = self._folder
        if not (folder / name).exists():
            save(self._copies, self._fits, folder / f".{name}")
            (folder / f".{name}").rename(folder / name)
        for old in sorted(folder.glob("step-*"))[:-_SNAPSHOTS_KEPT]:
            shutil.rmtree(old.rename(folder / f".{old.name}"))


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}
