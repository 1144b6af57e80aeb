"""What a build takes from the store, and how it becomes a version there. None of this reads the data."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import count

from dogma_corpus.report import BuildReport
from dogma_corpus.spec import Blame, ContentSpec
from dogma_protocol import blobs, corpora, series
from dogma_protocol.builds import Related, unfinished_key
from dogma_protocol.corpora import DEFAULT_NAMESPACE, LATEST, Corpus, Registration, Split
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import Store

Build = tuple[Corpus, BuildReport]


def related_to(store: Store, declared: ContentSpec, blame: Blame, namespace: str) -> Related:
    def resolved(key: str, references: Sequence[str]) -> Iterator[tuple[str, str]]:
        for number, reference in enumerate(references):
            try:
                registration = corpora.require(store, reference, namespace)
            except BadInputError as error:
                raise BadInputError(blame((key, number), str(error))) from error
            yield registration.reference, registration.digest

    return Related(
        excluded=dict(resolved("exclude", declared.exclude)),
        trained_on=dict(resolved("trainedOn", declared.trained_on)),
    )


def inputs_of(store: Store, declared: ContentSpec, related: Related, namespace: str) -> dict[str, str]:
    """Trees, by their folder: what training must avoid, and what has been trained on."""
    trained = enumerate(sorted(set(related.trained_on.values())))
    inputs = {f"trained/{number}": corpora.load(store, digest).train for number, digest in trained}
    for number, reference in enumerate(sorted(related.excluded)):
        corpus = corpora.load(store, related.excluded[reference])
        inputs[f"excluded/{number}"] = corpus.held_out
        inputs |= {f"excluded/{number}/sealed": corpus.sealed} if corpus.sealed else {}
    if declared.is_split_by_time:
        earlier = corpora.versions(store, str(declared.name), namespace)
    else:  # Numbered versions come night after night, and mostly grow.
        earlier = [
            *filter(None, [None if declared.version else latest_own(store, str(declared.name), namespace)])
        ]
    return inputs | series.as_inputs(corpora.load(store, each.digest).train for each in earlier)


def latest_own(store: Store, name: str, namespace: str | None) -> Registration | None:
    """The newest version among those that a build in this namespace adds to."""
    latest = corpora.find(store, f"{name}:{LATEST}", namespace or DEFAULT_NAMESPACE)
    return latest if latest and latest.key().startswith(corpora.folder_of(name, namespace)) else None


def add(
    store: Store, declared: ContentSpec, namespace: str | None, build: Build, time: datetime
) -> Registration:
    """Without a `version`, content that differs from the newest version's gets the next number."""
    registration = _register(store, declared, namespace, build, time)
    store.delete(unfinished_key(registration.digest))
    return registration


def _register(
    store: Store, declared: ContentSpec, namespace: str | None, build: Build, time: datetime
) -> Registration:
    (corpus, report), name, seen_from = build, str(declared.name), namespace or DEFAULT_NAMESPACE
    latest = latest_own(store, name, namespace)
    if (version := declared.version) is None:
        if latest and corpora.load(store, latest.digest) == corpus:
            return latest
        numbers = map(str, count(int(latest.version) + 1 if latest and latest.version.isdecimal() else 1))
        version = next(
            number
            for number in numbers
            if not any(
                find(store, f"{name}:{number}", seen_from) for find in (corpora.find, corpora.find_deleted)
            )
        )
    # Another weight, or a file that was removed, is a new version but no new data.
    is_old = latest and (told := report_of(store, latest)) and _digests(report) <= _digests(told)
    newest = report.newest or (latest.newest if latest and is_old else time)
    is_taken = corpora.find(store, f"{name}:{version}", seen_from)
    reported = None if is_taken else blobs.put(store, report.to_bytes())
    return corpora.register(
        store, name, version, corpus, report=reported, namespace=namespace, time=time, newest=newest
    )


def report_of(store: Store, registration: Registration) -> BuildReport | None:
    return blobs.load(store, registration.report, BuildReport) if registration.report else None


def _digests(report: BuildReport) -> set[str]:
    return {file.digest for source in report.sources for file in source.files}


def is_same_input(earlier: Build, later: Build, declared: Mapping[str, Split]) -> bool:
    """If so, a version stays as it is, even if a later release would build it otherwise.

    The first release recorded no digest of its input, so there its files and declarations must do.
    """
    if earlier[1].input:
        return earlier[1].input == later[1].input
    moved = any(s.name in declared and s.symbols.keys() - {declared[s.name]} for s in earlier[0].sources)
    return not moved and _declared(*earlier) == _declared(*later)


def require_no_leak(reference: str, earlier: Build, later: Build, leaks: Sequence[str]) -> None:
    """`leaks` are those of the later build that the first release did not prevent."""
    samples = {source.name for source in later[1].sources if source.checkpoints}
    held = [
        f"the source {source.name}, which a model wrote, is held out"
        for source in earlier[0].sources
        if source.name in samples and source.symbols.keys() - {"train"}
    ]
    if found := [*held, *(() if earlier[1].input else leaks)]:
        raise BadInputError(
            f"{reference} was built by an earlier release, and has a leak: {found[0]}. "
            "A version never changes: give corpus.yaml a new `version`, which will be built without it."
        )


def _declared(corpus: Corpus, report: BuildReport) -> object:
    sources = [
        (source.name, source.kind, source.provenance, source.licence, source.weight, _own(source.origin))
        for source in corpus.sources
    ]
    files = {source.name: sorted(file.digest for file in source.files) for source in report.sources}
    suite = [(part.role, part.name, part.origin, part.licence) for part in corpus.suite or []]
    return sources, files, suite, report.excluded


def _own(origin: str | None) -> str:
    """Without the checkpoints that the build found."""
    return (origin or "").partition("checkpoint sha256:")[0].removesuffix("; ")
