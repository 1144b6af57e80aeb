"""A signed statement is a DSSE envelope in a Sigstore bundle, which is what cosign reads."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict

from dogma.tools.proof.keys import Key, PublicKey
from dogma_protocol.artifacts import BUNDLE_TYPE, PREDICATE_TYPE
from dogma_protocol.errors import BadInputError
from dogma_protocol.records import Digest, Json, Record, canonical

_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MAX_BYTES = 16 << 20


class Claim(Record):
    """The part of a statement that is checked against a store. A later release may say more."""

    model_config = ConfigDict(extra="ignore")

    pointer: str
    checkpoint: Digest
    standing: str
    entry: int
    entry_digest: Digest
    withdrew: list[Digest] = []


@dataclass(frozen=True)
class Signed:
    claim: Claim
    _payload: bytes
    _signatures: list[bytes]

    def is_by(self, key: PublicKey) -> bool:
        return any(key.has_signed(_to_be_signed(self._payload), each) for each in self._signatures)


def sign(statement: Json, key: Key) -> Json:
    payload = canonical(statement)
    return {
        "mediaType": BUNDLE_TYPE,
        "verificationMaterial": {"publicKey": {"hint": b64encode(bytes.fromhex(key.public.id)).decode()}},
        "dsseEnvelope": {
            "payloadType": _PAYLOAD_TYPE,
            "payload": b64encode(payload).decode(),
            "signatures": [{"sig": b64encode(key.sign(_to_be_signed(payload))).decode()}],
        },
    }


def parse(data: bytes) -> Signed | None:
    """A bundle, or the bare envelope that `cosign verify-attestation` prints. None if it is neither."""
    try:
        document = json.loads(data)
        envelope = document.get("dsseEnvelope", document)
        statement = json.loads(payload := b64decode(envelope["payload"]))
        if (envelope["payloadType"], statement["predicateType"]) != (_PAYLOAD_TYPE, PREDICATE_TYPE):
            return None
        predicate = statement["predicate"]
        head = {"entry": predicate["ledger"]["entry"], "entryDigest": predicate["ledger"]["digest"]}
        claim = Claim.model_validate(predicate | predicate["move"] | head)
        return Signed(claim, payload, [b64decode(each["sig"]) for each in envelope["signatures"]])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def read(path: Path, key: PublicKey | None) -> Claim:
    """Of a statement that someone has kept."""
    try:
        with path.open("rb") as file:
            signed = parse(file.read(_MAX_BYTES))
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}.") from None
    if signed is None:
        raise BadInputError(f"{path} is not a signed statement. Give one that `dogma attest` printed.")
    if key and not signed.is_by(key):
        raise BadInputError(f"{path} was altered, or another key signed it. Give the key that signed it.")
    return signed.claim


def _to_be_signed(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %s %d %s" % (len(_PAYLOAD_TYPE), _PAYLOAD_TYPE.encode(), len(payload), payload)
