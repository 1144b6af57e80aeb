"""Families through the real trainer, evaluator and gates."""

import numpy as np
import pytest

from dogma_evaluator.genomic.views import ModelViews
from dogma_model import strands
from dogma_model.backend import as_batch
from dogma_model.base import BOUNDARY
from dogma_model.fastest import fastest_backend
from dogma_protocol.builtin import Architecture
from tests.model.support import random_dna, random_model
from tests.support.corpus import build_corpus
from tests.support.in_process import RealWorld
from tests.support.memory_store import MemoryStore
from tests.trainer import jobs

BYTES, LENGTH = 4096, 64
BRANCHES = [
    {"family": "long-convolution", "width": 16, "layers": 1},
    {"family": "selective-state-space", "width": 16, "layers": 1},
    {"family": "selective-state-space", "width": 16, "layers": 1, "reverseComplement": True},
    {"family": "transformer", "width": 16, "layers": 1},
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    store = MemoryStore()
    build_corpus(tmp_path_factory.mktemp("corpus"), store)
    world = RealWorld(store, "toy:1")
    world.pointer["contract"] = {"name": "no-probes", "extends": "dogma-recursive-v2", "probes": []}
    world.cycle["budget"] = {"bytes": BYTES, "batchSize": 4, "sequenceLength": LENGTH}
    for architecture in BRANCHES:
        world.cycle.update(architecture=architecture, rounds=world.cycle["rounds"] + 1)
        world.settle()
    return world


def test_each_architecture_starts_a_branch_and_fills_a_cell_of_its_own(world):
    proposals = [world.proposal(f"evolve-{number}") for number in (2, 3, 4)]
    assert [(p.mutation.kind, p.parent) for p in proposals] == [("architecture", None)] * 3
    assert {
        elite.candidate: set(elite.cell.features) - {"width-16", "layers-1"} for elite in world.state.archive
    } == {
        "evolve-1": {"long-convolution"},
        "evolve-2": {"selective-state-space"},
        "evolve-3": {"selective-state-space", "reverse-complement"},
    }
    assert world.problems() == []


def test_gate_one_rejects_the_transformer_alone(world):
    assert [world.gates(f"evolve-{n}")["architecture"].passed for n in (1, 2, 3, 4)] == [True] * 3 + [False]
    assert world.status("evolve-4").phase == "Rejected"
    assert "attention" in world.gates("evolve-4")["architecture"].message


@pytest.mark.parametrize("architecture", BRANCHES[:2] + BRANCHES[3:], ids=lambda a: a["family"])
def test_the_trainer_learns_and_reports_the_familys_own_flops(architecture, tmp_path):
    job = jobs.Job(tmp_path, steps=32, architecture=Architecture(**architecture)).train()
    model = job.model()
    repeats = as_batch([np.frombuffer(b"ACGT" * 8, np.uint8)])
    assert fastest_backend(model).losses(repeats)[0, 8:].mean() < 1  # Counting bases gives 1.39.
    flops = model.training_flops_per_byte(32) * 32 * jobs.STEP_BYTES
    assert f'"flops": {float(flops)}'.encode() in job.published()["result.json"]


def test_flipping_moves_about_half_of_the_dna_and_keeps_records_apart():
    sequence = bytes([BOUNDARY]) + b"AACG" + bytes([BOUNDARY]) + b"TTA"
    flipped = bytes([BOUNDARY]) + b"CGTT" + bytes([BOUNDARY]) + b"TAA"
    batch = np.tile(np.frombuffer(sequence, np.uint8), (400, 1))
    shared_out = batch[100:].copy()
    kinds = ["dna", "text"] * 200
    strands.flip_half(batch, kinds, 1, 0)
    strands.flip_half(shared_out, kinds[100:], 1, 100)
    rows = [row.tobytes() for row in batch]
    assert set(rows[1::2]) == {sequence}
    assert set(rows[::2]) == {sequence, flipped} and 80 < rows.count(flipped) < 120
    assert (shared_out == batch[100:]).all()


def test_reverse_complement_teaches_the_strand_that_the_data_lacks(tmp_path, monkeypatch):
    motif = b"AACAG" * 400
    monkeypatch.setattr(jobs, "CORPUS", {"motif": ("dna", "real", [motif])})
    both = as_batch(
        [np.frombuffer(s, np.uint8) for s in (motif[:32], strands.reverse_complement(motif[:32]))]
    )

    def losses(option):
        architecture = Architecture(width=16, layers=1, reverse_complement=option)
        job = jobs.Job(tmp_path / str(option), steps=48, weights=[1], architecture=architecture).train()
        return fastest_backend(job.model()).losses(both)[:, 8:].mean(1)

    (given, other), with_option = losses(False), losses(True)
    assert given < 0.2 and other > 2
    assert with_option.max() < 0.2


@pytest.mark.parametrize("architecture", [{"width": 16}, *BRANCHES[:2]])
def test_reverse_complement_makes_embeddings_swap_halves_with_the_strand(architecture):
    model = random_model(Architecture(**architecture, reverse_complement=True))
    embed, sequences = (
        ModelViews(fastest_backend(model)).embed,
        [random_dna(length) for length in (1, 30, 63)],
    )
    given, other = np.hsplit(embed(sequences), 2)
    assert (embed(list(map(strands.reverse_complement, sequences))) == np.hstack([other, given])).all()
    assert not np.allclose(given, other, atol=0.01)
