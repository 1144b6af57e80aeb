"""Jobs in the store: the plan that names one, and the manifest that alone means its success."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, TypeVar

from pydantic import ValidationError

from dogma_protocol import blobs
from dogma_protocol.builds import BuildResult, JointAuditResult
from dogma_protocol.documents import MAX_DEPTH, dotted, explain
from dogma_protocol.errors import BadOutputError
from dogma_protocol.messages import ChallengeResult, DeliverResult, Progress, Report, TrainResult
from dogma_protocol.records import Digest, Json, Stored, digest_of, hex_of
from dogma_protocol.store import Store

Stage = Literal["audit", "train", "challenge", "deliver", "build"]
RESULT_TYPES: dict[Stage, type[Report]] = {
    "audit": JointAuditResult,
    "train": TrainResult,
    "challenge": ChallengeResult,
    "deliver": DeliverResult,
    "build": BuildResult,
}
MAX_RESULT_BYTES: dict[Stage, int] = dict.fromkeys(RESULT_TYPES, 16 << 20) | {
    "train": 1 << 20,
    "deliver": 1 << 20,
}
MAX_VALUES = 1_000_000

MAX_LOG_BYTES = 1 << 20

R = TypeVar("R", bound=Report)


class Job(Stored):
    """Everything that a Job's outputs depend on. Its digest is its id, so the same work is never done twice."""

    stage: Stage
    scope: str  # What else tells this work from other work with the same files.
    request: Json
    inputs: dict[str, Digest]  # Trees, by their folder below $DOGMA_IN.
    makers: dict[str, Digest] = {}  # For those that are outputs: the Job in whose home they are.

    @cached_property
    def id(self) -> str:
        return digest_of(self.to_bytes())


class Manifest(Stored):
    """The outputs of the one attempt that committed first."""

    attempt: str
    result: Digest
    checkpoint: Digest | None = None
    state: Digest | None = None
    corpus: Digest | None = None  # Of a build, with its report.
    report: Digest | None = None
    seconds: float


class Snapshot(Stored):
    tree: Digest


class ProgressNote(Stored):
    progress: Progress


def folder_of(job_id: str) -> str:
    return f"jobs/{hex_of(job_id)[:2]}/{hex_of(job_id)}/"


def home_of(job_id: str) -> str:
    """Where a Job's checkpoint and state are."""
    return folder_of(job_id) + "files/"


def snapshots_of(job_id: str) -> str:
    return folder_of(job_id) + "snapshots/"


def log_key(job_id: str, attempt: str) -> str:
    return f"{folder_of(job_id)}logs/{attempt}.log"


def logs(store: Store, job_id: str) -> Iterator[tuple[str, str]]:
    """Of each attempt, by its name."""
    for key in store.list(f"{folder_of(job_id)}logs/"):
        yield key.rpartition("/")[2], store.get(key).decode(errors="replace")


def commit(store: Store, job_id: str, manifest: Manifest) -> None:
    store.create(folder_of(job_id) + "manifest.json", [manifest.to_bytes()])


def find_manifest(store: Store, job_id: str) -> Manifest | None:
    return store.find_record(folder_of(job_id) + "manifest.json", Manifest)


def find_progress(store: Store, job_id: str) -> Progress | None:
    key = next(store.list(folder_of(job_id) + "progress/"), None)
    return note.progress if key and (note := store.find_record(key, ProgressNote)) else None


def load_result(store: Store, digest: str, kind: type[R]) -> R:
    return parse_report(blobs.get(store, digest), kind, "result.json")


def parse_report(data: bytes, kind: type[R], name: str) -> R:
    """Reads what a workload wrote. NaN is let through here, for the gates to refuse by name."""
    try:
        # Counted before anything is built, since a value can take twenty times the memory of its text.
        if sum(map(data.count, b",[{")) > MAX_VALUES:
            raise ValueError(
                f"it has over {MAX_VALUES:,} commas and brackets. Report less, such as `blocks` for `scores`"
            )
        value = json.loads(data)
        _require_plain(value, 0)
        return kind.model_validate(value, by_name=False)
    except ValidationError as error:
        path, message = explain(kind, error.errors()[0])
        raise BadOutputError(f"{name}: {dotted(path)[:200] or 'the document'} {message}") from None
    except (ValueError, RecursionError) as error:
        raise BadOutputError(f"{name} is not usable JSON: {error}.") from None


def _require_plain(value: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep")
    if isinstance(value, str):
        value.encode()  # A lone surrogate would fail later, when the ledger is written.
    elif isinstance(value, dict):
        for key, item in value.items():
            key.encode()
            _require_plain(item, depth + 1)
    elif isinstance(value, list):
        for item in value:
            _require_plain(item, depth + 1)
