import pytest
import torch

from dogma_model import checkpoint, hardware
from dogma_protocol.errors import CorruptError, DogmaError
from tests.model.support import SMALL, random_model


@pytest.fixture
def saved(tmp_path):
    checkpoint.save(random_model(), tmp_path)
    return tmp_path


def test_a_checkpoint_alone_restores_its_model(saved):
    loaded, tokens = checkpoint.load(saved), torch.tensor([[1, 2, 3]])
    assert loaded.architecture == SMALL
    assert torch.equal(loaded(tokens), random_model()(tokens))


def test_equal_weights_give_equal_bytes(saved):
    checkpoint.save(checkpoint.load(saved), saved / "again")
    for name in (checkpoint.CONFIG, checkpoint.WEIGHTS):
        assert (saved / "again" / name).read_bytes() == (saved / name).read_bytes()


def test_someone_elses_checkpoint_is_called_that(saved):
    (saved / checkpoint.CONFIG).unlink()
    (saved / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(DogmaError, match="not a built-in model"):
        checkpoint.load(saved)


def test_pickled_weights_are_refused(saved):
    torch.save(random_model().state_dict(), saved / checkpoint.WEIGHTS)
    with pytest.raises(CorruptError, match="cannot be read"):
        checkpoint.load(saved)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('{"format": 1, "architecture": {"width": 16384, "layers": 256}}', "does not hold the model"),
        ('{"format": 1, "architecture": {"width": 16, "layers": 1}}', "does not hold the model"),
        ('{"format": 2, "architecture": {"width": 16, "layers": 2}}', "newer release"),
    ],
)
def test_a_config_that_does_not_describe_the_weights_is_refused(saved, config, message):
    (saved / checkpoint.CONFIG).write_text(config)
    with pytest.raises(CorruptError, match=message):
        checkpoint.load(saved)


def test_a_job_that_was_given_gpus_does_not_fall_back_to_the_cpu(monkeypatch):
    monkeypatch.setenv("DOGMA_GPUS", "999")
    with pytest.raises(DogmaError, match=r"asks for 999 GPU\(s\), and torch can use \d"):
        hardware.device()
