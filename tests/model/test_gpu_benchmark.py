"""`make gpu`'s benchmark, at toy sizes on a CPU, so that it does not rot while no GPU is at hand."""

import pytest
import torch

pytest.importorskip("Bio")

from benchmarks.models import gpu, peers


@pytest.mark.slow
def test_every_row_is_measured_and_a_missing_peer_costs_only_its_own(tmp_path, monkeypatch):
    toy = gpu.shaped(64, 1)
    sizes = gpu.Sizes(
        gpu.shaped(8, 1), toy, toy, step=128, short=16, long=64, longest=256, generated=3, seconds=1e-9
    )
    monkeypatch.setattr(torch.nn.Module, "compile", lambda *_, **options: None)
    monkeypatch.setattr(peers, "width_for", lambda *_: 64)
    monkeypatch.setitem(peers.ON_A_GPU, peers.HGRN, lambda *_: __import__("no_such_peer"))
    monkeypatch.setattr(gpu, "_demo_round", lambda environment: 1)  # Real rounds are tests/laptop's.
    rows = list(gpu.measure(gpu.Bench(tmp_path, torch.device("cpu"), sizes, 1e9)))
    assert [row[:2] for row in rows if "failed" in row[-1]] == [
        ("hgrn", "ModuleNotFoundError: No module named 'no_such_peer'")
    ]
    assert len(rows) == 14
