"""Reads a ledger's past only as one head vouches for it.

An entry carries its own digest, so whoever can write to the store can replace an old one with another that looks
whole. Only the digests that later entries hold give that away.
"""

from collections.abc import Iterator, Mapping

from pydantic import ConfigDict

from dogma.ledger.chain import Head, Ledger
from dogma.ledger.entries import Entries
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import Stored


class _Link(Stored):
    model_config = ConfigDict(extra="ignore")

    previous: str | None = None


class LinkedEntries(Entries):
    """Follows the chain back as far as it is asked to read, and no further."""

    def __init__(self, entries: Entries, head: Head, known: Mapping[int, str | None]) -> None:
        """`known` are the `digests` of an earlier head, which this one must extend."""
        super().__init__(entries.store, entries.pointer)
        self.digests = {head.number: head.digest}
        self._oldest = head.number
        if known:
            self._follow_to(joint := min(max(known), head.number))
            if known.get(joint, self.digests[joint]) != self.digests[joint]:
                raise CorruptError(
                    f"{self.where(joint)} is not the one that this process has signed for, so history was "
                    "rewritten. Restore the ledger from a backup."
                )
            if joint in known:
                self.digests, self._oldest = self.digests | dict(known), min(known)

    def read(self, number: int) -> tuple[bytes, str]:
        self._follow_to(number)
        return self._vouched(number, *super().read(number))

    def _follow_to(self, number: int) -> None:
        for each, body, digest in self._backwards(self._oldest, number):
            self._vouched(each, body, digest)
            self.digests[each - 1], self._oldest = _Link.from_bytes(body, self.where(each)).previous, each - 1

    def _backwards(self, first: int, stop: int) -> Iterator[tuple[int, bytes, str]]:
        read = super().read
        return self.store.read_ahead(lambda each: (each, *read(each)), range(first, stop, -1))

    def _vouched(self, number: int, body: bytes, digest: str) -> tuple[bytes, str]:
        if digest != self.digests.get(number):
            raise CorruptError(
                f"{self.where(number)} is not the one that the entries after it follow. Restore it from a backup."
            )
        return body, digest


def through(ledger: Ledger, entries: LinkedEntries) -> Ledger:
    """The same ledger, with nothing cached that those entries did not vouch for."""
    other = Ledger(ledger.store, ledger.namespace, ledger.name)
    other.entries = entries
    return other
