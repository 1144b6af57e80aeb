"""The statements in the store: one for each key, and each entry that promoted or rolled back."""

import json
from collections.abc import Iterator

from dogma.ledger.entries import Entries
from dogma.tools.proof import bundles
from dogma.tools.proof.bundles import Claim
from dogma.tools.proof.keys import Key, PublicKey
from dogma_protocol.errors import CorruptError, DogmaError
from dogma_protocol.records import Json, short
from dogma_protocol.store import Store, countdown, number_of


def key_of(entries: Entries, entry: int, key: PublicKey) -> str:
    return f"{_folder(entries)}{countdown(entry)}/{key.id}.json"


def attestation(
    store: Store, namespace: str, pointer: str, entry: int, key: Key | None = None
) -> Json | None:
    """The signed statement of the promotion or rollback in `entry`: by `key`, or else by any."""
    entries = Entries(store, f"{namespace}/{pointer}")
    for name in store.list(f"{_folder(entries)}{countdown(entry)}/"):
        if name == key_of(entries, entry, key.public) if key else name.endswith(".json"):
            _claim(entries, name, data := store.get(name), key.public if key else None)
            return dict(json.loads(data))
    return None


def claims(entries: Entries, key: PublicKey) -> Iterator[Claim]:
    """What this key has signed, newest first."""
    for name in entries.store.list(_folder(entries)):
        if name.endswith(f"/{key.id}.json"):
            yield _claim(entries, name, entries.store.get(name), key)


def require_signed(entries: Entries, checkpoint: str, key: PublicKey) -> int | None:
    """That this pointer has made the checkpoint live. Returns the entry that withdrew it since, if one did."""
    withdrawal = None
    for claim in claims(entries, key):
        if claim.checkpoint == checkpoint:
            return withdrawal
        withdrawal = claim.entry if checkpoint in claim.withdrew else withdrawal
    raise DogmaError(
        f"The key {short(key.id)} has signed no statement that {entries.pointer} made {checkpoint} live. If it "
        "was promoted just now, try again. Otherwise check that DOGMA_SIGNING_KEY is this key's private half "
        "where the loop runs, and run `dogma verify`."
    )


def _claim(entries: Entries, name: str, data: bytes, key: PublicKey | None) -> Claim:
    signed, place = bundles.parse(data), (entries.pointer, number_of(name.rpartition("/")[0]), "live")
    if signed and (key is None or signed.is_by(key)):
        claim = signed.claim
        if (claim.pointer, claim.entry, claim.standing) == place:
            return claim
    raise CorruptError(
        f"{entries.store.uri}/{name} is damaged or forged. Restore it from a backup, or delete it."
    )


def _folder(entries: Entries) -> str:
    return f"attestations/{entries.pointer}/"
