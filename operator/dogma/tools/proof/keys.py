"""ECDSA P-256 keys in PEM files, as OpenSSL and cosign write them. The libraries load only once a key is used."""

import base64
import json
import os
import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from dogma_protocol.errors import BadInputError
from dogma_protocol.records import digest_of, hex_of

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric import ec

_COSIGNS_OWN = re.compile(rb"-----BEGIN ENCRYPTED (?:SIGSTORE|COSIGN) PRIVATE KEY-----([^-]+)-----END")
_MAKE_ONE = "Make a pair with `cosign generate-key-pair`."
_MAX_BYTES = 1 << 16


@dataclass(frozen=True)
class PublicKey:
    _key: "ec.EllipticCurvePublicKey"

    @cached_property
    def id(self) -> str:
        """The SHA-256 of its DER form, in hexadecimal."""
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        return hex_of(digest_of(self._key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)))

    def has_signed(self, data: bytes, signature: bytes) -> bool:
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
        from cryptography.hazmat.primitives.hashes import SHA256

        try:
            self._key.verify(signature, data, ECDSA(SHA256()))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class Key:
    _key: "ec.EllipticCurvePrivateKey" = field(repr=False)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self._key.public_key())

    def sign(self, data: bytes) -> bytes:
        """The same data gets the same signature (RFC 6979), so a repeated delivery attaches nothing new."""
        from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
        from cryptography.hazmat.primitives.hashes import SHA256

        return self._key.sign(data, ECDSA(SHA256(), deterministic_signing=True))


def configured_key() -> Key | None:
    """The file is read every time, so that a Secret can be rotated without a restart."""
    path = os.environ.get("DOGMA_SIGNING_KEY")
    return private_key(Path(path)) if path else None


def private_key(path: Path) -> Key:
    return _private_key(path, _read(path), os.fsencode(os.environ.get("COSIGN_PASSWORD", "")))


def public_key(path: Path) -> PublicKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm):
        raise BadInputError(
            f"{path} is not a public key in PEM form. Give the public half, such as cosign.pub."
        ) from None
    if not (isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1)):
        raise _of_another_kind(path)
    return PublicKey(key)


@lru_cache(2)  # Decrypting is slow by design.
def _private_key(path: Path, pem: bytes, password: bytes) -> Key:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import load_der_private_key, load_pem_private_key
    from nacl.exceptions import CryptoError

    is_encrypted = b"ENCRYPTED" in pem
    try:
        if sealed := _COSIGNS_OWN.search(pem):
            key = load_der_private_key(_unsealed(sealed[1], password), None)
        else:
            key = load_pem_private_key(pem, password if is_encrypted else None)
    except (ValueError, TypeError, KeyError, CryptoError, UnsupportedAlgorithm):
        raise BadInputError(
            f"{path} cannot be decrypted. Set COSIGN_PASSWORD to its password."
            if is_encrypted
            else f"{path} is not a private key in PEM form. {_MAKE_ONE}"
        ) from None
    if not (isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1)):
        raise _of_another_kind(path)
    return Key(key)


def _unsealed(body: bytes, password: bytes) -> bytes:
    """cosign keeps PKCS #8 in NaCl's secretbox, under a key that scrypt derives."""
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
    from nacl.secret import SecretBox

    sealed = json.loads(base64.b64decode(body))
    salt, cost = base64.b64decode(sealed["kdf"]["salt"]), sealed["kdf"]["params"]
    box = SecretBox(Scrypt(salt, SecretBox.KEY_SIZE, cost["N"], cost["r"], cost["p"]).derive(password))
    return box.decrypt(base64.b64decode(sealed["ciphertext"]), base64.b64decode(sealed["cipher"]["nonce"]))


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_BYTES)
    except OSError as error:
        # A key that was given in place of its file's name must not reach a log.
        name = "that was given" if "-----" in str(path) else path
        raise BadInputError(f"Cannot read the key {name}: {error.strerror}. Name a PEM file.") from None


def _of_another_kind(path: Path) -> BadInputError:
    return BadInputError(f"{path} is not an ECDSA P-256 key. {_MAKE_ONE}")
