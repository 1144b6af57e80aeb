"""A run with the evidence and the files, a registered version of it, and an alias that moves."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# MLflow reads these as it loads. The engine retries a delivery, so the client need not for minutes.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.tracking import MlflowClient

from dogma_deliverer.causes import root_cause
from dogma_deliverer.stamps import Stamp
from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import DeliverRequest
from dogma_protocol.records import Json, short
from dogma_protocol.targets import Mlflow

_CHECKPOINT = "dogma.checkpoint"
_MAX_NAME, _MAX_VALUE = 250, 5000  # What every backend of MLflow stores.


def deliver(request: DeliverRequest, checkpoint: Path) -> str:
    settings, stamp = Mlflow.model_validate(request.settings), Stamp.of(request)
    model, alias, stamp_tag = settings.model, settings.alias, f"dogma.alias.{settings.alias}"[:_MAX_NAME]

    def require_newest() -> None:
        stamp.require_newest([client.get_registered_model(model).tags.get(stamp_tag, "")], f"{model}@{alias}")

    try:
        client = MlflowClient(settings.url, settings.url)
        with _unless_it_exists():
            client.create_registered_model(model)
        require_newest()
        version = _version(client, model, request.checkpoint) or _register(
            client, settings, request, checkpoint
        )
        require_newest()  # Again, since the upload may have taken long.
        client.set_registered_model_tag(model, stamp_tag, str(stamp))
        client.set_registered_model_alias(model, alias, version.version)
        for digest in request.statement["predicate"]["move"].get("withdrew", []):
            if withdrawn := _version(client, model, digest):
                client.set_model_version_tag(model, withdrawn.version, "dogma.withdrawn", "true")
    except (MlflowException, OSError) as error:
        raise DogmaError(
            f"MLflow failed: {root_cause(error)}. Check the settings, and MLFLOW_TRACKING_TOKEN, or "
            "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        ) from error
    return f"models:/{model}/{version.version}"


def _version(client: MlflowClient, model: str, checkpoint: str) -> ModelVersion | None:
    """The model's name stays out of the query, whose language has no way to quote every name."""
    query, found, token = f"tags.`{_CHECKPOINT}` = '{checkpoint}'", list[ModelVersion](), None
    while True:
        page = client.search_model_versions(query, max_results=1000, page_token=token)
        found += [version for version in page if version.name == model]
        if not (token := page.token):
            return min(found, key=lambda version: int(version.version), default=None)


def _register(
    client: MlflowClient, settings: Mlflow, request: DeliverRequest, checkpoint: Path
) -> ModelVersion:
    """The version comes last, so that one which exists is whole."""
    said = request.statement["predicate"]
    parent: Json = next(iter(said["ancestry"]["ancestors"]), {})
    lineage = {
        _CHECKPOINT: request.checkpoint,
        "dogma.pointer": said["pointer"],
        "dogma.candidate": request.candidate,
        "dogma.uri": request.uri,
        "dogma.parent": parent.get("candidate"),
        "dogma.parentCheckpoint": parent.get("checkpoint"),
        "dogma.corpus": said["data"]["corpus"],
        "dogma.licences": ", ".join(said["data"]["licences"]),
        "dogma.policy": said["policy"]["digest"],
        "dogma.approver": (said["approver"] or {}).get("by"),
    }
    tags = {name: value[:_MAX_VALUE] for name, value in lineage.items() if value}
    run = _run(client, settings, request, tags).info
    if urlsplit(run.artifact_uri).scheme in ("", "file"):
        raise DogmaError(
            f"The experiment {settings.experiment} keeps its files at {run.artifact_uri}, which would be this Job's "
            "own disk. Start MLflow with --serve-artifacts, and name a new `experiment`."
        )
    if run.status != "FINISHED":
        _log_evidence(client, run.run_id, request)
        client.log_artifacts(run.run_id, str(checkpoint), "checkpoint")
        client.set_terminated(run.run_id)
    gates = "\n".join(f"- {gate['name']}: {'green' if gate['passed'] else 'red'}" for gate in said["gates"])
    return client.create_model_version(
        settings.model, f"{run.artifact_uri}/checkpoint", run.run_id, tags, description=f"Gates:\n\n{gates}"
    )


def _run(client: MlflowClient, settings: Mlflow, request: DeliverRequest, tags: dict[str, str]) -> Run:
    """That of an earlier attempt, if there was one."""
    if (experiment := client.get_experiment_by_name(settings.experiment)) is None:
        with _unless_it_exists():
            client.create_experiment(settings.experiment)
        experiment = client.get_experiment_by_name(settings.experiment)
    if experiment is None or experiment.lifecycle_stage != "active":
        raise DogmaError(f"The experiment {settings.experiment} was deleted. Restore it, or name another.")
    earlier = client.search_runs([experiment.experiment_id], f"tags.`{_CHECKPOINT}` = '{request.checkpoint}'")
    ours = (run for run in earlier if tags.items() <= run.data.tags.items())
    return next(ours, None) or client.create_run(
        experiment.experiment_id, tags=tags, run_name=request.candidate
    )


def _log_evidence(client: MlflowClient, run: str, request: DeliverRequest) -> None:
    said, now = request.statement["predicate"], int(time.time() * 1000)
    numbers = said["metrics"] | {"dogma.objective": said["objective"]}
    metrics = [Metric(name, value, now, 0) for name, value in _named(numbers) if value is not None]
    chosen = said["hyperparameters"] | {
        f"architecture.{key}": each for key, each in said["architecture"].items()
    }
    texts = ((name, each if isinstance(each, str) else json.dumps(each)) for name, each in _named(chosen))
    client.log_batch(run, metrics, [Param(name, text[:_MAX_VALUE]) for name, text in texts])
    if corpora := said["data"]["corpora"]:
        source = json.dumps({"digest": corpora[0]["digest"]})
        data = Dataset(said["data"]["corpus"], short(corpora[0]["digest"]), "dogma", source)
        client.log_inputs(run, [DatasetInput(data, [InputTag("mlflow.data.context", "train")])])
    client.log_dict(run, request.statement, "statement.json")
    if request.attestation:
        client.log_dict(run, request.attestation, "statement.sigstore.json")


def _named(values: Json) -> Iterator[tuple[str, Any]]:
    """Under names that MLflow accepts, and that stay distinct. The statement has the exact ones."""
    taken: set[str] = set()
    for name, value in sorted(values.items()):
        plain = usable = re.sub(r"[^-\w. ]|^\.|^$", "_", name)[: _MAX_NAME - 8]
        if usable in taken:
            usable = f"{plain}.{len(taken)}"
        taken.add(usable)
        yield usable, value


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
