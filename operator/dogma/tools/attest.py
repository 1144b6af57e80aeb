"""Signs for a ledger, but only as far as it extends what the key signed before, and follows from its evidence."""

from weakref import WeakKeyDictionary

from dogma.ledger.chain import Head, Ledger
from dogma.ledger.view import LedgerView
from dogma.tools import verify
from dogma.tools.proof import bundles, linked, stored
from dogma.tools.proof.keys import Key, configured_key
from dogma.tools.proof.statement import moves, statement
from dogma.tools.proof.stored import attestation
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Json, canonical

__all__ = ["Key", "attest", "attestation", "configured_key", "sign", "sign_moves", "statement"]

# The entries that this process has signed for. Unlike the statements, nobody can delete them from the store.
_SIGNED_FOR: WeakKeyDictionary[Ledger, dict[int, str | None]] = WeakKeyDictionary()


def attest(ledger: Ledger, key: Key, candidate: str | None = None) -> Json:
    """The signed statement about a model that is or was live, under the ledger's present head."""
    head = ledger.head()
    checked, _ = _checked(ledger, head, key, head.number)
    return bundles.sign(statement(checked, head.number, candidate), key)


def sign(view: LedgerView) -> None:
    """Each promotion and rollback so far, where a key is configured."""
    if view.state.live and (key := configured_key()):
        sign_moves(view.ledger, view.head, key)


def sign_moves(ledger: Ledger, head: Head, key: Key) -> None:
    """Stores a signed statement for each promotion and rollback that lacks one, newest first."""
    store, last_move = ledger.store, head.state.last_move

    def whole(entry: int) -> str:
        """Marks that nothing up to this entry is left to sign, which the newest statement alone does not show."""
        return stored.key_of(ledger.entries, entry, key.public) + ".whole"

    if head.state.live is None or store.exists(whole(last_move)):
        return
    checked, entries = _checked(ledger, head, key, last_move)
    for move in moves(checked, last_move):
        if not store.exists(name := stored.key_of(ledger.entries, move.number, key.public)):
            store.create(name, [canonical(bundles.sign(statement(checked, move.number), key))])
        if store.exists(whole(move.number)):
            break
    _SIGNED_FOR[ledger] = entries.digests
    store.create(whole(last_move), [b"{}"])


def _checked(ledger: Ledger, head: Head, key: Key, last: int) -> tuple[Ledger, linked.LinkedEntries]:
    """The ledger as `head` vouches for it, once each entry since the key's last statement has been checked."""
    claim = next(stored.claims(ledger.entries, key.public), None)
    if claim and claim.entry > head.number:  # Another writer is ahead, unless the ledger was cut.
        head = Ledger(ledger.store, ledger.namespace, ledger.name).head()
    entries = linked.LinkedEntries(ledger.entries, head, _SIGNED_FOR.get(ledger, {}))
    checked = linked.through(ledger, entries)
    problem = claim and verify.contradiction(entries, claim)
    if problem := problem or verify.first_problem(checked, claim.entry if claim else 0, last):
        raise CorruptError(
            f"Nothing is signed. {problem.rstrip('.')}. `dogma verify {ledger.name}` shows more."
        )
    return checked, entries
