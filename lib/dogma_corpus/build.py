"""Builds a corpus on this machine, and registers it. On a cluster, `job` and the operator share that work."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dogma_corpus import generated, sketching, spec, versions
from dogma_corpus.assembly import Assembled, Assembly
from dogma_corpus.inputs import Access
from dogma_corpus.pieces import Step, unobserved
from dogma_corpus.report import BuildReport
from dogma_protocol import corpora, sketches, sweeps, transfer, trees
from dogma_protocol.corpora import DEFAULT_NAMESPACE, Corpus, Registration
from dogma_protocol.errors import DogmaError
from dogma_protocol.records import digest_of
from dogma_protocol.store import Store


@dataclass(frozen=True)
class Built:
    registration: Registration
    corpus: Corpus
    report: BuildReport


def build(file: Path, store: Store, step: Step = unobserved, namespace: str | None = None) -> Built:
    """From a plain corpus.yaml. Without a namespace, the corpus is shared."""
    declared, document = spec.load(file)
    return build_from(declared, document.blame, Access(file.parent), store, step, namespace)


def build_from(
    declared: spec.ContentSpec,
    blame: spec.Blame,
    access: Access,
    store: Store,
    step: Step,
    namespace: str | None,
) -> Built:
    """Writes nothing to the store until all of the input has been accepted."""
    seen_from = namespace or DEFAULT_NAMESPACE
    related = versions.related_to(store, declared, blame, seen_from)
    try:
        with tempfile.TemporaryDirectory(prefix="dogma-build-") as folder:
            scratch, given, output = Path(folder), Path(folder, "given"), Path(folder, "output")
            assembly = Assembly(declared, blame, access, related, scratch)
            latest = None if declared.version else versions.latest_own(store, str(declared.name), namespace)
            told = versions.report_of(store, latest) if latest else None
            is_built = told is not None and told.input == assembly.input
            if latest and told and is_built and sweeps.is_whole(store, corpora.load(store, latest.digest)):
                return Built(latest, corpora.load(store, latest.digest), told)
            transfer.fetch_inputs(store, versions.inputs_of(store, declared, related, seen_from), given)
            assembled = assembly.run(given, generated.known_samples(store), output, step)
            step("Storing", None)
            return _register(store, declared, namespace, assembled, output)
    except OSError as error:
        raise DogmaError(
            f"The build failed: {error}. It works in TMPDIR, which needs room for the data twice."
        ) from error


def _register(
    store: Store, declared: spec.ContentSpec, namespace: str | None, assembled: Assembled, output: Path
) -> Built:
    result, report = assembled.result, assembled.report
    reference = f"{declared.name}:{declared.version}"
    taken = corpora.find(store, reference, namespace or DEFAULT_NAMESPACE) if declared.version else None
    if taken and taken.digest != digest_of((corpus := result.corpus(output)).to_bytes()):
        old, told = corpora.load(store, taken.digest), versions.report_of(store, taken)
        if told and versions.is_same_input((old, told), (corpus, report), declared.declared_splits()):
            versions.require_no_leak(reference, (old, told), (corpus, report), assembled.leaks)
            return _as_it_was(store, Built(taken, old, told), output / "registered")
    else:
        result.announce(output, store)
        corpus = result.corpus(output, store)  # Under a version that is taken, this restores what is missing.
    registration = versions.add(store, declared, namespace, (corpus, report), datetime.now(UTC))
    while not sweeps.is_whole(store, corpus):
        result.corpus(output, store)
    return Built(registration, corpus, report)


def _as_it_was(store: Store, built: Built, scratch: Path) -> Built:
    if not sketches.is_stored(store, held_out := built.corpus.held_out):
        trees.fetch(store, held_out, scratch)
        sketches.put(store, held_out, sketching.smallest_hashes(scratch / "test"))
    kept = (
        f"{built.registration.reference} stays as an earlier release built it from these files. Built now, from "
        "corpus.yaml as it stands, it would differ: for that, give it a new `version`."
    )
    return Built(
        built.registration, built.corpus, built.report.replace(warnings=[*built.report.warnings, kept])
    )
