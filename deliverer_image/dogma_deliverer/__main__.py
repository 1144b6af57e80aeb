"""`python -m dogma_deliverer`: takes the live model to the target that `request.json` names."""

import importlib
import os

from dogma_protocol import workload
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.extras import needing
from dogma_protocol.messages import DeliverRequest, DeliverResult

_KINDS = ("mlflow", "oci", "git")
_USERS = ("MLFLOW_TRACKING_USERNAME", "ORAS_USER", "GIT_USERNAME")
_SECRETS = ("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "ORAS_PASS", "GIT_PASSWORD")
_MAX_MESSAGE = 900


def deliver(folders: workload.Folders) -> None:
    request = folders.request(DeliverRequest)
    if request.kind not in _KINDS:
        raise BadInputError(f"The built-in deliverer knows {', '.join(_KINDS)}. Give this target a command.")
    for name in os.environ.keys() & {*_USERS, *_SECRETS}:
        os.environ[name] = os.environ[name].strip("\r\n")  # A Secret that was made from a file ends in one.
    with needing("deliver", f"The {request.kind} deliverer"):
        # Only the one that is needed, since their libraries are slow to load.
        target = importlib.import_module(f"dogma_deliverer.{request.kind}")
    try:
        reference = target.deliver(request, folders.inputs / "checkpoint")
    except DogmaError as error:
        raise type(error)(_one_line(str(error))) from None
    except Exception as error:  # A traceback could hold a credential.
        raise DogmaError(
            _one_line(f"The {request.kind} deliverer failed: {error!r}. Please report it.")
        ) from None
    print(f"{request.candidate} is at {reference}.")
    folders.report_result(DeliverResult(reference=reference))


def _one_line(message: str) -> str:
    """A server's words are part of it, and may repeat what it was sent. The remedy is at the end."""
    for secret in filter(None, map(os.environ.get, _SECRETS)):
        message = message.replace(secret, "***")
    line, half = " ".join(message.split()), _MAX_MESSAGE // 2
    return line if len(line) <= _MAX_MESSAGE else f"{line[:half]} … {line[-half:]}"


if __name__ == "__main__":
    workload.run(deliver)
