"""One rank of `test_data_parallel.py`'s check that sharding composes with recomputation and with the kernels."""

import sys
from unittest import mock

import torch

from dogma_model import flat
from dogma_model.backend import Backend, Network
from dogma_model.cuda import tiles
from dogma_model.cuda.network import FusedNetwork
from dogma_protocol.builtin import Architecture
from dogma_trainer import sharding
from dogma_trainer.team import Team
from tests.model.support import assert_close, batch_for, differentiate, random_model

rank, team = int(sys.argv[1]), Team(int(sys.argv[1]), 2, torch.device("cpu"))
torch.distributed.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=2)
tiles.SCAN, tiles.SCAN_BACKWARD = (tile._replace(channels=4) for tile in (tiles.SCAN, tiles.SCAN_BACKWARD))
model = random_model(Architecture(family="turning-recurrence", width=8, layers=1))
batch, keep = batch_for(model, 2, 6)
expected = flat.split(differentiate(Backend(model), batch, keep)[1], model)
for kind in (Network, FusedNetwork):
    with mock.patch.object(sharding, "fastest_network", lambda model, device, kind=kind: kind(model)):
        backend = sharding.ShardedBackend(model.architecture, team)
    for rows, whole in zip(backend.share.parameters(), model.parameters(), strict=True):
        rows.data.copy_(backend.own_rows(whole.data))
    backend.activation_bytes = 3 * backend._bytes_per_position
    gradient = torch.empty(backend.share.parameter_count())
    backend.differentiate(batch[rank : rank + 1], keep[:, rank : rank + 1], gradient)
    for name, rows in flat.split(gradient, backend.share).items():
        assert_close(backend.gathered(rows, len(expected[name])), expected[name], 1e-4)
torch.distributed.destroy_process_group()
