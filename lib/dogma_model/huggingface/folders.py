"""Writes the folder, and reads it back. Its code is the model's own source, with the imports pointed at the copies."""

import importlib.util
import json
import re
from pathlib import Path

from pydantic import ValidationError
from safetensors.torch import save

from dogma_model import checkpoint
from dogma_model.base import SequenceModel
from dogma_model.families import FAMILIES
from dogma_protocol.bases import BOUNDARY, PADDING
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import BadInputError, CorruptError
from dogma_protocol.records import Json

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
_PREFIX = "model.network."
_MODELING, _TOKENIZATION = "modeling_dogma", "tokenization_dogma"
_ENTRY_POINTS = {f"{__package__}.modeling": _MODELING, f"{__package__}.tokenization": _TOKENIZATION}
_CLASSES = {
    "AutoConfig": "DogmaConfig",
    "AutoModel": "DogmaModel",
    "AutoModelForCausalLM": "DogmaForCausalLM",
    "AutoModelForSequenceClassification": "DogmaForSequenceClassification",
}
_OUR_IMPORT = re.compile(r"^( *from )(dogma[\w.]*)(?= import )", re.MULTILINE)


def files(model: SequenceModel, card: str) -> dict[str, bytes]:
    """By name. The config comes last, so that a folder that has one is whole."""
    tokens = {"bos_token_id": BOUNDARY, "eos_token_id": BOUNDARY, "pad_token_id": PADDING, "use_cache": False}
    weights = {
        _PREFIX + name: tensor.detach().to("cpu", copy=True) for name, tensor in model.state_dict().items()
    }
    documents: dict[str, Json] = {
        "generation_config.json": tokens,
        "tokenizer_config.json": {
            "tokenizer_class": "DogmaTokenizer",
            "auto_map": {"AutoTokenizer": [f"{_TOKENIZATION}.DogmaTokenizer", None]},
        },
        CONFIG: tokens
        | {
            "model_type": "dogma",
            "architectures": [_CLASSES["AutoModelForCausalLM"]],
            "auto_map": {auto: f"{_MODELING}.{name}" for auto, name in _CLASSES.items()},
            "architecture": dict(model.architecture),
            "dtype": "float32",
            "tie_word_embeddings": False,
        },
    }
    return {
        WEIGHTS: save(weights, {"format": "pt"}),
        CARD: card.encode(),
        **{name: source.encode() for name, source in _sources(model.architecture).items()},
        **{name: f"{json.dumps(content, indent=2)}\n".encode() for name, content in documents.items()},
    }


def write(model: SequenceModel, card: str, folder: Path) -> list[str]:
    """Returns the files' names. It leaves all of them, or none."""
    contents, written = files(model, card), list[Path]()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise BadInputError(f"{folder} holds files already. Give a new or empty folder.")
        for name, content in contents.items():
            written.append(folder / name)
            written[-1].write_bytes(content)
    except BaseException as error:
        for path in written:
            path.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise BadInputError(f"Cannot write {folder}: {error.strerror}. Give another folder.") from error
        raise
    return sorted(contents)


def is_export(folder: Path) -> bool:
    return (folder / f"{_MODELING}.py").is_file() and (folder / CONFIG).is_file()


def load(folder: Path) -> SequenceModel:
    """Also after fine-tuning. The code in the folder is never run."""
    try:
        architecture = Architecture.model_validate(json.loads((folder / CONFIG).read_bytes())["architecture"])
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise CorruptError(
            f"{folder / CONFIG} is damaged, or from a newer release. Export it again."
        ) from error
    weights = checkpoint.read_tensors(folder / WEIGHTS)
    # A base model is saved without the first word, and a classifier with a layer of its own.
    ours = {
        found[1]: tensor for name, tensor in weights.items() if (found := re.search(r"network\.(.+)", name))
    }
    return checkpoint.assemble(architecture, ours, folder / WEIGHTS)


def _sources(architecture: Architecture) -> dict[str, str]:
    stand_ins, sources, waiting = _stand_ins(architecture), dict[str, str](), list(_ENTRY_POINTS)
    while waiting:
        module = waiting.pop()
        if (name := f"{_flat(module)}.py") not in sources:
            source = stand_ins.get(module) or _source_of(module)
            waiting += [found[2] for found in _OUR_IMPORT.finditer(source)]
            copy = _OUR_IMPORT.sub(lambda found: f"{found[1]}.{_flat(found[2])}", source)
            sources[name] = f"# Generated from DOGMA's {module}. Apache-2.0.\n{copy}"
    return sources


def _source_of(module: str) -> str:
    """Without importing it, so that exporting needs no transformers."""
    spec = importlib.util.find_spec(module)
    if spec is None or spec.origin is None or spec.submodule_search_locations is not None:
        raise ImportError(f"A model's source must import names from {module}'s modules, not the modules.")
    return Path(spec.origin).read_text(encoding="utf-8")


def _stand_ins(architecture: Architecture) -> dict[str, str]:
    """For what would bring in pydantic, and every other family."""
    family = FAMILIES[architecture.family]
    fields = (f"    {name}: {type(value).__name__} = {value!r}\n" for name, value in architecture)
    return {
        "dogma_protocol.builtin": (
            f"from dataclasses import dataclass\n\n\n@dataclass(frozen=True)\nclass Architecture:\n{''.join(fields)}"
        ),
        "dogma_model.families": (
            f"from {family.__module__} import {family.__name__}\n\n"
            f'FAMILIES = {{"{architecture.family}": {family.__name__}}}\n'
        ),
    }


def _flat(module: str) -> str:
    return _ENTRY_POINTS.get(module) or module.replace(".", "_")
