import json

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption
from hypothesis import given
from hypothesis import strategies as st

from dogma.tools.proof import bundles, keys
from dogma_protocol.errors import BadInputError
from tests.proof.support import cosign, key_pair


def test_without_the_variable_there_is_no_key(monkeypatch):
    monkeypatch.setenv("DOGMA_SIGNING_KEY", "")
    assert keys.configured_key() is None


@pytest.mark.parametrize("writer", ["cosign", "openssl"])
def test_an_encrypted_key_opens_with_its_password_alone(tmp_path, monkeypatch, writer):
    if writer == "cosign":
        assert cosign(tmp_path, "generate-key-pair", password="pässword").returncode == 0
        path = tmp_path / "cosign.key"
    else:
        path = key_pair(tmp_path, "cosign", encryption=BestAvailableEncryption("pässword".encode()))
    monkeypatch.setenv("DOGMA_SIGNING_KEY", str(path))
    monkeypatch.delenv("COSIGN_PASSWORD", raising=False)
    with pytest.raises(BadInputError, match="Set COSIGN_PASSWORD"):
        keys.configured_key()
    monkeypatch.setenv("COSIGN_PASSWORD", "pässword")
    assert keys.public_key(tmp_path / "cosign.pub").has_signed(b"x", keys.configured_key().sign(b"x"))


def test_a_key_opens_however_an_editor_saved_it(tmp_path, key):
    for path in (tmp_path / "key.pem", tmp_path / "key.pub"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().strip().replace(b"\n", b"\r\n"))
    assert keys.private_key(tmp_path / "key.pem").sign(b"x") == key.sign(b"x")
    assert keys.public_key(tmp_path / "key.pub").id == key.public.id


@pytest.mark.parametrize(
    "private", [ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP384R1())]
)
def test_a_key_of_another_kind_is_refused_with_the_remedy(tmp_path, private):
    path = key_pair(tmp_path, private=private)
    for load, file in ((keys.private_key, path), (keys.public_key, path.with_suffix(".pub"))):
        with pytest.raises(BadInputError, match="cosign generate-key-pair"):
            load(file)


def test_the_wrong_half_or_the_key_in_place_of_its_name_is_refused_unprinted(tmp_path, key, monkeypatch):
    with pytest.raises(BadInputError, match="not a private key"):
        keys.private_key(tmp_path / "key.pub")
    with pytest.raises(BadInputError, match="Give the public half"):
        keys.public_key(tmp_path / "key.pem")
    monkeypatch.setenv("DOGMA_SIGNING_KEY", pem := (tmp_path / "key.pem").read_text())
    with pytest.raises(BadInputError, match="Name a PEM file") as refusal:
        keys.configured_key()
    assert pem.splitlines()[1] not in str(refusal.value)


_KEYS = st.sampled_from(["dsseEnvelope", "payload", "payloadType", "signatures", "sig"])
_JSON = st.recursive(
    st.none() | st.integers() | st.text(), lambda x: st.lists(x) | st.dictionaries(_KEYS, x), max_leaves=6
)


@given(st.binary() | _JSON.map(lambda value: json.dumps(value).encode()))
def test_what_is_no_statement_is_told_apart_without_a_crash(data):
    assert bundles.parse(data) is None
