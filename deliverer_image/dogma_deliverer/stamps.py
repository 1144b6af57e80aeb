"""What a delivery leaves at its target, so that a late attempt for an older revision can tell that it is late."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import DeliverRequest


@dataclass(frozen=True)
class Stamp:
    """The time is part of it because revisions begin again in a new store, whose deliveries are not late."""

    revision: int
    time: str  # YYYYMMDDhhmmss, in UTC.

    @classmethod
    def of(cls, request: DeliverRequest) -> "Stamp":
        return cls(request.revision, re.sub(r"\D", "", request.statement["predicate"]["move"]["time"]))

    def __str__(self) -> str:
        return f"{self.revision}-{self.time}"

    def newest_among(self, texts: Iterable[str]) -> "Stamp":
        """This one, unless a text is the stamp of a later move."""
        found = filter(None, (re.fullmatch(r"([0-9]{1,18})-([0-9]{14})", text) for text in texts))
        stamps = (Stamp(int(each[1]), each[2]) for each in found)
        later = (each for each in stamps if each.revision > self.revision and each.time >= self.time)
        return max(later, key=lambda each: (each.time, each.revision), default=self)

    def require_newest(self, texts: Iterable[str], where: str) -> None:
        if (newest := self.newest_among(texts)) != self:
            raise DogmaError(
                f"{where} has revision {newest.revision} already, so it is not taken back to {self.revision}. "
                "If another pointer delivers there too, give each a place of its own."
            )
