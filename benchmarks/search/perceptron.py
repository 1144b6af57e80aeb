"""scikit-learn's MLPClassifier behind the job protocol. It knows nothing of dogma but the files."""

import json
import pickle
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

HIDDEN, BATCH, PIXELS, CLASSES = 64, 16, 784, 10
FORWARD_FLOPS = 2 * HIDDEN * (PIXELS + CLASSES)  # For one image.


def train(inputs: Path, outputs: Path) -> None:
    request = json.loads((inputs / "request.json").read_text())
    scalars, count = request["hyperparameters"], request["budget"]["steps"] * BATCH
    parent = inputs / "parent/checkpoint"
    if parent.exists():
        model = _load(parent)
        model._optimizer.learning_rate_init = scalars["learningRate"]  # Adam has its own copy.
    else:
        model = MLPClassifier((HIDDEN,), batch_size=BATCH, shuffle=False, random_state=request["seed"])
    model.set_params(learning_rate_init=scalars["learningRate"], alpha=scalars["weightDecay"])
    (images, labels), chance = _read(inputs / "data"), np.random.default_rng(request["seed"])
    drawn = chance.integers(len(labels), size=count)
    noise = np.float32(scalars["noise"]) * chance.standard_normal((count, PIXELS), np.float32)
    model.partial_fit(images[drawn] + noise, labels[drawn], classes=range(CLASSES))
    (outputs / "checkpoint").mkdir()
    (outputs / "checkpoint/model.pickle").write_bytes(pickle.dumps(model))
    result = {"hyperparameters": scalars, "codeRevision": "1", "flops": 3 * count * FORWARD_FLOPS}
    (outputs / "result.json").write_text(json.dumps(result))


def losses(checkpoint: Path, split: Path) -> np.ndarray:
    """In nats, for each image."""
    images, labels = _read(split)
    chances = _load(checkpoint).predict_proba(images)[np.arange(len(labels)), labels]
    return -np.log(chances.astype(float).clip(1e-12))


def _load(checkpoint: Path) -> MLPClassifier:
    return pickle.loads((checkpoint / "model.pickle").read_bytes())


def _read(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    (file,) = folder.rglob("*.npy")
    rows = np.load(file)
    return rows[:, :PIXELS] / np.float32(255), rows[:, PIXELS]
