"""A batch that is too large for one pass has the same gradient, in bounded memory."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dogma_model import passes
from dogma_model.backend import Backend
from dogma_model.cuda.backend import CudaBackend
from dogma_model.families import FAMILIES
from dogma_protocol.builtin import Architecture
from tests.model.support import assert_close, batch_for, differentiate, random_model


@given(st.integers(1, 500), st.integers(0, 500))
def test_parts_cover_everything_once_and_none_is_too_long(size, most):
    parts = [range(size)[part] for part in passes.even_parts(size, most)]
    assert [number for part in parts for number in part] == list(range(size))
    assert all(0 < len(part) <= max(most, 1) for part in parts)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("positions", [9, 50])
def test_accumulation_and_recomputation_give_the_gradient_of_one_pass(family, positions):
    model = random_model(Architecture(family=family, width=8))
    batch, keep = batch_for(model, 3, 25)
    limited, seen = Backend(model), []
    expected = differentiate(limited, batch, keep)
    limited.activation_bytes = positions * limited._bytes_per_position
    limited.network(limited.precision).register_forward_pre_hook(
        lambda _, given: seen.append(given[0].numel())
    )
    for actual, wanted in zip(differentiate(limited, batch, keep), expected, strict=True):
        assert_close(actual, wanted, 1e-4)
    assert max(seen) <= max(positions, 25 * model.state_grows)


@pytest.mark.parametrize("family", FAMILIES)
def test_stretches_train_in_bf16_too(family):
    backend = Backend(random_model(Architecture(family=family, width=8)))
    batch, keep = batch_for(backend.model, 1, 25)
    expected = differentiate(backend, batch, keep)[1]
    backend.precision = torch.bfloat16
    backend.activation_bytes = 9 * backend._bytes_per_position
    assert torch.cosine_similarity(differentiate(backend, batch, keep)[1], expected, 0) > 0.95


@pytest.mark.parametrize("family", FAMILIES)
def test_a_long_sequence_is_scored_in_stretches_whose_states_hold_only_themselves(family):
    backend = CudaBackend(random_model(Architecture(family=family, width=8)))
    batch, _ = batch_for(backend.model, 2, 25)
    whole = backend.losses(batch)
    backend.positions = backend.scored_positions = 7
    assert backend.losses(batch) == pytest.approx(whole, abs=1e-4)
    _, state = backend.resume(batch, backend.model.initial_state(2))
    assert [part.untyped_storage().nbytes() for part in state] == [part.nbytes for part in state]


def test_what_is_kept_for_the_backward_pass_stays_within_the_budget_at_any_length():
    backend = Backend(random_model(Architecture(family="turning-recurrence", width=16)))
    backend.activation_bytes, storages, peaks = 400_000, {}, []

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    network = backend.network(backend.precision)
    network.register_forward_pre_hook(lambda *_: storages.clear())
    network.register_forward_hook(lambda *_: peaks.append(sum(storages.values())))
    assert backend._bytes_per_position * 600 > 5 * backend.activation_bytes
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        differentiate(backend, *batch_for(backend.model, 1, 600))
    assert backend.activation_bytes / 4 < max(peaks) <= backend.activation_bytes
