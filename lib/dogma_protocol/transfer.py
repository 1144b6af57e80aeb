"""The trusted side of a Job: fetching its inputs and publishing its outputs, which are not trusted."""

import os
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from dogma_protocol import blobs, jobs, series, trees
from dogma_protocol.builds import SAMPLES, BuildResult
from dogma_protocol.errors import AlreadyDoneError, BadOutputError, DogmaError
from dogma_protocol.jobs import Job, Manifest, ProgressNote, Snapshot
from dogma_protocol.messages import Progress
from dogma_protocol.records import canonical
from dogma_protocol.store import Store, countdown, number_of

_MAX_PROGRESS_BYTES = 4096
_PROGRESS_EVERY_SECONDS = 5


def fetch(store: Store, job: Job, inputs: Path) -> None:
    """Fills $DOGMA_IN. A missing input is an error: a lost parent never becomes a run from scratch."""
    if jobs.find_manifest(store, job.id):
        raise AlreadyDoneError("An earlier attempt has committed this Job's outputs, so it is not run again.")
    fetch_inputs(store, job.inputs, inputs, job.makers)
    for known in store.list(SAMPLES) if job.stage == "build" else ():
        (inputs / SAMPLES).mkdir(parents=True, exist_ok=True)
        (inputs / known).write_bytes(store.get(known))
    if job.stage == "train" and (key := next(store.list(jobs.folder_of(job.id) + "resume/"), None)):
        trees.fetch(store, store.get_record(key, Snapshot).tree, inputs / "resume", jobs.snapshots_of(job.id))
    inputs.mkdir(parents=True, exist_ok=True)
    (inputs / "request.json").write_bytes(canonical(job.request))


def fetch_inputs(store: Store, inputs: Mapping[str, str], root: Path, makers: Mapping[str, str] = {}) -> None:
    for folder, tree in inputs.items():
        if not folder.startswith(series.VERSIONS):
            trees.fetch(store, tree, root / folder, (maker := makers.get(folder)) and jobs.home_of(maker))
    series.fetch(store, inputs, root)


def publish(store: Store, job: Job, outputs: Path, attempt: str, seconds: float) -> None:
    """Commits $DOGMA_OUT, unless another attempt already has. The manifest is written last."""
    result = trees.read_untrusted(outputs, "result.json", jobs.MAX_RESULT_BYTES[job.stage])
    parsed = jobs.parse_report(result, jobs.RESULT_TYPES[job.stage], "result.json")
    checkpoint = state = None
    if job.stage == "train":
        checkpoint = trees.put(store, outputs, "checkpoint", jobs.home_of(job.id))
        if not trees.load(store, checkpoint).files:
            raise BadOutputError("checkpoint/ is empty. Write the model's files there.")
        if os.path.lexists(outputs / "state"):
            state = trees.put(store, outputs, "state", jobs.home_of(job.id))
    manifest = Manifest(
        attempt=attempt, result=blobs.put(store, result), checkpoint=checkpoint, state=state, seconds=seconds
    )
    if isinstance(parsed, BuildResult):
        manifest = manifest.replace(**parsed.publish(store, outputs))
    jobs.commit(store, job.id, manifest)
    if job.stage == "train":
        with suppress(DogmaError):  # The work is committed, and `dogma prune` gets what is left.
            discard_snapshots(store, job.id)


def discard_snapshots(store: Store, job_id: str, keep: int = 0) -> None:
    """Deletes all but the newest `keep`, and the files of any upload that was cut short."""
    pointers, home = list(store.list(jobs.folder_of(job_id) + "resume/")), jobs.snapshots_of(job_id)
    for key in pointers[keep:]:
        store.delete(key)
    kept = {store.get_record(key, Snapshot).tree for key in pointers[:keep]}
    for tree in trees.within(store, home) - kept:
        trees.delete(store, tree, home)


def read_progress(outputs: Path) -> Progress | None:
    with suppress(BadOutputError, FileNotFoundError):
        data = trees.read_untrusted(outputs, "progress.json", _MAX_PROGRESS_BYTES)
        return jobs.parse_report(data, Progress, "progress.json")
    return None


class Follower:
    """Uploads a running workload's newest snapshot and its progress."""

    def __init__(self, store: Store, job: Job, outputs: Path) -> None:
        self._store, self._job, self._outputs = store, job, outputs
        self._snapshot: tuple[str, int] | None = None
        self._progress: Progress | None = None
        self._progress_at = time.monotonic()

    def catch_up(self) -> bool:
        """Says whether there was a new snapshot."""
        before = self._snapshot
        if self._job.stage == "train" and (newest := self._newest_snapshot()) and newest != self._snapshot:
            self._upload(newest)
        if time.monotonic() - self._progress_at >= _PROGRESS_EVERY_SECONDS:
            progress = read_progress(self._outputs)
            if progress and progress != self._progress:
                if older := self._append("progress", ProgressNote(progress=progress).to_bytes()):
                    self._store.delete(older)
                self._progress, self._progress_at = progress, time.monotonic()
        return self._snapshot != before

    def _upload(self, snapshot: tuple[str, int]) -> None:
        folder = f"resume/{snapshot[0]}"
        # Workloads prune all but their newest snapshots, so only a count taken while it is newest is whole.
        found = (Path(below, name) for below, _, names in os.walk(self._outputs / folder) for name in names)
        whole = sum(not path.is_symlink() for path in found)
        if self._newest_snapshot() != snapshot:
            return
        try:
            tree = trees.put(
                self._store, self._outputs, folder, jobs.snapshots_of(self._job.id), keeps_links=True
            )
            if len(trees.load(self._store, tree).files) == whole:
                self._append("resume", Snapshot(tree=tree).to_bytes())
                discard_snapshots(self._store, self._job.id, keep=2)
        except BadOutputError as error:
            if self._newest_snapshot() == snapshot:  # Otherwise it was pruned meanwhile, which is no fault.
                print(f"A snapshot is not kept, so training cannot resume from it: {error}", file=sys.stderr)
        self._snapshot = snapshot

    def _newest_snapshot(self) -> tuple[str, int] | None:
        try:
            with os.scandir(self._outputs / "resume") as entries:
                found = [
                    (e.name, e.inode()) for e in entries if e.name[0] != "." and not e.name.endswith(".tmp")
                ]
        except OSError:
            return None
        return max(found, key=lambda entry: _natural_order(entry[0]), default=None)

    def _append(self, series: str, data: bytes) -> str | None:
        """Returns the key that was the newest before."""
        prefix = f"{jobs.folder_of(self._job.id)}{series}/"
        older = next(self._store.list(prefix), None)
        self._store.create(prefix + countdown(number_of(older) + 1 if older else 1), [data])
        return older


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name)
