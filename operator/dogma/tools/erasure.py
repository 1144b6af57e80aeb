"""Deletes versions of a corpus. The lists of their files' names and digests stay, so ledgers can still be verified."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

from dogma.ledger import history
from dogma.ledger.chain import Ledger
from dogma.ledger.events import TrialsClaimed
from dogma.ledger.view import LedgerView
from dogma.rules.lineage import Proposal
from dogma_protocol import blobs, corpora, jobs, sweeps, trees
from dogma_protocol.builds import UNFINISHED
from dogma_protocol.corpora import Registration
from dogma_protocol.errors import BadInputError, CorruptError
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import Record, canonical
from dogma_protocol.store import Store
from dogma_protocol.trees import File

ABANDONED_AFTER = timedelta(days=1)  # A build that is storing its files for longer must store them again.


class Erasure(Record):
    references: list[str]
    files: int
    bytes: int
    kept_files: int  # That something else holds too.
    kept_by: list[str]
    other_versions: list[str]  # Of the same corpus. They may hold the same rows in other files.


class TrainedModel(Record):
    namespace: str
    pointer: str
    candidate: str
    was_live: bool
    has_checkpoint: bool


@dataclass(frozen=True)
class _Use:
    digest: str  # Of the corpus that judges, or of a training tree, which several versions may have.
    why: str
    is_binding: bool = True  # Otherwise only retention gives way to it.


def find(store: Store, reference: str, namespace: str) -> Registration:
    """Also one that is deleted, so that a deletion which was cut short can be finished."""
    if ":" not in reference or reference.endswith(f":{corpora.LATEST}"):
        raise BadInputError(f"{reference} names no version. Write NAME:VERSION; `dogma data list` has them.")
    return corpora.find_deleted(store, reference, namespace) or corpora.require(store, reference, namespace)


def delete(store: Store, doomed: Sequence[Registration], *, dry_run: bool = False) -> Erasure:
    """All of them or, if one is in use, none. A cancelled build may hold the same rows, so its files go too."""
    erasure = _delete(store, doomed, dry_run=dry_run)
    if not dry_run:
        sweep_unfinished(store, older_than=timedelta(0))
    return erasure


def _delete(store: Store, doomed: Sequence[Registration], *, dry_run: bool = False) -> Erasure:
    _require_unused(store, doomed)
    if not dry_run:
        # Out of sight first, and only then asked about again: nothing can come to depend on them meanwhile.
        standing = [each for each in doomed if store.exists(each.key())]
        for each in standing:
            with store.making_room():
                store.create(each.key("deleting"), [each.to_bytes()])
                store.create(each.key("deleted"), [each.to_bytes()])
            store.delete(each.key())
        try:
            _require_unused(store, doomed)
        except BadInputError:
            for each in standing:
                store.create(each.key(), [each.to_bytes()])
                store.delete(each.key("deleted"))
                store.delete(each.key("deleting"))
            raise
    erasure = sweep(store, doomed, dry_run=dry_run)
    for each in () if dry_run else doomed:
        store.delete(each.key("deleting"))
    return erasure


def retain(
    store: Store, name: str, namespace: str | None, keep: int, named: Collection[str] = ()
) -> list[str]:
    """Deletes all but the newest versions, those that any model may need, and those `named`. Returns which."""
    seen = corpora.versions(store, name, namespace or corpora.DEFAULT_NAMESPACE)
    old = [each for each in seen if each.namespace == namespace][keep:]
    old += [
        store.get_record(k, Registration)
        for k in store.list(corpora.folder_of(name, namespace) + "deleting/")
    ]
    used = {use.digest for use in _uses(store, namespace)} if old else set()
    doomed = [
        each
        for each in dict.fromkeys(old)
        if used.isdisjoint(_digests(store, each)) and each.reference not in named
    ]
    return _delete(store, doomed).references if doomed else []


def sweep_unfinished(store: Store, older_than: timedelta = ABANDONED_AFTER) -> None:
    """Deletes the files of builds that never became a version. One that still does finds out, and mends it."""
    for key in list(store.list(UNFINISHED)):
        note = store.find_record(key, Registration)
        if note and note.time and datetime.now(UTC) - note.time >= older_than:
            sweep(store, [note])
            # It may be storing files still, and be cancelled later.
            if datetime.now(UTC) - note.time >= ABANDONED_AFTER:
                store.delete(key)


def sweep(store: Store, doomed: Sequence[Registration], *, dry_run: bool = False) -> Erasure:
    """Deletes the files that no other version holds, in any namespace."""
    with nullcontext() if dry_run else sweeps.announced(store):
        return _sweep(store, doomed, dry_run)


def _sweep(store: Store, doomed: Sequence[Registration], dry_run: bool) -> Erasure:
    keys, names = {each.key() for each in doomed}, {(each.name, each.namespace) for each in doomed}
    others = [each for each in corpora.everywhere(store) if each.key() not in keys]
    built = [corpora.load(store, each.digest) for each in doomed]
    ours, files = {tree for corpus in built for tree in corpus.trees}, dict[str, File]()
    for tree in ours:
        # A split's index holds no data, and is alike in most versions. A user's file of that name lies deeper.
        index = "[^/]+/index.json" if any(tree == corpus.held_out for corpus in built) else "index.json"
        files |= {
            f.digest: f for path, f in trees.load(store, tree).files.items() if not re.fullmatch(index, path)
        }
    shared_with = cache(
        lambda tree: files.keys() & {f.digest for f in trees.load(store, tree).files.values()}
    )
    kept, kept_by = set[str](), []
    for other in others:
        theirs = corpora.load(store, other.digest).trees
        ours -= set(theirs)
        if shared := set[str]().union(*map(shared_with, theirs)):
            kept |= shared
            is_near = other.namespace in (None, *(each.namespace for each in doomed))
            kept_by.append(other.reference if is_near else f"{other.namespace}/{other.reference}")
    gone = files.keys() - kept
    gone -= _records_among(
        store, {digest for digest in gone if files[digest].size <= jobs.MAX_RESULT_BYTES["challenge"]}
    )
    if not dry_run:
        with store.making_room():
            for tree in ours:
                store.create(corpora.erasure_key(tree), [b"{}"])
        # A report names the files that were read, and the rows that were removed.
        reports = {each.report for each in doomed} - {each.report for each in others}
        for digest in (*gone, *filter(None, reports)):
            store.delete(blobs.key_of(digest))
    return Erasure(
        references=[each.reference for each in doomed],
        files=len(gone),
        bytes=sum(files[digest].size for digest in gone),
        kept_files=len(files) - len(gone),
        kept_by=kept_by,
        other_versions=[each.reference for each in others if (each.name, each.namespace) in names],
    )


def models_trained_on(store: Store, doomed: Sequence[Registration]) -> list[TrainedModel]:
    """Themselves, or through an ancestor."""
    ours = {corpora.load(store, each.digest).train for each in doomed}
    return [
        TrainedModel(
            namespace=view.ledger.namespace,
            pointer=view.ledger.name,
            candidate=past.proposal.candidate,
            was_live=past.was_promoted,
            has_checkpoint=not past.is_retired,
        )
        for view in _views(store, _namespace_of(doomed))
        for past in history.candidates(view)
        if ours.intersection(_trained_on(view, past.proposal))
        and (past.assessment or jobs.find_manifest(store, view.training_job(past.proposal).id))
    ]


def _require_unused(store: Store, doomed: Sequence[Registration]) -> None:
    names = {digest: each.reference for each in doomed for digest in _digests(store, each)}
    uses = (use for use in _uses(store, _namespace_of(doomed)) if use.is_binding and use.digest in names)
    if found := list(dict.fromkeys(f"{names[use.digest]} is in use: {use.why}" for use in uses)):
        raise BadInputError("\n".join([*found[:10], "Nothing was deleted."]))


def _digests(store: Store, version: Registration) -> tuple[str, str]:
    return version.digest, corpora.load(store, version.digest).train


def _trained_on(view: LedgerView, proposal: Proposal) -> list[str]:
    return [view.corpus(digest).train for digest in proposal.all_data]


def _namespace_of(doomed: Sequence[Registration]) -> str | None:
    """None if pointers of any namespace may have used them."""
    namespaces = {each.namespace for each in doomed}
    return namespaces.pop() if len(namespaces) == 1 else None


def _views(store: Store, namespace: str | None) -> Iterator[LedgerView]:
    for key in store.list(f"pointers/{namespace}/" if namespace else "pointers/"):
        yield LedgerView(Ledger(store, *key.split("/")[1:]))


def _uses(store: Store, namespace: str | None) -> Iterator[_Use]:
    for view in _views(store, namespace):
        state, pointer = view.state, view.pointer
        for lookup in (corpora.find, corpora.find_deleted):
            if judge := lookup(store, state.corpus, view.ledger.namespace):
                yield _Use(
                    judge.digest, f"it is the held-out data of {pointer}. Have another version judge first."
                )
        held = [hold.model for hold in state.held]
        for model in state.models:
            role = "live" if model == state.live_model else "held" if model in held else None
            why = (
                f"{model.candidate}, which is {role} in {pointer}, was trained on it. "
                "Have it replaced first, by a model trained with `parent: none` on other data."
            )
            data = _trained_on(view, view.proposal(view.last_assessment(model).proposal))
            yield from (_Use(digest, why, role is not None) for digest in data)
        claims = (
            view.ledger.event(c.trials_in_flight).event for c in state.cycles.values() if c.trials_in_flight
        )
        drafts = [claim.draft for claim in claims if isinstance(claim, TrialsClaimed)]
        for proposal in (*drafts, *(view.proposal(claimed.entry) for claimed in state.in_flight)):
            why = f"{proposal.candidate} of {pointer} is being trained on it. Wait for its verdict."
            yield from (_Use(digest, why) for digest in _trained_on(view, proposal))


def _records_among(store: Store, digests: Collection[str]) -> set[str]:
    """Equal bytes are stored once, so a source's file may also be one of our records, or a Job's result."""
    records, objects = set[str](), set[str]()
    for digest in digests:
        with suppress(CorruptError, ValueError, RecursionError):
            chunks = blobs.stream(store, digest)
            if (start := next(chunks, b"")).lstrip(b"\xef\xbb\xbf \t\r\n\0\xff\xfe").startswith(b"{"):
                value = json.loads(data := start + b"".join(chunks))
                (records if value.get("format") == 1 and canonical(value) == data else objects).add(digest)
    manifests = (
        (key for key in store.list("jobs/") if key.split("/")[3:] == ["manifest.json"]) if objects else ()
    )
    return records | (objects & {store.get_record(key, Manifest).result for key in manifests})
