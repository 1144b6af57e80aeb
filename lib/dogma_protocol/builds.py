"""What the engine and its own Jobs over corpora say to each other: a build, and an audit of many versions."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from dogma_protocol import blobs, series, sketches, trees
from dogma_protocol.corpora import LATEST, Corpus, CorpusSource, Registration, SuitePart
from dogma_protocol.messages import AuditResult, Report
from dogma_protocol.records import Digest, Json, Record, Stored, digest_of, hex_of
from dogma_protocol.store import Store

SAMPLES = "samples/"  # In the store, and in a build's $DOGMA_IN.
UNFINISHED = "unfinished/"  # Names each corpus whose files may be in the store, until it has a version.
SOURCES = "/sources"  # Where a build on a cluster finds its volumes.
SOURCES_KEYS = {
    "AWS_ACCESS_KEY_ID": "DOGMA_SOURCES_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY": "DOGMA_SOURCES_SECRET_ACCESS_KEY",
}
_MAX_REPORT_BYTES = 64 << 20


class Related(Record):
    """The other corpora that a build reads, each by its reference."""

    excluded: dict[str, Digest] = {}  # In `excluded/NUMBER/`, in sorted order: their held-out splits.
    trained_on: dict[str, Digest] = {}  # In `trained/NUMBER/`: their training split.


class BuildRequest(Stored):
    spec: Json
    endpoint: str | None = None
    region: str | None = None
    related: Related = Related()
    known: Digest | None = None  # The input of the last build. If it is the same, nothing is built.


class BuildResult(Report):
    """Without `sources`, nothing was built. With them, `train/`, `heldout/` and `report.json` stand beside it."""

    input: Digest | None = None
    refusal: str | None = None
    sources: list[CorpusSource] = []
    suite: list[SuitePart] = []
    holds: Digest | None = None  # The last version's training tree, if all of it is in this one's.
    sketch: list[int] = Field([], max_length=sketches.SIZE)

    def corpus(self, folder: Path, store: Store | None = None) -> Corpus:
        """Given a store, its files are put there."""
        corpus = self._of_trees(
            lambda name: trees.put(store, folder, name) if store else trees.digest_of_folder(folder, name)
        )
        if store and not sketches.is_stored(store, corpus.held_out):
            sketches.put(store, corpus.held_out, self.sketch)
        if store and self.holds not in (None, corpus.train):
            series.note_growth(store, str(self.holds), corpus.train)
        return corpus

    def announce(self, folder: Path, store: Store, report: str | None = None) -> None:
        """Comes before its files are stored, so that they can be erased should it never get a version."""
        corpus = self._of_trees(lambda name: blobs.put(store, trees.describe(folder, name).to_bytes()))
        digest = blobs.put(store, corpus.to_bytes())
        note = Registration(name="", version=LATEST, digest=digest, report=report, time=datetime.now(UTC))
        store.delete(unfinished_key(digest))
        store.create(unfinished_key(digest), [note.to_bytes()])

    def publish(self, store: Store, outputs: Path) -> dict[str, str]:
        """The digests of the corpus and of its report, for the manifest."""
        if not self.sources:
            return {}
        report = trees.read_untrusted(outputs, "report.json", _MAX_REPORT_BYTES)
        self.announce(outputs, store, digest_of(report))
        return {
            "corpus": digest_of(self.corpus(outputs, store).to_bytes()),
            "report": blobs.put(store, report),
        }

    def _of_trees(self, tree_of: Callable[[str], str]) -> Corpus:
        return Corpus(
            sources=self.sources,
            train=tree_of("train"),
            held_out=tree_of("heldout"),
            sealed=tree_of("sealed") if any("sealed" in source.symbols for source in self.sources) else None,
            suite=self.suite or None,
        )


def unfinished_key(corpus: str) -> str:
    return UNFINISHED + hex_of(corpus)


class JointAuditResult(AuditResult):
    """Of the trees in `versions/`. One that is not in `trees` is erased, or needs an audit of its own."""

    trees: dict[Digest, AuditResult] | None = None

    def of(self, tree: str) -> AuditResult | None:
        return self if self.trees is None else self.trees.get(tree)
