"""Corpora in the store: what the engine knows of one, and how `name:version` finds it.

A version belongs to a namespace or, if it was built without one, is shared by all. A namespace that has a corpus of
its own follows no other of that name, and a reference that resolves never comes to mean other content.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

from dogma_protocol import blobs
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Provenance
from dogma_protocol.records import Digest, Record, Stored, digest_of, exact, hex_of, short
from dogma_protocol.store import Store, countdown, number_of

NAME_PATTERN = r"[a-z0-9][a-z0-9._-]{0,62}"
VERSION_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}"
LATEST = "latest"
DEFAULT_NAMESPACE = "default"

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


class Mixture(Stored):
    sources: list[CorpusSource]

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


class Corpus(Mixture):
    """Content alone, so that the same data has one digest under any name, and however it was saved."""

    train: Digest  # The tree that a trainer finds in `data/`.
    held_out: Digest  # The tree that an evaluator finds in `heldout/`: `validation/` and `test/`.
    sealed: Digest | None = None
    suite: list[SuitePart] | None = None  # In `held_out` too, under each role.

    @property
    def trees(self) -> list[str]:
        return [self.train, self.held_out, *filter(None, [self.sealed])]


class Registration(Stored):
    name: str
    version: str
    digest: Digest
    report: Digest | None = None  # What the build read and removed, with the hashes of its files.
    namespace: str | None = None  # None: it is shared.
    time: datetime | None = None  # Of its build.
    newest: datetime | None = (
        None  # Of its data: its newest row or else, when a build first saw a file of it.
    )

    @property
    def reference(self) -> str:
        return f"{self.name}:{self.version}"

    def key(self, section: Literal["versions", "deleting", "deleted"] = "versions") -> str:
        return f"{folder_of(self.name, self.namespace)}{section}/{self.version}"


def folder_of(name: str, namespace: str | None) -> str:
    return f"{_root(namespace)}{name}/"


def register(store: Store, name: str, version: str, corpus: Corpus, **details: Any) -> Registration:
    """Gives a corpus its name. Registering the same content again changes nothing."""
    wanted = Registration(name=name, version=version, digest=digest_of(corpus.to_bytes()), **details)
    namespace, order = wanted.namespace or DEFAULT_NAMESPACE, folder_of(name, wanted.namespace) + "order/"
    if find(store, wanted.reference, namespace) is None:
        if find_deleted(store, wanted.reference, namespace):
            raise BadInputError(
                f"{wanted.reference} was deleted, and is not used again. Give a new `version`."
            )
        blobs.put(store, corpus.to_bytes())
        # The place in the order comes first, and counts only once the version exists.
        number = next((number_of(key) for key in store.list(order)), 0) + 1
        while not store.create(order + countdown(number), [wanted.to_bytes()]):
            number += 1
        store.create(wanted.key(), [wanted.to_bytes()])
    registered = require(store, wanted.reference, namespace)
    if registered.digest != wanted.digest:
        raise BadInputError(
            f"{wanted.reference} is already registered with other content ({short(registered.digest)}). "
            "A version never changes: give this one a new `version`, or none to have it numbered."
        )
    blobs.put(store, corpus.to_bytes())  # Building again restores a lost blob.
    return registered


def find(store: Store, reference: str, namespace: str = DEFAULT_NAMESPACE) -> Registration | None:
    name, _, version = reference.partition(":")
    if version != LATEST or not re.fullmatch(NAME_PATTERN, name):
        return _find(store, reference, namespace, "versions")
    root = None
    for claim in claims(store, name, namespace):
        if (root := root or _root(claim.namespace)) != _root(claim.namespace):
            break  # All its own are deleted, which is no reason to follow another's.
        registered = find(store, claim.reference, namespace)
        if registered and registered.digest == claim.digest:
            return registered
    return None


def find_deleted(store: Store, reference: str, namespace: str) -> Registration | None:
    return _find(store, reference, namespace, "deleted")


def require(store: Store, reference: str, namespace: str = DEFAULT_NAMESPACE) -> Registration:
    """A name alone stands for its latest version."""
    reference = reference if ":" in reference else f"{reference}:{LATEST}"
    if registration := find(store, reference, namespace):
        return registration
    known = ", ".join([each.reference for each in visible(store, namespace)][:10]) or "none"
    raise BadInputError(
        f"The corpus {reference} is not in {store.uri} (registered: {known}). {remedy(namespace)}"
    )


def remedy(namespace: str) -> str:
    """For a corpus that is not there."""
    if namespace == DEFAULT_NAMESPACE:
        return "Build it with `dogma data build CORPUS.yaml`."
    return f"Apply a Corpus, or build it with `dogma data build CORPUS.yaml -n {namespace}`."


def claims(store: Store, name: str, namespace: str) -> Iterator[Registration]:
    """Every version that was ever begun, newest first: the namespace's own, then the shared."""
    for root in _roots(namespace):
        found = (_read(store, key) for key in store.list(f"{root}{name}/order/"))
        yield from (claim for claim in found if claim.namespace in (None, namespace))


def versions(store: Store, name: str, namespace: str) -> list[Registration]:
    """Those that exist, in the order of `claims`."""
    keys = {key for root in _roots(namespace) for key in store.list(f"{root}{name}/versions/")}
    existing = (claim.key() for claim in claims(store, name, namespace) if claim.key() in keys)
    found = (_read(store, key) for key in dict.fromkeys(existing))
    return [each for each in found if each.namespace in (None, namespace)]


def everywhere(store: Store) -> Iterator[Registration]:
    """Of all namespaces."""
    return (_read(store, key) for key in store.list("corpora/") if key.split("/")[-2] == "versions")


def visible(store: Store, namespace: str) -> list[Registration]:
    return [each for each in everywhere(store) if each.namespace in (None, namespace)]


@lru_cache(1 << 13)
def load(store: Store, digest: str) -> Corpus:
    return blobs.load(store, digest, Corpus)


def erasure_key(tree: str) -> str:
    """It exists once a tree's files may be gone on purpose. The list of their names and digests stays."""
    return f"erased/{hex_of(tree)}"


def is_erased(store: Store, tree: str) -> bool:
    return store.exists(erasure_key(tree))


def _root(namespace: str | None) -> str:
    """Shared versions stand among those of `default`, in one order, so that a laptop need not tell them apart."""
    return "corpora/" if namespace in (None, DEFAULT_NAMESPACE) else f"corpora/_{namespace}/"


def _roots(namespace: str) -> list[str]:
    return list(dict.fromkeys([_root(namespace), _root(None)]))


def _find(store: Store, reference: str, namespace: str, section: str) -> Registration | None:
    name, _, version = reference.partition(":")
    for root in _roots(namespace) if re.fullmatch(f"{NAME_PATTERN}:{VERSION_PATTERN}", reference) else ():
        if found := store.find_record(f"{root}{name}/{section}/{version}", Registration):
            return found if found.namespace in (None, namespace) else None
    return None


@lru_cache(1 << 14)
def _read(store: Store, key: str) -> Registration:
    """For a key that was just listed. None is ever written twice."""
    return store.get_record(key, Registration)
