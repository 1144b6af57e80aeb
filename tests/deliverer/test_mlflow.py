import json
from pathlib import Path

import pytest

from dogma_protocol import trees
from dogma_protocol.errors import DogmaError
from tests.infrastructure.processes import free_ports

pytestmark = pytest.mark.slow


@pytest.fixture
def settings(mlflow_url, request):
    return {
        "url": mlflow_url,
        "model": f"""it's "{request.node.name[-20:]}" 100%""",
        "experiment": request.node.name,
    }


def test_a_version_has_its_files_and_evidence_and_a_rollback_moves_the_alias_back(pointer, client, settings):
    model = settings["model"]
    pointer.cycles["evolve"] |= {
        "trainer": {"command": ["train"]},
        "hyperparameters": {"rate": 3e-4, "a@1": [1], "a#1": "x"},
    }
    pointer.cycle["mutations"] = {"rate": {"min": 1e-5, "max": 1}}
    moves = (pointer.promote(), pointer.promote(), pointer.roll_back())
    for request, number in zip(moves, "121", strict=True):
        assert {pointer.deliver(request, "mlflow", settings) for _ in range(2)} == {
            f"models:/{model}/{number}"
        }
        assert client.get_model_version_by_alias(model, "champion").version == number
    version = client.get_model_version(model, "2")
    assert (version.tags["dogma.parent"], version.tags["dogma.withdrawn"]) == ("evolve-1", "true")
    run = client.get_run(version.run_id)
    assert run.data.metrics["testPerplexity"] == 49
    assert {"x", "[1]"} <= set(run.data.params.values())
    assert [each.dataset.name for each in run.inputs.dataset_inputs] == ["data:1"]
    (pointer.folder / "got").mkdir()
    files = Path(client.download_artifacts(version.run_id, "", str(pointer.folder / "got")))
    assert version.source == f"{run.info.artifact_uri}/checkpoint"
    assert trees.digest_of_folder(files / "checkpoint") == moves[1].checkpoint
    assert json.loads((files / "statement.sigstore.json").read_text()) == moves[1].attestation
    with pytest.raises(DogmaError, match="has revision 3 already"):
        pointer.deliver(moves[1], "mlflow", settings)
    assert client.get_model_version_by_alias(model, "champion").version == "1"


@pytest.mark.parametrize("step", ["log_artifacts", "create_model_version", "set_registered_model_alias"])
def test_an_attempt_that_was_killed_leaves_one_run_and_one_version(
    pointer, client, settings, monkeypatch, step
):
    def killed(*_, **__):
        raise KeyboardInterrupt

    request = pointer.promote()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(client), step, killed)
        pointer.deliver(request, "mlflow", settings)
    assert pointer.deliver(request, "mlflow", settings).endswith("/1")
    runs = client.search_runs([client.get_experiment_by_name(settings["experiment"]).experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"]
    assert client.get_model_version_by_alias(settings["model"], "champion").run_id == runs[0].info.run_id


def test_files_are_never_left_on_the_jobs_own_disk(pointer, client, settings):
    client.create_experiment(settings["experiment"], str(pointer.folder / "local"))
    with pytest.raises(DogmaError, match="--serve-artifacts"):
        pointer.deliver(pointer.promote(), "mlflow", settings)


def test_as_a_job_it_reports_the_version_or_the_cause(pointer, settings):
    request, login = (
        pointer.promote(),
        {"MLFLOW_TRACKING_TOKEN": "hunter2\n", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"},
    )
    assert pointer.run(request, "mlflow", settings, **login) == f"models:/{settings['model']}/1"
    down = settings | {"url": f"http://127.0.0.1:{free_ports(1)[0]}"}
    assert "Connection refused" in pointer.run(request, "mlflow", down, **login)
    assert "hunter2" not in pointer.log
