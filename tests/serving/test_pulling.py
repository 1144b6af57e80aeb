"""A pull leaves a whole model, and deletes nothing but an earlier pull."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from dogma_protocol import jobs, trees
from dogma_protocol.errors import BadInputError
from tests.support.world import scores


def test_workers_that_pull_into_one_folder_each_find_a_whole_model(shop, tmp_path):
    def pull(_):
        shop.client.pull(tmp_path / "model")
        return trees.digest_of_folder(tmp_path / "model")

    for _ in range(5):
        live = shop.promote()
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(pull, range(8))) == {live.checkpoint}


def test_the_root_of_a_volume_is_an_empty_folder(shop, tmp_path):
    (tmp_path / "volume/lost+found").mkdir(parents=True)
    for _ in range(2):
        live = shop.promote()
        shop.client.pull(tmp_path / "volume")
    (tmp_path / "volume/lost+found").rmdir()
    assert trees.digest_of_folder(tmp_path / "volume") == live.checkpoint


def test_a_model_that_was_never_live_is_not_replaced(shop, tmp_path):
    shop.promote()
    shop.play(scores(500))
    training = shop.view.candidate("evolve-2").assessment.evidence.training
    trees.fetch(shop.store, training.checkpoint, tmp_path / "mine", jobs.home_of(training.job))
    with pytest.raises(BadInputError, match="not an earlier pull"):
        shop.client.pull(tmp_path / "mine")
    assert trees.digest_of_folder(tmp_path / "mine") == training.checkpoint


@pytest.mark.parametrize("steps", range(5))
def test_a_pull_that_was_killed_while_it_swapped_is_redone(shop, tmp_path, monkeypatch, steps):
    shop.promote()
    shop.client.pull(tmp_path / "model")
    live, taken = shop.promote(), count()

    def mortal(step):
        def take(*arguments):
            if next(taken) >= steps:
                raise SystemExit
            return step(*arguments)

        return take

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for name in ("rename", "unlink"):
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        shop.client.pull(tmp_path / "model")
    shop.client.pull(tmp_path / "model")
    assert trees.digest_of_folder(tmp_path / "model") == live.checkpoint
