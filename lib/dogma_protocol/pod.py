"""Starts our own containers in a Job's pod, the only ones that hold the store's credentials.

python -m dogma_protocol.pod fetch|publish
"""

import os
import signal
import sys
from pathlib import Path

from dogma_protocol.errors import DogmaError, StoreError

INPUTS, OUTPUTS = "/dogma/in", "/dogma/out"
REFUSED = 3  # The exit code for bytes that are at fault, as opposed to the store.
UNFINISHED = 4  # The exit code when the pod is stopped, or its workload has failed.


def main(step: str) -> int:
    # As a container's first process we get no default action, so this comes before the slow imports.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(UNFINISHED))
    from dogma_protocol.escort import Escort
    from dogma_protocol.store import open_store

    env = os.environ
    escort = Escort(open_store(env["DOGMA_STORE"]), env["DOGMA_JOB"], Path(env["DOGMA_IN"]))
    if step == "fetch":
        escort.fetch()
        return 0
    signal.signal(signal.SIGTERM, lambda *_: escort.stop())
    outputs = Path(env["DOGMA_OUT"]) if env.get("DOGMA_RANK", "0") == "0" else None
    if escort.publish(outputs, env["DOGMA_ATTEMPT"]):
        return 0
    print("The workload failed or was stopped, so nothing is published.", file=sys.stderr, flush=True)
    return UNFINISHED


if __name__ == "__main__":
    try:
        code = main(sys.argv[1])
    except DogmaError as failure:
        print(failure, file=sys.stderr, flush=True)
        code = 1 if isinstance(failure, StoreError) else REFUSED
    # What follows waits for our exit, and tearing down boto3 and pydantic takes a tenth of a second.
    os._exit(code)
