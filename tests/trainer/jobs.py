"""Training jobs on a small corpus, laid out as a runner lays them out."""

import shutil

import torch

from dogma_model import checkpoint
from dogma_protocol.messages import Source, TrainRequest
from dogma_protocol.workload import Folders
from dogma_trainer.run import Run
from dogma_trainer.team import Team
from dogma_trainer.training import train
from tests.model.support import SMALL, random_dna, write_split

ON_CPU = Team(0, 1, torch.device("cpu"))
STEP_BYTES = 5 * 32
CORPUS = {
    "hard": ("dna", "real", [random_dna(4000)]),
    "easy": ("dna", "real", [b"ACGT" * 1000]),
    "words": ("text", "synthetic", [b"DNA makes RNA.", b"RNA makes protein."]),
}


class Job:
    def __init__(
        self,
        folder,
        *,
        steps=24,
        seed=1,
        weights=(9, 4, 7),
        architecture=SMALL,
        parent=None,
        sequences=5,
        **scalars,
    ):
        self.inputs, self.outputs = folder / "in", folder / "out"
        write_split(self.inputs / "data", CORPUS)
        self.outputs.mkdir()
        self.request = TrainRequest(
            candidate="c-1",
            round=1,
            seed=seed,
            architecture=architecture.to_json(),
            hyperparameters=scalars,
            budget={"bytes": steps * sequences * 32, "batchSize": sequences, "sequenceLength": 32},
            sources=[
                Source(name=name, provenance=provenance, weight=weight)
                for (name, (_, provenance, _)), weight in zip(CORPUS.items(), weights, strict=True)
            ],
        )
        (self.inputs / "request.json").write_bytes(self.request.to_bytes())
        if parent:
            shutil.copytree(parent.outputs, self.inputs / "parent")

    def train(self):
        train(Folders(self.inputs, self.outputs), ON_CPU)
        return self

    def run(self):
        return Run(self.request, self.inputs / "data", ON_CPU)

    def resume_from(self, snapshot):
        shutil.copytree(snapshot, self.inputs / "resume")
        return self

    def snapshots(self):
        return sorted((self.outputs / "resume").glob("[!.]*"))

    def published(self):
        files = [
            *self.outputs.glob("checkpoint/*"),
            *self.outputs.glob("state/*"),
            self.outputs / "result.json",
        ]
        return {str(path.relative_to(self.outputs)): path.read_bytes() for path in files}

    def model(self):
        return checkpoint.load(self.outputs / "checkpoint")

    def state(self):
        return checkpoint.read_tensors(self.outputs / "state" / "state.safetensors")

    def weights(self):
        return torch.nn.utils.parameters_to_vector(self.model().parameters()).detach()
