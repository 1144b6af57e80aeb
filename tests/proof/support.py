"""Keys, the real cosign kept off the network, and someone who has the store's keys."""

import base64
import json
import subprocess
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dogma.ledger.effects import apply
from dogma.ledger.snapshot import Entry
from dogma.tools.proof import keys
from dogma_protocol.artifacts import PREDICATE_TYPE
from tests.infrastructure.tools import tool


def key_pair(folder, name="key", private=None, encryption=None):
    """Writes NAME.pem and NAME.pub."""
    private, pem = private or ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    encryption = encryption or serialization.NoEncryption()
    public = private.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    (folder / f"{name}.pub").write_bytes(public)
    (folder / f"{name}.pem").write_bytes(
        private.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption)
    )
    return folder / f"{name}.pem"


def new_key(folder, name="key"):
    return keys.private_key(key_pair(folder, name))


def statement_in(bundle):
    return json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))


def cosign(folder, *arguments, password=""):
    env = {"HOME": str(folder), "COSIGN_PASSWORD": password, "TUF_MIRROR": Path(folder).as_uri()}
    return subprocess.run([tool("cosign"), *arguments], cwd=folder, env=env, capture_output=True, text=True)


def cosign_verifies(folder, command, *arguments, key="key.pub"):
    """With an empty trusted root of its own, cosign does not fetch Sigstore's."""
    root = {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}
    (folder / "root.json").write_text(json.dumps(root))
    offline = ["--insecure-ignore-tlog", "--trusted-root", "root.json"]
    return cosign(folder, command, "--key", key, "--type", PREDICATE_TYPE, *offline, *arguments)


def rewrite(world, number, change, *, relink=True):
    """Changes an entry and, with `relink`, makes all later ones follow from it."""
    ledger = world.ledger()
    old = [ledger.read(each)[0] for each in range(number, ledger.entries.newest() + 1)]
    before, digest = ledger.read(number - 1)
    for entry in [change(old[0]), *(old[1:] if relink else [])]:
        state = apply(before.state, entry.event, entry.number)
        before = Entry(number=entry.number, previous=digest, time=entry.time, event=entry.event, state=state)
        world.store.delete(ledger.entries.key(entry.number))
        digest = ledger.entries.create(entry.number, before.to_bytes())
    _forget(world, "live/")


def cut(world, last):
    """Leaves the entries up to `last`, and no trace of the others but the statements."""
    entries = world.ledger().entries
    for number in range(last + 1, entries.newest() + 1):
        world.store.delete(entries.key(number))
    for key in list(world.store.list("ledgers/default/dna/candidates/")):
        if int(key.rpartition("/")[2]) > last:
            world.store.delete(key)
    _forget(world, "live/")


def _forget(world, prefix):
    for key in list(world.store.list(prefix)):
        world.store.delete(key)
    world.restart()
    world.reconciler.ledger.publish(world.view.head)
