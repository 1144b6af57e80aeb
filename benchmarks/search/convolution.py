"""A small convolutional network and `torch.optim.SGD` behind the job protocol, and nothing of dogma's."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

FILTERS, WINDOW, BASES, CLASSES, BATCH = 16, 5, 60, 3, 16
FEATURES = FILTERS * (BASES - WINDOW + 1)
FORWARD_FLOPS = 2 * FEATURES * (4 * WINDOW + CLASSES)  # For one sequence.
_MOST_NATS = 27.6  # As for a chance of 1e-12. A model that has diverged scores this too.


def train(inputs: Path, outputs: Path) -> None:
    request = json.loads((inputs / "request.json").read_text())
    scalars, steps = request["hyperparameters"], request["budget"]["steps"]
    torch.manual_seed(request["seed"])
    model = _network(scalars["dropout"])
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    if (parent := inputs / "parent/checkpoint/model.pt").exists():
        saved = torch.load(parent)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
    optimizer.param_groups[0].update(lr=scalars["learningRate"], weight_decay=scalars["weightDecay"])
    sequences, labels = _read(inputs / "data")
    for drawn in torch.randint(len(labels), (steps, BATCH)):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(sequences[drawn]), labels[drawn]))
        optimizer.step()
    (outputs / "checkpoint").mkdir()
    torch.save(
        {"model": model.state_dict(), "optimizer": optimizer.state_dict()}, outputs / "checkpoint/model.pt"
    )
    result = {"hyperparameters": scalars, "codeRevision": "1", "flops": 3 * steps * BATCH * FORWARD_FLOPS}
    (outputs / "result.json").write_text(json.dumps(result))


@torch.no_grad()
def losses(checkpoint: Path, split: Path) -> np.ndarray:
    """In nats, for each sequence."""
    model, (sequences, labels) = _network(dropout=0), _read(split)
    model.load_state_dict(torch.load(checkpoint / "model.pt")["model"])
    nats = nn.functional.cross_entropy(model(sequences), labels, reduction="none")
    return nats.nan_to_num(_MOST_NATS).clamp(max=_MOST_NATS).double().numpy()


def _network(dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Conv1d(4, FILTERS, WINDOW),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(FEATURES, CLASSES),
    )


def _read(folder: Path) -> tuple[Tensor, Tensor]:
    (file,) = folder.rglob("*.npy")
    rows = torch.from_numpy(np.load(file))
    return torch.stack([rows[:, :BASES] == base for base in b"ACGT"], 1).float(), rows[:, BASES].long()
