import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dogma_model import flat, hardware
from dogma_model.backend import Backend
from dogma_model.cpu import kernels, tiled
from dogma_model.cpu.backend import FusedBackend
from dogma_model.cpu.lane import Lane
from dogma_model.cpu.products import aligned
from dogma_model.fastest import fastest_backend
from dogma_model.scan import parallel_scan, reference_scan
from dogma_protocol.builtin import Architecture
from tests.model.support import (
    RECURRENCES,
    SMALL,
    assert_close,
    batch_for,
    differentiate,
    needs_cuda,
    random_model,
)

WIDE = Architecture(family="turning-recurrence", width=128, layers=1)  # Trains in bf16 where the CPU can.
DEVICES = ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_cuda])]


def test_the_reference_scan_is_the_recurrence():
    decay, drive = torch.tensor([[[0.9], [0.5], [0.0]]]), torch.tensor([[[2.0], [1.0], [7.0]]])
    assert reference_scan(decay, drive).flatten().tolist() == [2, 2, 7]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("length", [1, 2, 3, 63, 64, 257])
def test_the_parallel_scan_has_the_values_and_gradients_of_the_reference(length, device):
    decay, drive, weights = torch.rand(3, 2, length, 5, generator=torch.Generator().manual_seed(0))
    decay[..., 0], decay[..., 1] = 0, 1
    results = []
    for scan, place in ((reference_scan, "cpu"), (parallel_scan, device)):
        inputs = [tensor.to(place, copy=True).requires_grad_() for tensor in (decay, drive)]
        hidden = scan(*inputs)
        results.append([hidden.detach(), *torch.autograd.grad(hidden, inputs, weights.to(place))])
    for expected, actual in zip(*results, strict=True):
        assert_close(actual.cpu(), expected)


@pytest.mark.parametrize(("length", "width", "spread"), [(1, 1, 1), (63, 17, 1), (300, 32, 3), (20, 8, 100)])
def test_the_cpu_scan_has_the_states_and_gradients_of_the_reference(length, width, spread):
    generator = torch.Generator().manual_seed(0)
    projected = (spread * torch.randn(2, length, 3 * width, generator=generator)).requires_grad_()
    bias = torch.randn(width, generator=generator).requires_grad_()
    keep, d_mixed = (
        torch.rand(2, width, generator=generator),
        torch.randn(2, length, width, generator=generator),
    )
    gate, value, release = projected.chunk(3, -1)
    decay = torch.sigmoid(gate + bias)
    hidden = reference_scan(decay, (1 - decay) * value)
    mixed = hidden * torch.nn.functional.silu(release) * keep[:, None]
    mixed.backward(d_mixed)

    ours, offsets = projected.detach().numpy().copy(), bias.detach().numpy()
    states, outputs, d_bias = torch.zeros(2, length + 1, width), torch.empty_like(d_mixed), torch.empty(width)
    kernels.scan(ours, offsets, keep.numpy(), states.numpy(), outputs.numpy())
    kernels.scan_backward(d_mixed.numpy(), ours, offsets, keep.numpy(), states.numpy(), d_bias.numpy())

    assert_close(states[:, 1:], hidden.detach())
    assert_close(outputs, mixed.detach())
    assert_close(torch.from_numpy(ours), projected.grad)
    assert_close(d_bias, bias.grad)


def among_nans(values, order="C"):
    """A copy of `values`, and the memory around it, which shows what is read or written there."""
    memory = np.full(values.size + 2048, np.nan, np.float32)
    inside = memory[1024:-1024].reshape(values.shape, order=order)
    inside[:] = values
    return inside, memory


@settings(max_examples=150)
@given(
    sides=st.tuples(*[st.integers(16, 70) | st.sampled_from([255, 256, 257, 513, 600])] * 3),
    orders=st.tuples(*[st.sampled_from("CF")] * 2),
)
def test_the_tiled_product_is_exact_on_whole_numbers_and_stays_within_its_arrays(sides, orders):
    (rows, terms, columns), rng = sides, np.random.default_rng(sides)
    left, _ = among_nans(rng.integers(-9, 10, (rows, terms)), orders[0])
    right, _ = among_nans(rng.integers(-9, 10, (terms, columns)), orders[1])
    output, around_output = among_nans(np.full((rows, columns), np.nan))
    room, around_room = among_nans(np.full(tiled.ROOM, np.nan))
    tiled.multiply(left, right, output, room)
    assert np.array_equal(output, left @ right)
    assert all(np.isnan([each[:1024], each[-1024:]]).all() for each in (around_output, around_room))


@pytest.mark.parametrize(
    ("left", "output", "room"),
    [
        (np.s_[:, :19], np.s_[:], tiled.ROOM),
        (np.s_[:, :20], np.s_[:19], tiled.ROOM),
        (np.s_[:15, :20], np.s_[:15], tiled.ROOM),
        (np.s_[:, ::2], np.s_[:], tiled.ROOM),
        (np.s_[:, :20], np.s_[:], tiled.ROOM - 1),
    ],
)
def test_the_tiled_product_refuses_arrays_that_it_would_leave(left, output, room):
    right, whole = np.ones((2, 20, 20), np.float32)
    with pytest.raises(ValueError, match="too small"):
        tiled.multiply(np.ones((20, 40), np.float32)[left], right, whole[output], aligned(room))


@pytest.mark.parametrize("family", RECURRENCES)
@settings(max_examples=15)
@given(
    width=st.integers(8, 40), layers=st.integers(1, 3), sequences=st.integers(1, 9), length=st.integers(1, 90)
)
def test_the_fused_pass_has_the_losses_and_gradients_of_autograd(family, width, layers, sequences, length):
    width += width % 2 * (family == "turning-recurrence")
    model = random_model(Architecture(family=family, width=width, layers=layers))
    batch, keep = batch_for(model, sequences, length)
    plain, fused = Backend(model), FusedBackend(model, threads=2)
    assert_close(torch.from_numpy(fused.losses(batch)), torch.from_numpy(plain.losses(batch)))
    (losses, gradient), (plain_losses, plain_gradient) = (
        differentiate(b, batch, keep) for b in (fused, plain)
    )
    assert_close(losses, plain_losses)
    for name, expected in flat.split(plain_gradient, model).items():
        assert_close(flat.split(gradient, model)[name], expected, 1e-4)


def test_tiled_products_and_blas_give_the_same_gradient(monkeypatch):
    model, gradients = random_model(WIDE.replace(width=50)), []
    for suits in (True, False):
        monkeypatch.setattr(tiled, "suits_this_cpu", lambda suits=suits: suits)
        gradients.append(differentiate(FusedBackend(model, 1), *batch_for(model, 3, 300))[1])
    assert_close(*gradients)


def test_bf16_products_follow_the_weights_stay_close_in_training_and_never_touch_scoring(monkeypatch):
    model = random_model(WIDE)
    batch, keep = batch_for(model, 5, 130)
    monkeypatch.setattr(hardware, "trains_in_bf16", lambda device: True)  # Without the instructions, slowly.
    coarse = FusedBackend(model, 2)
    monkeypatch.undo()
    monkeypatch.setenv("DOGMA_FLOAT32", "1")
    exact = FusedBackend(model, 2)
    model.head.data.neg_()
    (losses, gradient), (exact_losses, exact_gradient) = (
        differentiate(b, batch, keep) for b in (coarse, exact)
    )
    assert_close(losses, exact_losses, 0.01)
    for name, expected in flat.split(exact_gradient, model).items():
        assert 0 < (flat.split(gradient, model)[name] - expected).norm() < 0.03 * expected.norm()
    assert np.array_equal(coarse.losses(batch), exact.losses(batch))


@pytest.mark.parametrize("architecture", [SMALL, WIDE])
def test_neither_the_thread_count_nor_earlier_batches_change_a_bit_of_the_gradient(architecture):
    model = random_model(architecture)
    batch, keep = batch_for(model, 23, 200)
    _, expected = differentiate(FusedBackend(model, threads=1), batch, keep)
    for threads in (2, 3, 16):
        backend = FusedBackend(model, threads)
        differentiate(backend, *batch_for(model, 3, 700))
        assert torch.equal(differentiate(backend, batch, keep)[1], expected)


@pytest.mark.parametrize("poison", [float("nan"), float("inf")])
@pytest.mark.parametrize("name", ["head", "layers.0.taps", "layers.1.feed_out", "layers.1.mixer.mix_in"])
@pytest.mark.parametrize("family", RECURRENCES)
def test_the_fused_pass_does_not_hide_a_weight_that_is_not_finite(family, name, poison):
    model = random_model(SMALL.replace(family=family))
    model.get_parameter(name).data[-1, 0] = poison
    assert not np.isfinite(FusedBackend(model, 1).losses(batch_for(model, 2, 20)[0])).all()


@pytest.mark.parametrize("name", ["gate_bias", "mix_in"])
@pytest.mark.parametrize("family", RECURRENCES)
def test_the_fused_pass_does_not_hide_a_gate_that_is_not_a_number(family, name):
    model = random_model(SMALL.replace(family=family))
    model.get_parameter(f"layers.0.mixer.{name}").data[0] = float("nan")
    assert np.isnan(FusedBackend(model, 1).losses(batch_for(model, 2, 20)[0])).all()


def test_a_call_after_an_interrupted_one_shares_no_lane_with_it_and_finishes_none_of_its_work():
    began, events = threading.Event(), []

    class Interrupted(Lane):
        def forward(self, batch, *arguments, **options):
            if batch.shape[1] == 513 and threading.current_thread() is threading.main_thread():
                began.wait()
                raise KeyboardInterrupt
            if batch.shape[1] == 513:
                began.set()
                time.sleep(0.2)
            events.append(batch.shape[1])

    backend = FusedBackend(model := random_model(), 2, Interrupted)
    with pytest.raises(KeyboardInterrupt):
        backend.losses(batch_for(model, 8, 512)[0])
    backend.losses(batch_for(model, 2, 600)[0])
    assert events == [513, 601, 601]


@pytest.mark.parametrize("device", DEVICES)
def test_stepwise_decoding_gives_the_same_logits_from_a_state_of_constant_size(device):
    model = random_model().to(device)
    tokens = torch.from_numpy(batch_for(model, 2, 70)[0]).long().to(device)
    state = model.initial_state(2)
    shapes = [tensor.shape for tensor in state]
    with torch.no_grad():
        whole = model(tokens)
        for position in range(tokens.shape[1]):
            logits, state = model.step(tokens[:, position], state)
            assert_close(logits, whole[:, position])
    assert [tensor.shape for tensor in state] == shapes


def test_the_plain_model_under_bf16_autocast_stays_close_to_float32():
    model = random_model()
    batch, keep = batch_for(model, 4, 63)
    expected = differentiate(Backend(model), batch, keep)
    coarse = Backend(model)
    coarse.precision = torch.bfloat16
    actual = differentiate(coarse, batch, keep)
    assert not torch.equal(actual[1], expected[1])
    assert torch.cosine_similarity(actual[1], expected[1], 0) > 0.99


@pytest.mark.gpu
@needs_cuda
def test_cuda_training_stays_close_to_the_cpu():
    batch, keep = batch_for(random_model(), 4, 63)
    expected = differentiate(Backend(random_model()), batch, keep)
    actual = differentiate(fastest_backend(random_model().cuda()), batch, keep)
    assert_close(actual[0], expected[0], 0.02)
    assert torch.cosine_similarity(actual[1], expected[1], 0) > 0.99
