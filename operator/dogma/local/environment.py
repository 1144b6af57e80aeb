"""Which of the shell's variables a workload gets on a laptop."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from dogma.api.workload import Workload
from dogma.loop.runner import Task

# The store, the cluster, a corpus's sources and the signing key are for dogma alone.
_OURS = re.compile(r"(AWS|BOTO|KUBERNETES|DOGMA_SOURCES|COSIGN)_.*|KUBECONFIG|DOGMA_STORE|DOGMA_SIGNING_KEY")
# With any of these, an unproven model could be sent out, or a trainer could ask its judge.
_SECRET = re.compile(
    r".*(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|CREDENTIALS|WEBHOOK|WEBHOOK_URL|_KEY|_PASS|_PAT)(_FILE)?"
    r"|(ORAS|APPRISE|GIT_SSH)_.*|(GIT|MLFLOW_TRACKING)_USERNAME|(GIT|SSH)_ASKPASS|SSH_AUTH_SOCK"
    r"|DOCKER_AUTH_CONFIG|MLFLOW_TRACKING_CLIENT_CERT_PATH",
    re.IGNORECASE,
)


def secrets_of(workload: Workload) -> set[str]:
    """The variables that it takes from a Secret on a cluster, and here from the shell."""
    return {each.name for each in workload.env if each.value_from and each.value_from.secret_key_ref}


def of(task: Task, secrets: Collection[str], threads: int | None) -> dict[str, str]:
    """`secrets` are those of all workloads. Each goes only to one that names it."""
    workload = task.workload
    named = {variable.name for variable in workload.env if variable.value_from}

    def is_given(name: str) -> bool:
        is_secret = name in secrets or (task.job.stage != "deliver" and _SECRET.fullmatch(name))
        return not _OURS.fullmatch(name) and (name in named or not is_secret)

    env = {name: value for name, value in os.environ.items() if is_given(name)}
    # Last, so that `python` is found even when dogma's virtual environment is not activated.
    env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    env.setdefault("PYTHONUNBUFFERED", "1")
    if threads:
        env.setdefault("OMP_NUM_THREADS", str(threads))
    return env | {variable.name: variable.value for variable in workload.env if not variable.value_from}


def hint(given: Mapping[str, str], last_words: str) -> str:
    """For a workload that failed while speaking of a variable that was kept from it."""
    withheld = (name for name in sorted(os.environ.keys() - given.keys()) if not _OURS.fullmatch(name))
    name = next((name for name in withheld if name in last_words), None)
    return f" It gets the shell's {name} only if its `env` names that with `valueFrom`." if name else ""
