"""Signs each promotion and rollback as it happens, where a key is configured."""

from dogma.ledger.view import LedgerView
from dogma.tools import attest


def sign(view: LedgerView) -> None:
    if view.state.live and (key := attest.configured_key()):
        attest.sign_moves(view.ledger, view.head, key)
