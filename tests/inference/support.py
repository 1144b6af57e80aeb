"""Small random models, and what one plain pass over a whole sequence says of them."""

import functools
import re
import tempfile
from pathlib import Path

import numpy as np
import torch

from dogma.inference import Model
from dogma_model import checkpoint
from dogma_protocol.builtin import Architecture
from tests.model.support import random_dna, random_model

GENOME = random_dna(700).decode()


@functools.cache
def model_of(family="gated-recurrence", **shape):
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.save(random_model(Architecture(family=family, width=16, **shape)), Path(folder))
        return Model(Path(folder))


def other_strand(text):
    return text.translate(str.maketrans("ACGTRY", "TGCAYR"))[::-1]


def _tokens(text):
    return torch.tensor([[*re.sub("[^ACGT]+", "\xff", f"N{text}").encode("latin-1")]])


@torch.no_grad()
def plain_losses(model, text):
    """At each letter, and NaN at an ambiguous one."""
    tokens, losses = _tokens(text).to(model.network.device), np.full(len(text), np.nan)
    if tokens.shape[1] > 1:
        each = torch.nn.functional.cross_entropy(
            model.network(tokens)[0, :-1], tokens[0, 1:], reduction="none"
        )
        losses[[letter in "ACGT" for letter in text]] = each[tokens[0, 1:] != 255].cpu().numpy()
    return losses


@torch.no_grad()
def plain_states(model, text):
    tokens = _tokens(text).to(model.network.device)
    network = model.network
    return (
        network.features(tokens, network.initial_state(len(tokens)), network.hidden(tokens))[tokens != 255]
        .cpu()
        .numpy()
    )
