"""Where a round ends changes nothing, and two children of one parent can be compared."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dogma_model import checkpoint
from dogma_protocol.errors import CorruptError
from dogma_trainer import batches
from dogma_trainer.pace import Pace


def forget(folder, name):
    tensors = checkpoint.read_tensors(folder / "state.safetensors")
    kept = {key: tensor.clone() for key, tensor in tensors.items() if key != name}
    (folder / "state.safetensors").unlink()
    checkpoint.write_tensors(kept, folder / "state.safetensors")


def test_on_the_same_batches_rounds_give_the_very_model_that_one_run_gives(job, monkeypatch):
    batch = np.frombuffer(b"DNA makes RNA, RNA makes protein." * 5, np.uint8).reshape(5, 33)
    monkeypatch.setattr(batches, "read_sequences", lambda *_: batch.copy())
    latest = None
    for seed, steps in enumerate((3, 40, 17), 1):
        latest = job(steps=steps, seed=seed, parent=latest, dropout=0).train()
    assert torch.equal(latest.weights(), job(steps=60, dropout=0).train().weights())


def test_the_checkpoint_is_the_average_and_the_state_holds_the_raw_weights(job):
    parent = job(steps=35).train()
    child = job(steps=1, parent=parent).train()
    raw = child.state()["weights"]
    assert not torch.allclose(child.weights(), raw)
    assert torch.allclose(child.weights(), parent.weights().lerp(raw, 17 / (36 + 16)))


def test_a_state_without_raw_weights_goes_on_from_the_checkpoint_at_its_age(job):
    parent = job().train()
    forget(parent.outputs / "state", "weights")  # As 0.1.0 wrote it.
    run = job(seed=2).run()
    run.inherit(parent.outputs)
    assert torch.equal(run.state()["weights"], parent.weights())
    assert run.state()["updates"] == 24


def test_a_snapshot_without_an_average_goes_on_from_its_weights(job, monkeypatch):
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    whole = job().train()
    snapshot, run = whole.snapshots()[-1], job().run()
    forget(snapshot, "average")  # As 0.1.0 wrote it.
    run.resume(whole.request, snapshot)
    assert run.step == 16
    assert torch.equal(run.state()["average"], run.state()["weights"])


def test_a_state_that_lacks_anything_else_is_refused(job):
    parent = job().train()
    forget(parent.outputs / "state", "momentum")
    with pytest.raises(CorruptError, match="cannot go on"):
        job(parent=parent).train()


@pytest.mark.parametrize(("adaptive", "share"), [(0, 1), (0.2, 0.9)])
def test_siblings_with_one_seed_read_the_same_sequences(job, monkeypatch, adaptive, share):
    parent, read, seen = job().train(), batches.read_sequences, []
    monkeypatch.setattr(batches, "read_sequences", lambda *given: seen.append(read(*given)) or seen[-1])
    for scalars in ({}, {"learningRate": 0.024}, {"dropout": 0.025}):
        job(steps=32, seed=2, parent=parent, adaptiveSampling=adaptive, **scalars).train()
    control, *mutated = np.reshape(seen, (3, 32 * 5, -1))
    assert all((sequences == control).all(1).mean() >= share for sequences in mutated)


def test_a_higher_dropout_silences_the_same_channels_and_more(job):
    low, high = (batches.dropout_masks(job().run().model.architecture, 8, p, 1, 0) == 0 for p in (0.1, 0.4))
    assert low.any()
    assert high[low].all()


@given(parameters=st.integers(10**3, 10**10), step_bytes=st.integers(8, 10**8))
def test_the_rate_rises_holds_and_falls_and_the_average_never_stops_following(parameters, step_bytes):
    pace = Pace.of(parameters, step_bytes)
    ages = torch.tensor([1, 32, pace.peak_steps, 4 * pace.peak_steps, 1e6 * pace.peak_steps])
    assert pace.rate(ages).tolist() == pytest.approx([1 / 32, 1, 1, 1 / 2, 1e-3])
    first, *_, oldest = pace.averaging(ages).tolist()
    assert (first, oldest) == pytest.approx((1, 1 / 1024))
