"""The base of every record, and the one way in which values become bytes and digests."""

import hashlib
import json
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel

from dogma_protocol.errors import CorruptError

Digest = Annotated[str, StringConstraints(pattern=r"^sha256:[0-9a-f]{64}$", max_length=71)]
Json = dict[str, Any]


class Record(BaseModel):
    """Immutable, camelCase on the wire, and closed to unknown fields."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,  # A command pays only for the models that it uses.
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)

    def to_bytes(self) -> bytes:
        return canonical(self.to_json())

    def identity(self) -> str:
        """A digest of what this record says, which a later release's new defaulted field leaves alone."""
        return digest_of(canonical(self.model_dump(mode="json", exclude_defaults=True)))

    def replace(self, **changes: Any) -> Self:
        other = self.model_copy(update=changes)
        # What a cached_property made of the old values.
        for name in vars(other).keys() - self.__pydantic_fields__.keys():
            del vars(other)[name]
        return other


class Stored(Record):
    """A record that is kept in the store."""

    format: Literal[1] = 1

    @classmethod
    def from_bytes(cls, data: bytes, where: str) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            problems = error.errors()
            if any(p["loc"] == ("format",) or p["type"] == "extra_forbidden" for p in problems):
                raise CorruptError(f"{where} was written by a newer release. Upgrade dogma.") from error
            raise CorruptError(f"{where} is damaged: {problems[0]['msg']}. Restore it.") from error


def plain_numbers(value: Any) -> Any:
    """Writes 1.0 as 1, as kubectl does, so that a spec means the same on a laptop and a cluster."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    if isinstance(value, dict):
        return {key: plain_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_numbers(item) for item in value]
    return value


def canonical(value: Any) -> bytes:
    return json.dumps(plain_numbers(value), sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def hex_of(digest: str) -> str:
    return digest.removeprefix("sha256:")


def short(digest: str) -> str:
    return hex_of(digest)[:12]


def exact(number: float) -> Fraction:
    """The decimal that was written, so that 0.65 is 13/20 rather than its nearest binary fraction."""
    return Fraction(repr(number))
