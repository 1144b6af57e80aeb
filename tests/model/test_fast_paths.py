import threading
import time

import numpy as np
import pytest
import torch

from dogma_model.backend import Backend
from dogma_model.cpu import kernels
from dogma_model.cpu.backend import FusedBackend
from dogma_model.cpu.lane import Lane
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
