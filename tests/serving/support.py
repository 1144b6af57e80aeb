"""The real engine on a real store, promoting small real models."""

import re
import tempfile
from pathlib import Path

import torch

from dogma.client import Pointer
from dogma_model import checkpoint, sampling
from dogma_protocol import jobs, trees
from tests.infrastructure.tools import ROOT
from tests.model.support import random_model
from tests.support.world import World, scores


def example(language):
    """The manual's first, in this language."""
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/tasks/serving.md").read_text(), re.S)[1]


class Shop(World):
    def __init__(self, store):
        super().__init__(store)
        self.models = {}
        self.client = Pointer("dna", store)

    def promote(self, spoil=lambda model, folder: None):
        """Makes a new model live. `spoil` may change its files before they are stored."""
        self._spoil = spoil
        self.play(scores(100 - len(self.models)))
        return self.client.live()

    def answer_of(self, digest, prompt, seed, max_bytes):
        asked = sampling.Prompt(sampling.frame(prompt), max_bytes, seed)
        return sampling.generate(self.models[digest].eval(), [asked], 0.7)[0]

    def _train(self, task):
        result, outputs = super()._train(task)
        model = random_model(seed=len(self.models))
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            checkpoint.save(model, Path(folder))
            self._spoil(model, Path(folder))
            digest = trees.put(self.store, Path(folder), home=jobs.home_of(task.id))
        self.models[digest] = model
        return result, outputs | {"checkpoint": digest}
