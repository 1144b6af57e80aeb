"""Which of the shell's variables a workload gets."""

import pytest

from dogma.local import environment, manifests
from dogma.loop.runner import Task
from dogma_protocol.jobs import Job
from tests.support.resources import cycle, pointer

OURS = {"AWS_SECRET_ACCESS_KEY", "DOGMA_SIGNING_KEY", "COSIGN_PASSWORD", "KUBECONFIG"}
FOR_TARGETS = {
    *("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "HF_TOKEN"),
    *("ORAS_USER", "ORAS_PASS", "DOCKER_AUTH_CONFIG", "SLACK_WEBHOOK_URL"),
    *("GIT_USERNAME", "GIT_PASSWORD", "GIT_SSH_KEY", "SSH_AUTH_SOCK"),
}
NAMED = {"train": "WANDB_API_KEY", "challenge": "JUDGE", "deliver": "REGISTRY"}
HARMLESS = {"CUDA_VISIBLE_DEVICES", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "MLFLOW_TRACKING_URI"}


def naming(*names):
    source = {"secretKeyRef": {"name": "keys", "key": "one"}}
    return {"command": ["true"], "env": [{"name": name, "valueFrom": source} for name in names]}


@pytest.mark.parametrize("stage", NAMED)
def test_a_secret_goes_only_to_the_workload_that_it_is_for(laptop, monkeypatch, stage):
    shell = {*OURS, *FOR_TARGETS, *NAMED.values(), *HARMLESS}
    for name in shell:
        monkeypatch.setenv(name, "set")
    workloads = {each: naming(name, "AWS_SECRET_ACCESS_KEY") for each, name in NAMED.items()}
    target = {"name": "own", "workload": workloads["deliver"]}
    laptop.write(
        pointer(evaluator=workloads["challenge"], deliver=[target]), cycle(trainer=workloads["train"])
    )
    [loop] = manifests.read([laptop.folder / "loop.yaml"], "default").loops
    workload = {
        "train": loop.cycles["evolve"].spec.trainer,
        "challenge": loop.pointer.spec.evaluator,
        "deliver": loop.pointer.spec.deliver[0].workload,
    }[stage]
    task = Task(Job(stage=stage, scope="", request={}, inputs={}), workload, "a")
    given = shell & environment.of(task, loop.secrets, None).keys()
    assert given == {NAMED[stage], *HARMLESS, *(FOR_TARGETS if stage == "deliver" else ())}


def test_a_trainer_that_misses_a_secret_is_told_how_to_get_it(laptop):
    laptop.env["HF_TOKEN"] = "hunter2"
    trainer = {"command": ["python", "-S", "-c", "import os; os.environ['HF_TOKEN']"]}
    laptop.run(pointer(), cycle(trainer=trainer, rounds=1), exits=1)
    assert "HF_TOKEN only if its `env` names" in laptop.json("explain", "evolve-1")["message"]
