"""A runner's Jobs as the store and the runner together show them."""

from collections.abc import Collection, Mapping

from cachetools import LRUCache

from dogma.loop.runner import Exited, Failure, Observation, Runner, Running, Success, Task, Waiting
from dogma_protocol import blobs, jobs
from dogma_protocol.store import Store

_REMEMBERED_SUCCESSES = 2048
NOT_STARTED = Waiting("Starting", "Its Job is starting.")


class Jobs:
    def __init__(self, store: Store, runner: Runner) -> None:
        self._store, self._runner = store, runner
        self._successes: LRUCache[str, Success] = LRUCache(_REMEMBERED_SUCCESSES)

    def observe(self, task: Task) -> Observation:
        if success := self._successes.get(task.id):
            return success
        seen = self._runner.observe(task)
        if isinstance(seen, Waiting | Running):
            return seen
        # A Job that is missing or failed proves nothing: it may have committed before it went.
        known = seen.manifest if isinstance(seen, Exited) else None
        if manifest := known or jobs.find_manifest(self._store, task.id):
            success = self._successes[task.id] = Success(manifest, self._runner.image_id(task, manifest))
            return success
        if isinstance(seen, Exited):
            return Failure("NoResult", f"The {task.job.stage} Job ended without committing its outputs.")
        return seen or NOT_STARTED

    def run_only(self, wanted: Collection[Task], seen: Mapping[str, Observation]) -> None:
        for task in wanted:
            # Only on the observation that also found no manifest: a Job that went since may have succeeded.
            if seen[task.id] is not NOT_STARTED or task.workload.is_concealed:
                continue
            # An older delivery to the same target could have the last word.
            if task.job.stage != "deliver" or not self._runner.has_rival(task):
                self._store.create(blobs.key_of(task.id), [task.job.to_bytes()])
                self._runner.ensure(task)
        self._runner.cancel_others({task.id for task in wanted})
