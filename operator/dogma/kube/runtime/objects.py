"""Names, labels and small readers for Kubernetes objects as JSON."""

import re
from datetime import datetime

from dogma.api.common import API_VERSION, GROUP
from dogma.loop import specs
from dogma_protocol.records import Json, digest_of, hex_of

MANAGED = {"app.kubernetes.io/managed-by": "dogma"}
MANAGED_SELECTOR = "app.kubernetes.io/managed-by=dogma"
JOB_LABEL, STAGE_LABEL = f"{GROUP}/job", f"{GROUP}/stage"
POINTER_KEY, CYCLE_KEY, CANDIDATE_KEY = (f"{GROUP}/{name}" for name in ("pointer", "cycle", "candidate"))
JOB_ID_KEY, ENTRY_KEY = f"{GROUP}/job-id", f"{GROUP}/ledger-entry"
WORKLOAD_KEY, SUBJECT_KEY = f"{GROUP}/workload", f"{GROUP}/subject"
# A Corpus may be named as a pointer is. No resource's name has an underscore, but a label's value may.
CORPUS_PREFIX = "corpus_"
_HASH_LENGTH = 10
_MAX_LABEL = 63


def bounded(name: str, length: int = _MAX_LABEL, distinct_by: str | None = None) -> str:
    """`name`, shortened if need be. A hash keeps names apart that share a long beginning."""
    if distinct_by is None and len(name) <= length:
        return name
    stem = re.sub(r"[^a-z0-9]+", "-", name)[: length - _HASH_LENGTH - 1].strip("-")
    return f"{stem}-{hex_of(digest_of((distinct_by or name).encode()))[:_HASH_LENGTH]}"


def name_of(body: Json) -> str:
    return str(body["metadata"]["name"])


def key_name(owner: Json) -> str:
    """What a LivePointer or a Corpus, and the Jobs of either, are kept under."""
    return CORPUS_PREFIX * (owner.get("kind") == "Corpus") + name_of(owner)


def uid_of(body: Json) -> str:
    return str(body["metadata"]["uid"])


def resource_version(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


def version_of(body: Json) -> str:
    """Of its spec."""
    return specs.version(time_of(body["metadata"]["creationTimestamp"]), body["metadata"]["generation"])


def is_proposed(candidate: Json) -> bool:
    """By a Cycle, and not applied by a user."""
    return controller_of(candidate).get("kind") == "Cycle"


def annotation(body: Json, key: str) -> str | None:
    return (body["metadata"].get("annotations") or {}).get(key)


def is_deleting(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def owned_by(kind: str, owner: Json) -> list[Json]:
    return [
        {
            "apiVersion": API_VERSION,
            "kind": kind,
            "name": name_of(owner),
            "uid": uid_of(owner),
            "controller": True,
        }
    ]


def controller_of(body: Json) -> Json:
    return next(
        (owner for owner in body["metadata"].get("ownerReferences", []) if owner.get("controller")), {}
    )


def condition_of(body: Json, kind: str, status: str = "True") -> Json | None:
    conditions = body.get("status", {}).get("conditions") or []
    return next((c for c in conditions if (c["type"], c["status"]) == (kind, status)), None)


def time_of(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp)


def stamp_of(time: datetime) -> str:
    return f"{time:%FT%TZ}"
