"""Two nodes under the real torchrun, over gloo on the loopback interface."""

import importlib.util
import json
import os
import socket
import subprocess
import sys

import pytest

from dogma_protocol.errors import BadInputError
from dogma_trainer.run import Run
from dogma_trainer.team import Team
from tests.infrastructure.tools import ROOT
from tests.model.support import SMALL, finish, result_in, start_workload
from tests.trainer.jobs import ON_CPU


def start_nodes(*jobs, processes=1):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    shared = {
        "PET_NNODES": str(len(jobs)),
        "PET_NPROC_PER_NODE": str(processes),
        "PET_MASTER_ADDR": "127.0.0.1",
        "PET_MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    return [
        start_workload("dogma_trainer", job.inputs, job.outputs, PET_NODE_RANK=str(rank), **shared)
        for rank, job in enumerate(jobs)
    ]


def last_loss(job):
    return json.loads((job.outputs / "progress.json").read_text())["loss"]


def test_two_nodes_match_one_and_start_from_the_leaders_state(job):
    parent = job().train()
    alone, leader, follower = job(parent=parent).train(), job(parent=parent), job()
    ends = [finish(node) for node in start_nodes(leader, follower)]
    assert [code for code, _ in ends] == [0, 0], ends
    assert last_loss(leader) == pytest.approx(last_loss(alone), rel=1e-3)
    assert (leader.weights() - alone.weights()).norm() < 0.01 * (alone.weights() - parent.weights()).norm()
    together, single = result_in(leader.outputs), result_in(alone.outputs)
    assert together.pop("curve") == [pytest.approx(point, rel=1e-3) for point in single.pop("curve")]
    assert together == single
    assert not list(follower.outputs.iterdir())


def test_terminating_a_follower_makes_the_leader_save_and_both_stop(job):
    leader, follower = job(steps=10**7), job(steps=10**7)
    nodes = start_nodes(leader, follower)
    assert any(line.startswith("Training") for line in nodes[0].stdout)
    nodes[1].terminate()
    for code, log in [finish(node) for node in nodes]:
        assert code == 1
        assert "interrupted" in log.splitlines()[-1]
    assert len(leader.snapshots()) == 1


def test_a_ranks_cause_of_failure_ends_the_log(job):
    [node] = start_nodes(job(learningRate=1e30), processes=2)
    code, log = finish(node)
    assert code == 1
    assert "Lower learningRate" in log.splitlines()[-1]


def test_a_batch_too_small_to_share_is_refused(job):
    small = job()
    with pytest.raises(BadInputError, match="Raise it to 6"):
        Run(small.request, small.inputs / "data", Team(0, 6, ON_CPU.device))


@pytest.mark.slow
def test_a_sharded_job_matches_one_process_and_writes_the_same_kind_of_files(job, monkeypatch):
    """Three processes share rows unevenly, and the four taps leave one of them none."""
    settings = {"architecture": SMALL.replace(family="turning-recurrence"), "steps": 12, "sequences": 6}
    parent = job(**settings).train()
    alone, sharded = job(parent=parent, **settings).train(), job(parent=parent, **settings)
    monkeypatch.setenv("DOGMA_SHARD", "1")
    monkeypatch.setenv("DOGMA_SNAPSHOT_SECONDS", "0")
    code, log = finish(*start_nodes(sharded, processes=3))
    assert code == 0, log
    assert "sharded over 3" in log
    # Its snapshot, after eight steps, serves a job that is not sharded.
    resumed = job(**settings).resume_from(*sharded.snapshots()).train()
    moved = (alone.weights() - parent.weights()).norm()
    for other in (sharded, resumed):
        assert (other.weights() - alone.weights()).norm() < 0.01 * moved
        for name, expected in alone.state().items():
            assert (other.state()[name] - expected).double().norm() <= 0.02 * expected.double().norm(), name


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is for Linux only")
def test_a_sharded_model_recomputes_in_stretches_with_and_without_kernels(tmp_path):
    environment = os.environ | {
        "TRITON_INTERPRET": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.trainer.sharded_passes", rank, tmp_path / "meeting"],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in "01"
    ]
    ends = [finish(rank) for rank in ranks]
    assert [code for code, _ in ends] == [0, 0], ends[0][1]
