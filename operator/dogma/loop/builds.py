"""When a Corpus's sources are read, the Job that reads them, and what becomes of its outputs."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from dogma.api.corpus import CorpusSpec
from dogma.api.workload import KeyReference, ValueSource, Variable, Volume, Workload
from dogma.loop import schedules
from dogma.loop.retries import Backoff
from dogma.loop.runner import Task
from dogma_corpus import versions
from dogma_corpus.report import BuildReport
from dogma_corpus.spec import ContentSpec
from dogma_protocol import blobs, corpora, jobs, sweeps
from dogma_protocol.builds import SOURCES, SOURCES_KEYS, BuildRequest, BuildResult, Related
from dogma_protocol.errors import BadInputError
from dogma_protocol.jobs import Job, Manifest
from dogma_protocol.records import Digest, Stored
from dogma_protocol.store import Store, countdown

_BACKOFF = Backoff(timedelta(seconds=30), timedelta(hours=1))
_CHECKS_KEPT = 3
_CA_FOLDER = "/etc/dogma-sources"


class Check(Stored):
    """One reading of a Corpus's sources."""

    number: int
    time: datetime
    basis: Digest
    job: Digest
    input: Digest | None = None  # Of the last one that was accepted.
    refusal: str | None = None
    refusals: int = 0  # In a row.


@dataclass(frozen=True)
class Declared:
    """A Corpus, with what it refers to."""

    namespace: str
    spec: CorpusSpec
    content: ContentSpec
    related: Related
    basis: str  # When this changes, the sources are read at once.

    @property
    def name(self) -> str:
        return str(self.content.name)


def last_check(store: Store, name: str, namespace: str) -> Check | None:
    key = next(store.list(_checks(name, namespace)), None)
    return store.get_record(key, Check) if key else None


def next_check(corpus: Declared, last: Check | None, now: datetime) -> datetime | None:
    if last is None or last.basis != corpus.basis:
        return now
    spec, times = corpus.spec, []
    if spec.schedule:
        times.append(schedules.around(spec.schedule, spec.time_zone, min(last.time, now))[1])
    if last.refusal:  # Its cause may be a file that has not arrived yet.
        times.append(last.time + _BACKOFF.after(last.refusals))
    return min(times, default=None)


def task(store: Store, corpus: Declared, last: Check | None) -> Task:
    request = BuildRequest(
        spec=corpus.content.model_dump(mode="json", exclude_defaults=True),
        endpoint=corpus.spec.s3.endpoint,
        region=corpus.spec.s3.region,
        related=corpus.related,
        known=last.input if last else None,
    )
    job = Job(
        stage="build",
        scope=f"{corpus.namespace}/{corpus.name} {corpus.basis} {last.number if last else 0}",
        request=request.to_json(),
        inputs=versions.inputs_of(store, corpus.content, corpus.related, corpus.namespace),
    )
    return Task(job, workload_of(corpus.spec), corpus.name)


def workload_of(spec: CorpusSpec) -> Workload:
    access, values = spec.s3, {"AWS_EC2_METADATA_DISABLED": "true"}
    volumes = [
        Volume(mount_path=f"{SOURCES}/{v.folder}".removesuffix("/."), config_map=v.config_map, claim=v.claim)
        for v in spec.volumes
    ]
    if access.ca_config_map:
        volumes.append(Volume(mount_path=_CA_FOLDER, config_map=access.ca_config_map))
        values["AWS_CA_BUNDLE"] = f"{_CA_FOLDER}/ca.crt"
    values |= {"DOGMA_STORE_PROXY": access.proxy} if access.proxy else {}
    env = [Variable(name=name, value=value) for name, value in values.items()]
    if access.secret:
        keys = {name: KeyReference(name=access.secret, key=key) for key, name in SOURCES_KEYS.items()}
        env += [Variable(name=name, value_from=ValueSource(secret_key_ref=key)) for name, key in keys.items()]
    return Workload(**dict(spec.builder), env=env, volumes=volumes)


def conclude(
    store: Store, corpus: Declared, last: Check | None, job: str, outputs: Manifest, now: datetime
) -> Check:
    """Registers what was built, if anything was. Doing it again changes nothing."""
    result = jobs.load_result(store, outputs.result, BuildResult)
    refusal, accepted = result.refusal, last.input if last else None
    if outputs.corpus and outputs.report:
        built = corpora.load(store, outputs.corpus), blobs.load(store, outputs.report, BuildReport)
        try:
            versions.add(store, corpus.content, corpus.namespace, built, now)
            if not sweeps.is_whole(store, built[0]):
                refusal, accepted = "A deletion may have taken files that it shares. It is built again.", None
        except BadInputError as error:
            refusal = str(error)
    check = Check(
        number=last.number + 1 if last else 1,
        time=now,
        basis=corpus.basis,
        job=job,
        input=accepted if refusal else result.input,
        refusal=refusal,
        refusals=(last.refusals if last and last.basis == corpus.basis else 0) + 1 if refusal else 0,
    )
    store.create(_checks(corpus.name, corpus.namespace) + countdown(check.number), [check.to_bytes()])
    return check


def forget_old_checks(store: Store, corpus: Declared) -> None:
    for key in list(islice(store.list(_checks(corpus.name, corpus.namespace)), _CHECKS_KEPT, None)):
        if check := store.find_record(key, Check):
            for stale in [*store.list(jobs.folder_of(check.job)), blobs.key_of(check.job), key]:
                store.delete(stale)


def _checks(name: str, namespace: str) -> str:
    return corpora.folder_of(name, namespace) + "checks/"
