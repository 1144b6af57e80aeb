"""The Triton kernels against plain torch. `test_triton.py` runs this file, on a GPU or in the interpreter."""

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder

from dogma_model import flat
from dogma_model.backend import Backend
from dogma_model.cuda import backend as cuda
from dogma_model.cuda import check, fused, tiles
from dogma_model.cuda.network import FusedNetwork
from dogma_protocol.builtin import Architecture
from tests.model.support import RECURRENCES, assert_close, batch_for, differentiate, random_model

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TURNING, GATED = RECURRENCES
# The interpreter scans one value at a time, so it gets only the edges of a tile and of a span.
SHAPES = [(TURNING, 8, 1), (TURNING, 10, 17), (TURNING, 8, 149), (GATED, 9, 2), (GATED, 8, 49)]
if DEVICE.type == "cuda":
    SHAPES += [(family, *shape) for family in RECURRENCES for shape in [(96, 48), (300, 257), (1312, 2049)]]


@pytest.fixture(autouse=True)
def on_kernels_without_graphs(monkeypatch):
    monkeypatch.setattr(cuda.CudaBackend, "repeated", Backend.repeated)
    monkeypatch.setattr(cuda, "KERNELS_FROM_PARAMETERS", 0)
    if DEVICE.type == "cpu":
        monkeypatch.setattr(tiles, "SCAN", tiles.SCAN._replace(channels=4))
        monkeypatch.setattr(tiles, "SCAN_BACKWARD", tiles.SCAN_BACKWARD._replace(channels=4))
        monkeypatch.setattr(tiles, "CARRY", tiles.CARRY._replace(rows=2))
        # NumPy has no bf16, so the interpreter would multiply the bits as integers.
        dot, widen = InterpreterBuilder.create_dot, InterpreterBuilder.create_fp_ext
        monkeypatch.setattr(
            InterpreterBuilder,
            "create_dot",
            lambda self, a, b, *rest: dot(
                self, widen(self, a, tl.float32), widen(self, b, tl.float32), *rest
            ),
        )


@pytest.mark.parametrize(("family", "width", "length"), SHAPES)
def test_each_kernel_has_the_values_and_gradients_of_its_reference(family, width, length):
    architecture = Architecture(family=family, width=width)
    assert list(check.faults(check.cases(DEVICE, torch.float32, architecture, length))) == []


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_each_kernel_stays_close_in_half_precision(precision):
    cases = check.cases(DEVICE, precision, Architecture(family=TURNING, width=8), 19)
    assert list(check.faults(cases, gradients=precision == torch.bfloat16)) == []


@pytest.mark.parametrize("width", [136, 300] + [2100, 8200] * (DEVICE.type == "cuda"))
def test_rows_wider_than_a_tile_are_covered(width):
    cases = check.cases(DEVICE, torch.bfloat16, Architecture(family="transformer", width=width), 3)
    assert list(check.faults(cases)) == []


def unchecked_backend(model, monkeypatch):
    monkeypatch.setattr(check, "faults", lambda *_: [])
    monkeypatch.setattr(FusedNetwork, "compile_mixers", lambda *_: False)
    backend = cuda.CudaBackend(model.to(DEVICE))
    backend.precision, backend.scores_in_half = torch.float32, False
    assert isinstance(backend.network(torch.float32), FusedNetwork)
    return backend


@pytest.mark.parametrize("family", [*RECURRENCES, "long-convolution", "transformer"])
def test_the_model_on_kernels_has_the_losses_and_gradients_of_autograd(monkeypatch, family):
    architecture = Architecture(family=family, width=8, layers=2)
    plain = Backend(random_model(architecture))
    ours = unchecked_backend(random_model(architecture), monkeypatch)
    batch, keep = batch_for(plain.model, 2 if family != GATED else 1, 7)
    assert_close(torch.from_numpy(ours.losses(batch)), torch.from_numpy(plain.losses(batch)))
    _, expected = differentiate(plain, batch, keep)
    for name, part in flat.split(differentiate(ours, batch, keep)[1], plain.model).items():
        assert_close(part, flat.split(expected, plain.model)[name], 1e-4)


def test_stretches_on_kernels_carry_the_state_forward_and_its_gradient_back(monkeypatch):
    architecture = Architecture(family=TURNING, width=8, layers=1)
    plain = Backend(random_model(architecture))
    ours = unchecked_backend(random_model(architecture), monkeypatch)
    batch, keep = batch_for(plain.model, 1, 15)
    ours.activation_bytes = 5 * ours._bytes_per_position
    losses, expected = differentiate(plain, batch, keep)
    for actual, wanted in zip(differentiate(ours, batch, keep), (losses, expected), strict=True):
        assert_close(actual, wanted, 1e-4)
    ours.precision, ours.activation_bytes = torch.bfloat16, None
    assert 0.99 < torch.cosine_similarity(differentiate(ours, batch, keep)[1], expected, 0) < 1
    _, state = ours.resume(batch[:, :6], ours.model.initial_state(1))
    assert_close(
        torch.from_numpy(ours.resume(batch[:, 5:], state)[0]), torch.from_numpy(plain.losses(batch)[:, 5:])
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("scale", "in_half"), [(0.1, True), (1e4, False)])
def test_scoring_takes_float16_only_where_it_gives_what_float32_does(monkeypatch, scale, in_half):
    model = random_model(Architecture(family=TURNING, width=8, layers=1))
    model.layers[0].feed_in.data *= scale  # The larger overflows.
    model.head.data *= 0.1
    backend, (batch, _) = unchecked_backend(model, monkeypatch), batch_for(model, 1, 20)
    backend.scores_in_half, exact = None, Backend.losses(backend, batch)
    first = backend.losses(batch)
    assert backend.scores_in_half is in_half is not np.array_equal(first, exact)
    assert np.array_equal(first, backend.losses(batch)) and np.abs(first - exact).max() < 1e-3
    model.layers[0].feed_in.data *= 1e4  # As if only a later batch overflowed.
    assert np.array_equal(backend.losses(batch), Backend.losses(backend, batch))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_kernels_do_not_hide_a_weight_that_is_not_finite(monkeypatch):
    model = random_model(Architecture(family=TURNING, width=8, layers=1))
    model.layers[0].feed_in.data[0, 0] = float("nan")
    assert np.isnan(unchecked_backend(model, monkeypatch).losses(batch_for(model, 1, 3)[0])).all()


@pytest.mark.parametrize("wrong", [1.01, float("nan")])
def test_a_wrong_kernel_is_caught_before_use_and_torch_takes_over(monkeypatch, capsys, wrong):
    honest = fused.feed_forward
    monkeypatch.setattr(fused, "feed_forward", lambda *given: honest(*given) * wrong)
    monkeypatch.setattr(fused, "gated_scan", check._gated_scan)  # Only to save the interpreter's time.
    model = random_model().to(DEVICE)
    backend, (batch, _) = cuda.CudaBackend(model), batch_for(model, 2, 5)
    backend.scores_in_half = False
    assert np.array_equal(backend.losses(batch), Backend(model).losses(batch))
    assert "the feed-forward in torch.float32 differs" in capsys.readouterr().err


@pytest.mark.parametrize("works", [True, False])
def test_attention_compiles_whole_or_is_left_to_plain_torch(monkeypatch, capsys, works):
    def broken(*_):
        raise RuntimeError("no compiler")

    real, graphs = torch.compile, []
    # On a CPU, tracing shows what there is to show: that it is one graph, for all layers.
    tracer = (lambda graph, _: graphs.append(graph) or graph) if DEVICE.type == "cpu" else "inductor"
    compiler = (
        (lambda f, **o: real(f, backend=tracer, fullgraph=True, **o)) if works else lambda *_, **o: broken
    )
    monkeypatch.setattr(torch, "compile", compiler)
    monkeypatch.setattr(check, "faults", lambda *_: [])
    architecture = Architecture(family="transformer", width=16)
    ours, (batch, keep) = (
        cuda.CudaBackend(random_model(architecture).to(DEVICE)),
        batch_for(random_model(architecture), 1, 5),
    )
    ours.precision = torch.float32
    expected = differentiate(Backend(random_model(architecture)), batch, keep)[1]
    assert_close(differentiate(ours, batch, keep)[1], expected, 1e-4)
    assert ("could not be compiled" in capsys.readouterr().err) is not works
    assert len(graphs) == (works and DEVICE.type == "cpu")
