"""Where a command finds a pointer: in the store or, as `kubectl dogma`, through the API server."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from dogma.cli.options import selected_namespace, selected_store, settings
from dogma_protocol.errors import BadInputError
from dogma_protocol.extras import needing

if TYPE_CHECKING:
    from dogma.api.pointer import Move, PointerStatus, Request
    from dogma.client import Pointer
    from dogma.kube.remote import ClusterReader
    from dogma.tools.reader import CandidateView, StoreReader
    from dogma_protocol.store import Store


class PointerReader(Protocol):
    def status(self, pointer: str) -> "PointerStatus": ...

    def candidates(self, pointer: str) -> "Sequence[CandidateView]": ...

    def candidate(self, name: str, pointer: str | None) -> "CandidateView": ...

    def history(self, pointer: str) -> "Sequence[Move]": ...

    def request(self, pointer: str, request: "Request") -> "PointerStatus": ...


def authority() -> PointerReader:
    """For status and requests, which on a cluster always go through its RBAC."""
    return _cluster() if settings().through_cluster else stored()


def records() -> PointerReader:
    """For the past. A cluster keeps only the recent part, so a store that the user names is preferred."""
    return _cluster() if settings().through_cluster and not _store_is_named() else stored()


def stored(pointer: str | None = None) -> "StoreReader":
    """For bytes, which only the store has."""
    from dogma.tools.reader import StoreReader

    return StoreReader(*_place(pointer))


def _place(pointer: str | None) -> "tuple[Store, str]":
    """The store and the namespace. On a cluster, `pointer`'s status says where the store is."""
    from dogma_protocol.store import open_store

    if not settings().through_cluster:
        return selected_store(), selected_namespace()
    cluster = _cluster()
    if pointer and not _store_is_named():
        return open_store(cluster.store_of(pointer)), cluster.namespace
    if not _store_is_named() and len(known := cluster.stores()) == 1:
        return open_store(known.pop()), cluster.namespace
    store = selected_store()
    # A DOGMA_STORE that was exported for one cluster outlives a change of context.
    if (theirs := cluster.stores()) and store.uri not in theirs:
        raise BadInputError(
            f"This cluster keeps namespace {cluster.namespace} in {min(theirs)}, not in {store.uri}. "
            "Unset DOGMA_STORE, or change the context. Plain `dogma` reads any store."
        )
    return store, cluster.namespace


def consumed(pointer: str) -> "Pointer":
    from dogma.client import Pointer

    return Pointer(pointer, *_place(pointer))


def _store_is_named() -> bool:
    return bool(settings().store or os.environ.get("DOGMA_STORE"))


def _cluster() -> "ClusterReader":
    with needing("cluster", "`kubectl dogma`"):
        from dogma.kube.remote import ClusterReader
    return ClusterReader(settings().context, settings().namespace and selected_namespace())
