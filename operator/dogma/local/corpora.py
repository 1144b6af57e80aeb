"""Corpora as files write them: a Corpus, or a plain corpus.yaml."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dogma.api.corpus import CorpusSpec
from dogma.api.resources import Resource
from dogma.tools import erasure
from dogma_corpus.pieces import Step
from dogma_corpus.spec import ContentSpec
from dogma_protocol import corpora, documents
from dogma_protocol.documents import Document, FieldError, FieldPath
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import Store

if TYPE_CHECKING:
    from dogma_corpus.build import Built


@dataclass(frozen=True)
class WrittenCorpus:
    spec: CorpusSpec
    content: ContentSpec
    namespace: str | None
    document: Document
    is_resource: bool

    def blame(self, path: FieldPath, problem: str) -> str:
        return self.document.blame(("spec",) * self.is_resource + path, problem)

    def build(self, store: Store, namespace: str | None, step: Step) -> "Built":
        from dogma_corpus.build import build_from
        from dogma_corpus.inputs import Access

        access = Access(self.document.file.parent, self.spec.s3.endpoint, self.spec.s3.region)
        built = build_from(self.content, self.blame, access, store, step, namespace)
        erasure.sweep_unfinished(store)
        return built

    def require_no_followers(self, store: Store) -> None:
        """A new shared version would be `latest` for each namespace that has no corpus of that name."""
        name, version = self.content.name, self.content.version
        spaces = {key.split("/")[1] for key in store.list("pointers/")} - {corpora.DEFAULT_NAMESPACE}
        latest = {space: corpora.find(store, f"{name}:{corpora.LATEST}", space) for space in sorted(spaces)}
        followers = [space for space, found in latest.items() if found and found.namespace is None]
        if followers and not (version and corpora.find(store, f"{name}:{version}")):
            raise BadInputError(
                f"{name} is shared, so a new version could change the data of pointers in {', '.join(followers[:5])}. "
                f"Say whose it is, as in `-n {followers[0]}`, or give --shared."
            )

    def retain(self, store: Store, namespace: str | None, named: Collection[str] = ()) -> list[str]:
        retention = self.spec.retention
        return (
            erasure.retain(store, str(self.content.name), namespace, retention.keep, named)
            if retention
            else []
        )


def is_corpus(document: Document) -> bool:
    data = document.data if isinstance(document.data, dict) else {}
    return str(data["kind"]).lower() == "corpus" if "kind" in data else "sources" in data


def parse(document: Document) -> WrittenCorpus:
    name = namespace = None
    if is_resource := isinstance(document.data, dict) and "kind" in document.data:
        resource = document.parse(Resource[CorpusSpec])
        spec, name, namespace = resource.spec, resource.metadata.name, resource.metadata.namespace
    else:
        spec = document.parse(CorpusSpec)
    try:
        return WrittenCorpus(spec, spec.content(name), namespace, document, is_resource)
    except FieldError as error:
        raise BadInputError(document.blame(("spec",) * is_resource + error.path, str(error))) from None


def read_one(file: Path) -> WrittenCorpus:
    """It may stand among other resources."""
    found = documents.read(file)
    is_plain = len(found) == 1 and not (isinstance(found[0].data, dict) and "kind" in found[0].data)
    if len(ours := found if is_plain else list(filter(is_corpus, found))) != 1:
        raise BadInputError(
            f"{file}: holds {len(found)} YAML documents, and {len(ours)} corpora. Describe one corpus in each file."
        )
    return parse(ours[0])
