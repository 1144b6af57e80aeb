"""The operator's word that a pod's workload has ended, for which `publish` waits beside it.

Only the kubelet knows that, and it tells only the API server, for which no container of a Job has a token.
So the word comes through the store, which the workload cannot write to.
"""

from dogma_protocol import jobs
from dogma_protocol.records import Stored
from dogma_protocol.store import Store


class Exit(Stored):
    succeeded: bool  # It exited with 0 of its own accord, and no other rank had failed.
    at: float  # By the node's clock, in seconds since 1970, rounded down.


def tell(store: Store, job_id: str, attempt: str, ending: Exit) -> None:
    store.create(_key(job_id, attempt), [ending.to_bytes()])


def find(store: Store, job_id: str, attempt: str) -> Exit | None:
    return store.find_record(_key(job_id, attempt), Exit)


def _key(job_id: str, attempt: str) -> str:
    return f"{jobs.folder_of(job_id)}exits/{attempt}"
