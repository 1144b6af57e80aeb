"""Reconciles Corpora, on a queue of their own, so that none ever delays a pointer."""

import json
import logging
from collections.abc import Callable
from datetime import datetime

from dogma.api.corpus import REFRESH_KEY, CorpusPhase, CorpusSpec, CorpusStatus
from dogma.api.resources import CORPUS
from dogma.followers.queue import Key, WorkQueue
from dogma.kube.jobs import admission
from dogma.kube.jobs.runner import JobRunner
from dogma.kube.runtime import metrics, objects
from dogma.kube.runtime.client import CANDIDATES, CORPORA, CYCLES, POINTERS, ApiError
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.runtime.objects import CORPUS_PREFIX, name_of
from dogma.kube.specs import ConfigMaps, parse
from dogma.kube.status.writing import CONFLICT_SECONDS, write_status
from dogma.ledger.chain import Ledger
from dogma.loop import builds
from dogma.loop.builds import Check, Declared
from dogma.loop.jobs import Jobs
from dogma.loop.reconcile import utc_now
from dogma.loop.runner import Failure, Success, Task, Waiting
from dogma.loop.specs import Unusable
from dogma.loop.step import Wait, stall, stall_on
from dogma.status.conditions import stall_of
from dogma.status.corpus import corpus_status, version_status
from dogma.tools import erasure
from dogma_corpus import versions
from dogma_corpus.spec import blame_in_resource
from dogma_protocol import corpora
from dogma_protocol.corpora import Registration
from dogma_protocol.documents import FieldError
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import Json, canonical, digest_of

_WORKERS = 2
_SWEEP_SECONDS = 3600

log = logging.getLogger(__name__)


def is_corpus(key: Key) -> bool:
    return key[1].startswith(CORPUS_PREFIX)


class Corpora:
    def __init__(self, cluster: Cluster, is_served: Callable[[str], bool]) -> None:
        self.queue = WorkQueue(self._reconcile, metrics.count_failure)
        self._cluster, self._is_served = cluster, is_served
        self._controllers: dict[Key, CorpusController] = {}
        self._sweeps = WorkQueue(self._sweep, metrics.count_failure)

    def start(self) -> None:
        self.queue.start(_WORKERS)
        self._sweeps.start(1)
        # Not at once: a build that ended while no operator ran is registered first.
        self._sweeps.add(("*", "unfinished builds"), _SWEEP_SECONDS)

    def _sweep(self, _: Key) -> float:
        """Of the whole store, since a build may have been cancelled by the deletion of its Corpus."""
        erasure.sweep_unfinished(self._cluster.store)
        return _SWEEP_SECONDS

    def _reconcile(self, key: Key) -> float | None:
        if not self._is_served(key[0]) or (body := self._cluster.cache.owner(key)) is None:
            self._controllers.pop(key, None)
            return None
        if key not in self._controllers:
            self._controllers[key] = CorpusController(self._cluster, key)
        return self._controllers[key].reconcile(body)


class CorpusController:
    def __init__(self, cluster: Cluster, key: Key) -> None:
        self._cluster, self._store, self._namespace = cluster, cluster.store, key[0]
        self._jobs = Jobs(cluster.store, JobRunner(cluster, Ledger(cluster.store, *key), stages=["build"]))
        self._retained: object = None

    def reconcile(self, body: Json) -> float | None:
        """Returns the seconds after which to look again."""
        try:
            return self._advance(body)
        except DogmaError as error:
            if not isinstance(error, ApiError):
                note = stall_of(error)
                known = CorpusStatus.model_validate(body.get("status", {}))
                if known.reason != note.reason:
                    write_status(
                        self._cluster, CORPUS, body, corpus_status(known, "Stalled", note, None, None)
                    )
            raise

    def _advance(self, body: Json) -> float | None:
        corpus, last = self._declared(body), builds.last_check(self._store, name_of(body), self._namespace)
        if isinstance(corpus, Wait):
            self._jobs.run_only([], {})
            return self._show(body, "Stalled", corpus, last, None) or self._cluster.poll_seconds()
        now = utc_now()
        coming = None if corpus.spec.suspend else builds.next_check(corpus, last, now)
        if coming and coming <= now:
            task = builds.task(self._store, corpus, last)
            if not isinstance(seen := self._jobs.observe(task), Success):
                self._jobs.run_only([task], {task.id: seen})
                phase, note = _under_way(corpus, last, seen)
                return self._show(body, phase, note, last, None) or self._cluster.poll_seconds()
            last = self._conclude(corpus, last, task, seen.manifest)
            coming = builds.next_check(corpus, last, now)
        self._jobs.run_only([], {})
        again = self._show(body, *self._at_rest(corpus, last), last, coming)
        self._retain(corpus, last)
        return again or (max((coming - utc_now()).total_seconds(), 0) if coming else None)

    def _declared(self, body: Json) -> Declared | Wait:
        if not isinstance(spec := parse(CorpusSpec, json.dumps(body["spec"])), CorpusSpec):
            return stall("InvalidSpec", str(spec))
        try:
            content, workload = spec.content(name_of(body)), builds.workload_of(spec)
        except FieldError as error:
            return stall("InvalidSpec", blame_in_resource(error.path, str(error)))
        except ValueError:
            return stall("InvalidSpec", "spec.builder.timeout: must be longer than zero.")
        if refusal := admission.refusal(workload, self._cluster.installation):
            return stall("WorkloadRefused", refusal)
        try:
            related = versions.related_to(self._store, content, blame_in_resource, self._namespace)
        except BadInputError as error:
            return stall("UnknownCorpus", str(error))
        if isinstance(contents := ConfigMaps(self._cluster, self._namespace).read_by(workload), Unusable):
            return stall_on(contents)
        parts = [part.identity() for part in (content, related, spec.s3, *spec.volumes)]
        basis = digest_of(canonical([parts, contents, objects.annotation(body, REFRESH_KEY)]))
        return Declared(self._namespace, spec, content, related, basis)

    def _conclude(self, corpus: Declared, last: Check | None, task: Task, outputs: Manifest) -> Check:
        check = builds.conclude(self._store, corpus, last, task.id, outputs, utc_now())
        if check.refusal and outputs.corpus:  # Without a version, nothing else could erase its bytes.
            unnamed = Registration(name=corpus.name, version=corpora.LATEST, digest=outputs.corpus)
            erasure.sweep(self._store, [unnamed.replace(report=outputs.report)])
        builds.forget_old_checks(self._store, corpus)
        return check

    def _at_rest(self, corpus: Declared, last: Check | None) -> tuple[CorpusPhase, Wait]:
        if corpus.spec.suspend:
            return "Suspended", Wait("Suspended", "Set `suspend: false` to go on.")
        if last and last.refusal:
            return "Stalled", stall("BuildRefused", last.refusal)
        if newest := self._newest(corpus.name, last):
            return "Ready", Wait("Built", f"{newest.reference} is the newest version.")
        return "Stalled", stall(
            "Deleted", "Its versions were deleted. It is built again once its sources change."
        )

    def _retain(self, corpus: Declared, last: Check | None) -> None:
        if (retention := corpus.spec.retention) is None or (retention, last) == self._retained:
            return
        cache, kinds = self._cluster.cache, (POINTERS, CYCLES, CANDIDATES, CORPORA)
        bodies = (body for kind in kinds for body in cache.everywhere(kind, self._namespace))
        specs = [body["spec"] for body in bodies if not objects.is_proposed(body)]
        values = (spec.get(key, []) for spec in specs for key in ("heldOut", "data", "exclude", "trainedOn"))
        named = {str(each) for value in values for each in (value if isinstance(value, list) else [value])}
        for reference in erasure.retain(self._store, corpus.name, self._namespace, retention.keep, named):
            log.info("Deleted the corpus %s of %s.", reference, self._namespace)
        self._retained = (retention, last)

    def _newest(self, name: str, last: Check | None) -> Registration | None:
        """A shared one counts only if the Corpus named that very version, and was built to the same content."""
        if last and last.input:
            return corpora.find(self._store, f"{name}:{corpora.LATEST}", self._namespace)
        return versions.latest_own(self._store, name, self._namespace)

    def _show(
        self, body: Json, phase: CorpusPhase, note: Wait, last: Check | None, coming: datetime | None
    ) -> float | None:
        status = corpus_status(
            version_status(self._store, self._newest(name_of(body), last)), phase, note, last, coming
        )
        if not write_status(self._cluster, CORPUS, body, status):
            return CONFLICT_SECONDS
        if status.version != body.get("status", {}).get("version"):
            for resource in (POINTERS, CORPORA):  # Another Corpus may exclude this one.
                for other in self._cluster.cache.everywhere(resource, self._namespace):
                    self._cluster.wake((self._namespace, objects.key_name(other)), 0)
        return None


def _under_way(corpus: Declared, last: Check | None, seen: object) -> tuple[CorpusPhase, Wait]:
    if isinstance(seen, Failure):
        return "Stalled", stall("BuildFailed", f"{seen.reason}: {seen.message} It is tried again.")
    if isinstance(seen, Waiting) and seen.stalled:
        return "Stalled", stall(seen.reason, seen.message)
    is_routine = last is not None and last.basis == corpus.basis
    if last and last.refusal and is_routine:
        return "Stalled", stall("BuildRefused", last.refusal)
    note = (
        Wait(seen.reason, seen.message)
        if isinstance(seen, Waiting)
        else Wait("Reading", "Its sources are read.")
    )
    return "Checking" if is_routine else "Building", note
