"""Corpora in the store: what the engine knows of one, and how `name:version` finds it."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

from dogma_protocol import blobs
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Provenance
from dogma_protocol.records import Digest, Record, Stored, digest_of, exact, short
from dogma_protocol.store import Store, countdown, number_of

NAME_PATTERN = r"[a-z0-9][a-z0-9._-]{0,62}"
VERSION_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"
LATEST = "latest"

Kind = Literal["dna", "text", "files"]
Split = Literal["train", "validation", "test", "sealed"]


class CorpusSource(Record):
    name: str
    kind: Kind
    provenance: Provenance
    origin: str | None = None
    licence: str | None = None
    weight: float
    symbols: dict[Split, int]  # After cleaning. A split that got nothing is left out.


class SuitePart(Record):
    """Held-out data beside the splits: a labelled task, an unseen species, or the regression cases."""

    role: Literal["tasks", "unseen", "cases"]
    name: str
    origin: str | None = None
    licence: str | None = None
    records: int


class Corpus(Stored):
    """Content alone, so that the same data has one digest under any name, and however it was saved."""

    sources: list[CorpusSource]
    train: Digest  # The tree that a trainer finds in `data/`.
    held_out: Digest  # The tree that an evaluator finds in `heldout/`: `validation/` and `test/`.
    sealed: Digest | None = None
    suite: list[SuitePart] | None = None  # In `held_out` too, under each role.

    def sources_in(self, split: Split) -> list[CorpusSource]:
        return [source for source in self.sources if split in source.symbols]

    def real_share(self) -> Fraction | None:
        """The share of sampling mass on real anchors, or None if there is nothing to train on."""
        sources = self.sources_in("train")
        total = sum(exact(source.weight) for source in sources)
        real = sum(exact(source.weight) for source in sources if source.provenance == "real")
        return Fraction(real) / total if total else None

    def repeats(self, bytes_drawn: int) -> dict[str, float]:
        """How often each training source is gone through, if so many bytes are drawn by weight."""
        sources = self.sources_in("train")
        total = sum(source.weight for source in sources)
        return {s.name: bytes_drawn * s.weight / total / s.symbols["train"] for s in sources}


class Registration(Stored):
    name: str
    version: str
    digest: Digest
    report: Digest | None = None  # What the build read and removed, with the hashes of its files.

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"


def register(
    store: Store, name: str, version: str, corpus: Corpus, report: str | None = None
) -> Registration:
    """Gives a corpus its name. Registering the same content again changes nothing."""
    digest = digest_of(corpus.to_bytes())
    mine = Registration(name=name, version=version, digest=digest, report=report)
    if find(store, mine.reference) is None:
        blobs.put(store, corpus.to_bytes())
        # The place in the order comes first, and counts only once the version exists.
        number = next((number_of(key) for key in store.list(f"corpora/{name}/order/")), 0) + 1
        while not store.create(f"corpora/{name}/order/{countdown(number)}", [mine.to_bytes()]):
            number += 1
        store.create(f"corpora/{name}/versions/{version}", [mine.to_bytes()])
    registered = require(store, mine.reference)
    if registered.digest != digest:
        raise BadInputError(
            f"{mine.reference} is already registered with other content ({short(registered.digest)}). "
            "A version never changes: give this one a new `version`."
        )
    blobs.put(store, corpus.to_bytes())  # Building again restores a lost blob.
    return registered


def find(store: Store, reference: str) -> Registration | None:
    if not re.fullmatch(f"{NAME_PATTERN}:{VERSION_PATTERN}", reference):
        return None
    name, _, version = reference.partition(":")
    if version != LATEST:
        key = f"corpora/{name}/versions/{version}"
        data = store.find(key)
        return None if data is None else Registration.from_bytes(data, key)
    for key in store.list(f"corpora/{name}/order/"):
        claim = Registration.from_bytes(store.get(key), key)
        registered = find(store, claim.reference)
        if registered and registered.digest == claim.digest:
            return registered
    return None


def require(store: Store, reference: str) -> Registration:
    if registration := find(store, reference):
        return registration
    known = ", ".join(list(references(store))[:10]) or "none"
    raise BadInputError(
        f"The corpus {reference} is not in {store.uri} (registered: {known}). "
        "Build it with `dogma data build CORPUS.yaml`."
    )


def references(store: Store) -> Iterator[str]:
    for key in store.list("corpora/"):
        _, name, section, version, *_ = key.split("/")
        if section == "versions":
            yield f"{name}:{version}"


def load(store: Store, digest: str) -> Corpus:
    return blobs.load(store, digest, Corpus)
