import json
import shutil

import numpy as np
import pytest
import torch

from dogma_model.backend import Backend, as_batch
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import BadInputError, CorruptError, DogmaError
from dogma_trainer.optimizer import level_singular_values
from tests.model.support import finish, random_dna, result_in, start_workload
from tests.trainer.jobs import STEP_BYTES


def loss_on(model, text):
    return Backend(model).losses(as_batch([text]))[0, 8:].mean()


def test_it_learns_what_can_be_learnt_and_no_more(job):
    model = job(steps=150).train().model()
    assert loss_on(model, b"ACGT" * 8) < 0.3
    assert loss_on(model, b"RNA makes protein.") < 0.3
    assert 1.3 < loss_on(model, random_dna(500, seed=99)) < 1.7


def test_it_reports_what_it_used_and_drew(job):
    done = job(steps=20, learningRate=0.003, dropout=0.25).train()
    result = result_in(done.outputs)
    assert result["hyperparameters"] == {
        "learningRate": 0.003,
        "dropout": 0.25,
        "curriculumTemperature": 1,
        "adaptiveSampling": 0.2,
    }
    assert sum(result["drawn"].values()) == 20 * STEP_BYTES
    assert result["drawn"]["words"] == 7 * STEP_BYTES  # Exactly 7/20.
    assert result["flops"] == done.model().training_flops_per_byte(32) * 20 * STEP_BYTES
    assert [point["done"] / STEP_BYTES for point in result["curve"]] == [8, 16, 20]
    assert result["curve"][0]["loss"] > result["curve"][-1]["loss"]
    assert result["codeRevision"].startswith("sha256:")
    progress = json.loads((done.outputs / "progress.json").read_text())
    assert progress["done"] == progress["total"] == 20 * STEP_BYTES


def test_the_same_inputs_give_the_same_bytes_and_another_seed_does_not(job):
    first = job().train().published()
    assert job().train().published() == first
    assert job(seed=2).train().published() != first


def test_a_mutated_learning_rate_is_used_even_with_the_parents_optimizer(job):
    parent = job(learningRate=0.02).train()
    slow, fast = (job(steps=1, parent=parent, learningRate=rate).train() for rate in (0.001, 0.004))
    assert result_in(slow.outputs)["hyperparameters"]["learningRate"] == 0.001
    moved = [float((child.state()["weights"] - parent.state()["weights"]).norm()) for child in (slow, fast)]
    assert moved[1] / moved[0] == pytest.approx(4, rel=1e-3)


def test_a_child_inherits_the_optimizers_state(job):
    parent = job().train()
    child, fresh = job(parent=parent), job(parent=parent)
    shutil.rmtree(fresh.inputs / "parent" / "state")
    assert not torch.equal(child.train().weights(), fresh.train().weights())


def test_dropout_makes_the_training_loss_worse_for_the_same_weights_and_data(job):
    parent = job(steps=150, dropout=0).train()
    losses = []
    for dropout in (0, 0.6):
        run = job(learningRate=1e-12, dropout=dropout).run()
        run.inherit(parent.outputs)
        losses.append(run.advance())
    assert losses[1] > losses[0] + 0.1


@pytest.mark.parametrize("scalars", [{"adaptiveSampling": 1}, {"curriculumTemperature": 0.25}])
def test_sampling_scalars_move_bytes_between_real_sources_and_none_to_synthetic_ones(job, scalars):
    neutral = {"adaptiveSampling": 0, "curriculumTemperature": 1}
    plain, moved = (
        result_in(job(steps=200, weights=(4, 9, 7), **settings).train().outputs)["drawn"]
        for settings in (neutral, neutral | scalars)
    )
    assert abs(moved["hard"] / plain["hard"] - 1) > 0.1
    assert moved["words"] == plain["words"]


def test_a_deeper_branch_starts_where_its_parent_stood(job):
    parent = job().train()
    run = job(architecture=Architecture(width=16, layers=3)).run()
    run.inherit(parent.outputs)
    tokens = torch.tensor([list(b"DNA makes RNA.")])
    assert torch.equal(run.model(tokens), parent.model()(tokens))


def test_a_shallower_branch_keeps_the_first_layers(job):
    parent = job().train()
    run = job(architecture=Architecture(width=16, layers=1)).run()
    run.inherit(parent.outputs)
    assert torch.equal(run.model.layers[0].mixer.mix_in, parent.model().layers[0].mixer.mix_in)


def test_a_parent_of_another_width_is_refused(job):
    with pytest.raises(BadInputError, match="from: init"):
        job(architecture=Architecture(width=24), parent=job().train()).train()


@pytest.mark.parametrize(
    "lose", [lambda path: shutil.rmtree(path.parent), lambda path: path.write_bytes(b"torn")]
)
def test_a_lost_parent_fails_instead_of_training_from_scratch(job, lose):
    child = job(parent=job().train())
    lose(child.inputs / "parent/checkpoint/weights.safetensors")
    with pytest.raises(DogmaError, match="parent/checkpoint"):
        child.train()
    assert not list(child.outputs.iterdir())


def test_divergence_stops_it_with_a_cause_and_nothing_saved(job, monkeypatch):
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    doomed = job(learningRate=1e30)
    with pytest.raises(DogmaError, match=r"not finite by step 8 .* Lower learningRate"):
        doomed.train()
    assert not list(doomed.outputs.iterdir())


def test_a_bad_setting_is_named(job):
    with pytest.raises(BadInputError, match=r"hyperparameters\.dropout"):
        job(dropout=1).train()


def test_the_newest_two_snapshots_are_kept_and_each_resumes_to_the_same_bytes(job, monkeypatch):
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    parent = job().train()
    whole = job(steps=43, parent=parent, adaptiveSampling=1).train()
    assert len(list((whole.outputs / "resume").iterdir())) == len(whole.snapshots()) == 2
    for snapshot in whole.snapshots():
        # Without the parent, so that a run that ignored the snapshot could not match.
        assert (
            job(steps=43, adaptiveSampling=1).resume_from(snapshot).train().published() == whole.published()
        )


def test_another_requests_snapshot_is_refused(job, monkeypatch):
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    with pytest.raises(CorruptError, match="another model or request"):
        job(seed=2).resume_from(job().train().snapshots()[-1]).train()


def test_a_terminated_process_saves_a_snapshot_that_resumes_to_the_same_bytes(job):
    stopped = job(steps=800)
    process = start_workload("dogma_trainer", stopped.inputs, stopped.outputs, CUDA_VISIBLE_DEVICES="")
    assert process.stdout.readline().startswith("Training")
    process.terminate()
    code, log = finish(process)
    assert code == 1
    assert "interrupted" in log.splitlines()[-1]
    assert not (stopped.outputs / "result.json").exists()
    [snapshot] = stopped.snapshots()
    assert job(steps=800).resume_from(snapshot).train().published() == job(steps=800).train().published()


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_keeps_a_matrixs_directions_and_levels_their_sizes(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = left * np.geomspace(1, 0.01, 16) @ right
    levelled = left.T @ level_singular_values(matrix / np.linalg.norm(matrix)) @ right.T
    assert np.allclose(levelled, np.diag(levelled.diagonal()))
    assert 0.6 < levelled.diagonal().min() <= levelled.diagonal().max() < 1.25
