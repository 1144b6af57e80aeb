"""Where a ledger's entries are stored, and how each vouches for its own bytes."""

from dogma_protocol.documents import suggest
from dogma_protocol.errors import BadInputError, CorruptError
from dogma_protocol.records import digest_of
from dogma_protocol.store import Store, countdown, number_of

# An entry is stored as {"digest":"sha256:…","entry":{…}}, and the digest is that of the entry's own bytes.
_OPENING, _MIDDLE = b'{"digest":"', b'","entry":'
_BODY_START = len(_OPENING) + len(digest_of(b"")) + len(_MIDDLE)


class Entries:
    def __init__(self, store: Store, pointer: str) -> None:
        """`pointer` is namespace/name."""
        self.store, self.pointer = store, pointer

    def key(self, number: int) -> str:
        return f"ledgers/{self.pointer}/entries/{countdown(number)}"

    def where(self, number: int) -> str:
        return f"Ledger entry {number} ({self.store.uri}/{self.key(number)})"

    def newest(self) -> int:
        return next((number_of(key) for key in self.store.list(f"ledgers/{self.pointer}/entries/")), 0)

    def create(self, number: int, body: bytes) -> str | None:
        """Returns its digest, or None if another writer came first."""
        digest = digest_of(body)
        return digest if self.store.create(self.key(number), [_wrapped(body, digest)]) else None

    def read(self, number: int) -> tuple[bytes, str]:
        data = self.store.find(self.key(number))
        if data is None:
            raise CorruptError(f"{self.where(number)} is missing. Restore it from a backup.")
        body = data[_BODY_START:-2]
        if data != _wrapped(body, digest := digest_of(body)):
            raise CorruptError(f"{self.where(number)} does not match its digest. Restore it from a backup.")
        return body, digest

    def cut_short(self, reached: int, witness: str, to_forget: str) -> CorruptError:
        return CorruptError(
            f"The ledger of {self.pointer} ends at entry {self.newest()}, but {witness} shows that it had reached "
            f"{reached}, so a withdrawn model may seem live. Copy the missing entries from a backup, beginning with "
            f"{self.store.uri}/{self.key(self.newest() + 1)}. To give them up for good, {to_forget}."
        )


def pointers(store: Store, namespace: str) -> list[str]:
    """The pointers of a namespace that have a ledger."""
    return [key.rpartition("/")[2] for key in store.list(f"pointers/{namespace}/")]


def require_pointer(store: Store, namespace: str, name: str) -> None:
    if name not in (known := pointers(store, namespace)):
        remedy = suggest(name, known) if known else "Start one with `dogma run`, or check --store and -n."
        raise BadInputError(f"There is no pointer {name} in namespace {namespace} of {store.uri}. {remedy}")


def _wrapped(body: bytes, digest: str) -> bytes:
    return _OPENING + digest.encode() + _MIDDLE + body + b"}\n"
