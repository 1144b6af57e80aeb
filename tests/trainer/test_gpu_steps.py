"""What a step must be like to keep a GPU busy. Most of it can be shown without one."""

import threading
from contextlib import contextmanager, nullcontext
from unittest import mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dogma_model.backend import Backend
from dogma_model.cuda import backend as cuda
from dogma_model.cuda.decoding import ReplayedSteps
from dogma_model.cuda.replay import Replay
from dogma_model.families import FAMILIES
from dogma_model.sampling import Batch, Prompt, Sample, generate
from dogma_protocol.builtin import Architecture
from dogma_trainer import state
from dogma_trainer.run import Run
from dogma_trainer.team import Team
from tests.model.support import SMALL, needs_cuda, random_model

every_family = pytest.mark.parametrize("family", FAMILIES)


class NoReadingBack(TorchDispatchMode):
    """Refuses the operations that make a host wait for a value, or for a shape that depends on one."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags):
            raise RuntimeError(f"{operation} synchronizes")
        return operation(*args, **(kwargs or {}))


class PlayedGraph(NoReadingBack):
    """Like a CUDA graph, it repeats the same operations on the same memory, and runs no Python of the step."""

    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = super().__torch_dispatch__(operation, types, args, kwargs)
        if not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        if self.replays == 1:  # Unlike a real capture, recording has done the work once.
            return
        for operation, args, kwargs, result in self.operations:
            for place, value in zip(
                tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True
            ):
                if isinstance(place, torch.Tensor) and place is not value:
                    place.copy_(value)


@contextmanager
def played_cuda(capture=lambda graph, **_: graph):
    graphs = []
    stand_ins = {
        "Stream": mock.Mock(),
        "current_stream": mock.Mock(),
        "stream": nullcontext,
        "CUDAGraph": lambda: graphs.append(PlayedGraph()) or graphs[-1],
        "graph": capture,
    }
    with mock.patch.multiple(torch.cuda, **stand_ins):
        yield graphs


def run_on(kind, job, architecture=SMALL, device="cpu"):
    prepared = job(steps=10, architecture=architecture)
    with mock.patch("dogma_trainer.run.fastest_backend", kind):
        return Run(prepared.request, prepared.inputs / "data", Team(0, 1, torch.device(device, 0)))


def trained(run):
    while run.step < run.steps:
        run.advance()
    return torch.stack([run.state()["weights"], run.state()["average"]])


@every_family
def test_a_stretch_of_steps_reads_nothing_back(job, family):
    run = run_on(Backend, job, Architecture(family=family, width=16, layers=1))
    with NoReadingBack(), mock.patch.multiple(torch.Tensor, numpy=None, tolist=None, cpu=None):
        _, losses = run.queue_stretch()
        with pytest.raises(RuntimeError, match="synchronizes"):
            float(losses.sum())
    assert (losses > 0).all()


@every_family
def test_replayed_steps_train_exactly_as_eager_ones(job, family):
    architecture = Architecture(family=family, width=16, layers=1)
    with played_cuda() as graphs:
        replayed = trained(run_on(cuda.CudaBackend, job, architecture))
    assert [graph.replays for graph in graphs] == [7, 7]  # The gradient's, and the optimizer's.
    assert torch.equal(replayed, trained(run_on(Backend, job, architecture)))


@pytest.mark.parametrize("family", ["turning-recurrence", "long-convolution"])
def test_replayed_decoding_writes_the_same_bytes_as_samples_come_and_go(family):
    model = random_model(SMALL.replace(family=family))

    def written():
        samples = [Sample(Prompt(b"AC", count, count, count), 1) for count in (20, 9, 12, 6, 7)]
        batch = Batch(model)
        for newcomers in (samples[:2], samples[2:]):
            batch.admit(newcomers)
            for _ in range(6):
                batch.step()
        while batch.step():
            pass
        return [sample.output for sample in samples]

    with played_cuda() as graphs, mock.patch("dogma_model.sampling.fastest_steps", ReplayedSteps):
        replayed = written()
    assert replayed == written()
    assert [graph.replays for graph in graphs] == [3, 13]  # One for each size that it grew to.


def test_replayed_recomputation_trains_exactly_as_eager(job):
    def limited(kind):
        run = run_on(kind, job, Architecture(family="turning-recurrence", width=8, layers=1))
        run._backend.activation_bytes = 16 * run._backend._bytes_per_position
        return trained(run)

    with played_cuda():
        replayed = limited(cuda.CudaBackend)
    assert torch.equal(replayed, limited(Backend))


def test_a_failed_capture_is_announced_and_loses_no_step(job, capsys):
    with played_cuda(mock.Mock(side_effect=RuntimeError("operation not permitted"))):
        weights = trained(run_on(cuda.CudaBackend, job))
    assert capsys.readouterr().err.count("could not be captured") == 2
    assert torch.equal(weights, trained(run_on(Backend, job)))


def test_training_goes_on_while_a_snapshot_is_written_and_does_not_change_it(tmp_path, monkeypatch):
    disk, save = threading.Event(), state.save
    monkeypatch.setattr(state, "save", lambda *arguments: disk.wait(60) and save(*arguments))
    tensors, fits = {"weights": torch.zeros(3)}, SMALL.identity()
    snapshots = state.Snapshots(fits, tmp_path)
    snapshots.take(tensors, 8)
    tensors["weights"] += 1
    assert not list(tmp_path.iterdir())
    disk.set()
    snapshots.wait()
    state.restore(tensors, fits, *tmp_path.iterdir())
    assert tensors["weights"].tolist() == [0, 0, 0]


def test_a_snapshot_that_cannot_be_written_fails_the_job(job, monkeypatch):
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    blocked = job(steps=16)
    (blocked.outputs / "resume").touch()
    with pytest.raises(OSError, match="resume"):
        blocked.train()
    assert not (blocked.outputs / "result.json").exists()


@pytest.mark.gpu
@needs_cuda
@every_family
def test_a_gpu_replays_steps_without_waiting_and_learns_as_a_cpu_does(
    job, family, capsys, tmp_path, monkeypatch
):
    monkeypatch.setattr(cuda, "KERNELS_FROM_PARAMETERS", 0)
    architecture = Architecture(family=family, width=32, layers=2)
    run, on_cpu = run_on(cuda.CudaBackend, job, architecture, "cuda"), run_on(Backend, job, architecture)
    assert run.advance() == pytest.approx(on_cpu.advance(), rel=0.03)
    snapshots = state.Snapshots(architecture.identity(), tmp_path / "resume")
    saved = {name: tensor.cpu().clone() for name, tensor in run.state().items()}
    torch.cuda.set_sync_debug_mode("error")
    try:
        snapshots.take(run.state(), run.step)
        _, losses = run.queue_stretch()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert float(losses.mean()) == pytest.approx(on_cpu.advance(), rel=0.03)
    assert "WARNING" not in capsys.readouterr().err
    snapshots.wait()
    state.restore(run.state(), architecture.identity(), *(tmp_path / "resume").iterdir())
    assert all(torch.equal(tensor.cpu(), saved[name]) for name, tensor in run.state().items())


@pytest.mark.gpu
@needs_cuda
@every_family
def test_a_gpu_generates_what_a_cpu_does(family, capsys):
    model, prompts = random_model(SMALL.replace(family=family)), [Prompt(b"AC", n, n, n) for n in (30, 9, 12)]
    expected = generate(model, prompts, 1)
    assert generate(model.cuda(), prompts, 1) == expected
    assert "WARNING" not in capsys.readouterr().err


@pytest.mark.gpu
@needs_cuda
def test_a_gpu_goes_on_after_a_capture_that_really_fails(capsys):
    count, seen = torch.zeros((), device="cuda"), []
    step = Replay(lambda: seen.append(int(count.add_(1))))
    for _ in range(6):
        step()
    assert seen == [1, 2, 3, 4, 5, 6]
    assert "could not be captured" in capsys.readouterr().err
