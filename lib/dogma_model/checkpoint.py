"""A checkpoint is a folder: `dogma-model.json` and `weights.safetensors`. Nothing is ever unpickled."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from dogma_model.base import SequenceModel
from dogma_model.families import unallocated
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import CorruptError, DogmaError
from dogma_protocol.records import Stored

CONFIG = "dogma-model.json"  # Not config.json, which many other formats have too.
WEIGHTS = "weights.safetensors"


class Config(Stored):
    architecture: Architecture


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    # No metadata: safetensors writes it in random order, so equal weights would get different digests.
    save_file({name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}, path)
    path.chmod(0o644)  # It is created private, and whoever publishes it may be another user.


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise CorruptError(f"{path} cannot be read: {error}. Restore it.") from error


def save(model: SequenceModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_tensors(model.state_dict(), folder / WEIGHTS)
    (folder / CONFIG).write_bytes(Config(architecture=model.architecture).to_bytes())


def load(folder: Path) -> SequenceModel:
    """The model in float32, on the CPU."""
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).is_file()]:
        raise DogmaError(
            f"The checkpoint in {folder} is not a built-in model: it has no {' and no '.join(missing)}. "
            "Use it with the code that trained it."
        )
    config = Config.from_bytes((folder / CONFIG).read_bytes(), str(folder / CONFIG))
    return assemble(config.architecture, read_tensors(folder / WEIGHTS), folder / WEIGHTS)


def assemble(architecture: Architecture, weights: Mapping[str, Tensor], source: Path) -> SequenceModel:
    model = unallocated(architecture)
    try:
        model.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    except RuntimeError as error:
        raise CorruptError(
            f"{source} does not hold the model that its config describes. Restore the checkpoint."
        ) from error
    return model
