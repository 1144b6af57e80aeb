"""Reading in stretches gives what one pass gives, for every family and backend."""

from concurrent.futures import CancelledError, InvalidStateError

import numpy as np
import pytest
import torch

from dogma_model import reading
from dogma_model.backend import Backend
from dogma_model.cpu.backend import FusedBackend
from dogma_model.cpu.convolution import ConvolutionBackend
from dogma_model.cpu.lane import Lane
from dogma_model.families import FAMILIES
from dogma_model.reading import Fork, Reader
from dogma_model.stack import Mixer
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import BadInputError, DogmaError
from tests.model.support import random_dna, random_model


def whole(model, tokens):
    return Backend(model).losses(np.frombuffer(b"\xff" + tokens, np.uint8)[None].copy())[0]


def gathered(stretches, count):
    parts = [[] for _ in range(count)]
    for sequence, start, values in stretches:
        assert start == len(parts[sequence])
        parts[sequence] += list(values)
    return parts


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_stretches_of_any_length_add_up_to_one_pass_and_leave_the_state_of_stepping(family):
    model = random_model(Architecture(family=family, width=12)).double()
    tokens = torch.randint(256, (2, 270), generator=torch.Generator().manual_seed(0))
    state, parts = model.initial_state(2), []
    for stretch in tokens[:, :-1].split([1, 2, 64, 3, 199], 1):
        hidden, state = model.resume(stretch, state)
        parts.append(model.logits(hidden))
    parts.append(model.step(tokens[:, -1], state)[0][:, None])
    torch.testing.assert_close(torch.cat(parts, 1), model(tokens))


@torch.no_grad()
def test_a_mixer_that_can_only_step_resumes_too():
    mixer = random_model().layers[0].mixer
    local, state = torch.randn(2, 9, 16), torch.randn(2, 16)
    torch.testing.assert_close(Mixer.resume(mixer, local, state), mixer.resume(local, state))


@pytest.mark.parametrize("threads", [0, 1, 3])
@pytest.mark.parametrize(
    ("family", "fused"), [("gated-recurrence", FusedBackend), ("long-convolution", ConvolutionBackend)]
)
def test_long_and_short_sequences_are_read_as_if_whole_and_alone(family, fused, threads):
    model = random_model(Architecture(family=family, width=16))
    backend = fused(model, threads) if threads else Backend(model)
    backend.positions = 2600
    sequences = [random_dna(length, length) for length in (5203, 1, 0, 40, 1025, 1100, 3, 41)]
    told = []
    found = gathered(Reader(backend).losses(sequences, told.append), len(sequences))
    for tokens, losses in zip(sequences, found, strict=True):
        np.testing.assert_allclose(losses, whole(model, tokens) if tokens else [], atol=2e-4)
    assert sum(told) == sum(map(len, sequences))


@pytest.mark.parametrize("family", FAMILIES)
def test_both_ways_of_a_fork_go_on_from_its_opening(family):
    model = random_model(Architecture(family=family, width=12))
    forks = [Fork(random_dna(n, n), random_dna(n % 7, 1), random_dna(9, n)) for n in (0, 30, 31, 30, 7)]
    expected = [
        [whole(model, f.opening + way + b"A")[len(f.opening) : -1].sum() for way in f[1:]] for f in forks
    ]
    np.testing.assert_allclose(Reader.fastest(model).forks(forks), expected, atol=1e-3)


def test_what_the_alleles_of_a_site_share_is_read_once(monkeypatch):
    backend, read, told = Backend(random_model()), [], []
    forks = [Fork(random_dna(30), b"ACCA", base + b"CCA") for base in (b"C", b"G", b"T", b"A")]
    reader, resume = Reader(backend), backend.resume
    alone = [reader.forks([fork])[0] for fork in forks]
    monkeypatch.setattr(
        backend, "resume", lambda batch, state: read.append(batch[:, 1:].size) or resume(batch, state)
    )
    np.testing.assert_allclose(reader.forks(forks, told.append), alone, atol=1e-4)
    assert (sum(read), sum(told)) == (30 + 4 * 4, 4 * (30 + 4 + 4))
    assert reader.forks([]).shape == (0, 2)


def test_embeddings_are_read_in_calls_that_suit_torch_and_not_the_threads_of_the_kernels():
    backend = FusedBackend(random_model(), 3)
    backend.feature_positions = 100
    assert [len(each.values) for each in Reader(backend).features([random_dna(250)])] == [100, 100, 50]


def test_a_fault_in_one_thread_leaves_no_other_waiting(monkeypatch):
    forward, calls = Lane.forward, iter(range(100))

    def failing(*arguments, **options):
        if next(calls) == 1:
            raise MemoryError
        forward(*arguments, **options)

    monkeypatch.setattr(Lane, "forward", failing)
    with pytest.raises((MemoryError, CancelledError, InvalidStateError)):
        list(Reader(FusedBackend(random_model(), 3)).losses([random_dna(9000)]))


def test_attention_is_refused_a_length_that_would_take_days():
    reader = Reader.fastest(random_model(Architecture(family="transformer", width=8)))
    with pytest.raises(BadInputError, match="at most 32,768"):
        next(reader.losses([b"A" * (reading.LONGEST_WITH_ATTENTION + 1)]))


def test_a_diverged_model_gives_no_scores():
    model = random_model()
    model.head.data.fill_(float("nan"))
    with pytest.raises(DogmaError, match="not finite"):
        list(Reader.fastest(model).losses([b"ACGT"]))


def test_the_callers_threads_are_left_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        Reader.fastest(random_model())
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
