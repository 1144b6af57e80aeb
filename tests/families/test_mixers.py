"""Each family's parallel form and stepwise decoding, against its reference."""

import math

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from dogma_model import checkpoint, families
from dogma_model.turning_recurrence import turned
from dogma_protocol.builtin import Architecture
from tests.model.support import random_model

MIXED = ["turning-recurrence", "long-convolution", "selective-state-space", "transformer"]
ATTENTION_FREE = MIXED[:3]


def model_of(family, width=12, layers=2):
    return random_model(Architecture(family=family, width=width, layers=layers))


def tokens(*shape):
    return torch.randint(256, shape, generator=torch.Generator().manual_seed(0))


def stepwise(runner, inputs):
    state, outputs = runner.initial_state(len(inputs)), []
    for column in inputs.unbind(1):
        output, state = runner.step(column, state)
        outputs.append(output)
    return torch.stack(outputs, 1), state


@pytest.mark.parametrize("family", MIXED)
@pytest.mark.parametrize(("length", "width"), [(1, 8), (2, 9), (3, 8), (17, 70), (63, 9), (64, 8), (65, 8)])
def test_values_and_gradients_match_the_reference(family, length, width):
    width += width % 2 * (family == "turning-recurrence")
    mixer = model_of(family, width, 1).double().layers[0].mixer
    generator = torch.Generator().manual_seed(length)
    local, direction = torch.randn(2, 3, length, width, generator=generator, dtype=torch.float64)
    local.requires_grad_()

    def measure(form):
        output = form(local)
        return output, torch.autograd.grad((output * direction).sum(), [local, *mixer.parameters()])

    expected = measure(mixer.reference)
    torch.testing.assert_close(measure(mixer), expected)
    torch.testing.assert_close(measure(lambda inputs: stepwise(mixer, inputs)[0]), expected)


@pytest.mark.parametrize("family", ATTENTION_FREE)
@torch.no_grad()
def test_decoding_keeps_its_size_and_does_not_drift_with_the_longest_memory(family):
    mixer = model_of(family, 8, 1).layers[0].mixer
    if family == "turning-recurrence":
        mixer.gate_bias.add_(4)
    else:
        (mixer.log_decay if family == "long-convolution" else mixer.log_rate).sub_(8)
    local = torch.randn(1, 4097, 8, generator=torch.Generator().manual_seed(0))
    stepped, state = stepwise(mixer, local)
    assert state.shape == mixer.initial_state(1).shape
    assert (mixer(local) - stepped).abs().max() < 1e-4 * stepped.abs().max()


@pytest.mark.parametrize("family", MIXED)
@torch.no_grad()
def test_a_byte_reaches_far_ahead_and_never_back(family):
    model, original = model_of(family).double(), tokens(1, 200)
    changed = original.clone()
    changed[0, 50] ^= 1
    gap = (model(changed) - model(original)).abs().amax(2)[0]
    assert gap[:50].max() < 1e-12 < 1e-7 < gap[150:].max()


@pytest.mark.parametrize("family", MIXED)
@torch.no_grad()
def test_a_saved_model_decodes_as_the_original_reads(family, tmp_path):
    model, sequences = model_of(family), tokens(2, 37)
    checkpoint.save(model, tmp_path)
    stepped, _ = stepwise(checkpoint.load(tmp_path), sequences)
    torch.testing.assert_close(stepped, model(sequences), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", MIXED)
def test_it_trains_under_the_autocast_that_a_gpu_uses(family):
    model, sequences = model_of(family), tokens(2, 33)
    with torch.autocast("cpu", torch.bfloat16):
        coarse = model(sequences).float()
    coarse.sum().backward()
    exact = model(sequences)
    assert (coarse - exact).norm() < 0.05 * exact.norm()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@torch.no_grad()
def test_a_pulse_in_a_turning_state_comes_back_at_each_pairs_own_period():
    """Checkpoints hold no angles, so these may never change."""
    state = torch.tensor([[1.0] * 6 + [0.0] * 6])
    periods = [next(n for n in range(1, 13) if turned(state, n)[0, pair] > 0.999) for pair in range(6)]
    assert periods == [1, 12, 3] * 2
    assert turned(state)[0, 6 + 2] == pytest.approx(math.sqrt(3) / 2)


def test_an_odd_width_cannot_be_paired_and_an_unnamed_family_is_the_first_releases():
    with pytest.raises(ValueError, match="an even width, such as 66"):
        Architecture(family="turning-recurrence", width=65)
    assert Architecture(width=65).family == "gated-recurrence"


def test_a_checkpoint_without_the_newer_options_keeps_its_bytes(tmp_path):
    checkpoint.save(families.initialized(Architecture(width=8), 0), tmp_path)
    expected = '{"architecture":{"family":"gated-recurrence","layers":2,"width":8},"format":1}'
    assert (tmp_path / checkpoint.CONFIG).read_text() == expected


@pytest.mark.parametrize("family", families.FAMILIES)
def test_flops_exceed_torchs_count_of_matrix_products_by_the_mixing_alone(family):
    model, length = model_of(family, 96), 64
    with FlopCounterMode(display=False) as counter:
        model(tokens(1, length)).sum().backward()
    products = counter.get_flop_counts()["Global"][torch.ops.aten.mm] / length
    assert 1.005 * products < model.training_flops_per_byte(length) < 1.08 * products


def test_flops_grow_with_length_as_each_mixer_does():
    def extra(family, length):
        model = model_of(family, 16, 1)
        return model.training_flops_per_byte(length) - model.training_flops_per_byte(64)

    assert extra("gated-recurrence", 4096) == extra("selective-state-space", 4096) == 0
    assert extra("long-convolution", 4096) == 3 * 16 * 10 * math.log2(4096 / 64)
    assert extra("transformer", 4096) == 3 * 16 * 2 * (4096 - 64)
