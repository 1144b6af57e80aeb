"""What the engine and its own Jobs over corpora say to each other: a build, and an audit of many versions."""

from pathlib import Path

from pydantic import Field

from dogma_protocol import blobs, series, sketches, trees
from dogma_protocol.corpora import Corpus, CorpusSource, SuitePart
from dogma_protocol.messages import AuditResult, Report
from dogma_protocol.records import Digest, Json, Record, Stored
from dogma_protocol.store import Store

SAMPLES = "samples/"  # In the store, and in a build's $DOGMA_IN.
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

        def tree_of(name: str) -> str:
            return trees.put(store, folder, name) if store else trees.digest_of_folder(folder, name)

        corpus = Corpus(
            sources=self.sources,
            train=tree_of("train"),
            held_out=tree_of("heldout"),
            sealed=tree_of("sealed") if any("sealed" in source.symbols for source in self.sources) else None,
            suite=self.suite or None,
        )
        if store and not sketches.is_stored(store, corpus.held_out):
            sketches.put(store, corpus.held_out, self.sketch)
        if store and self.holds not in (None, corpus.train):
            series.note_growth(store, str(self.holds), corpus.train)
        return corpus

    def publish(self, store: Store, outputs: Path) -> dict[str, str]:
        """The digests of the corpus and of its report, for the manifest."""
        if not self.sources:
            return {}
        report = trees.read_untrusted(outputs, "report.json", _MAX_REPORT_BYTES)
        return {
            "corpus": blobs.put(store, self.corpus(outputs, store).to_bytes()),
            "report": blobs.put(store, report),
        }


class JointAuditResult(AuditResult):
    """Of the trees in `versions/`. One that is not in `trees` is erased, or needs an audit of its own."""

    trees: dict[Digest, AuditResult] | None = None

    def of(self, tree: str) -> AuditResult | None:
        return self if self.trees is None else self.trees.get(tree)
