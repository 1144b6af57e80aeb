"""Git over SSH with a key from the environment, so that the image needs no OpenSSH and no key touches a disk."""

import io
import os
import tempfile
from contextlib import suppress
from typing import Any, cast

import paramiko
from dulwich.client import SSHVendor

from dogma_protocol.errors import BadInputError, DogmaError

_KNOWN_HOSTS = "Put what `ssh-keyscan` prints for it in GIT_SSH_KNOWN_HOSTS."
_TIMEOUT_SECONDS = 120


class KeyVendor(SSHVendor):
    def run_command(  # type: ignore[override]
        self, host: str, command: bytes, username: str | None = None, port: int | None = None, **_: Any
    ) -> "_Connection":
        client = paramiko.SSHClient()
        client.set_missing_host_key_policy(_Refuse())
        with tempfile.NamedTemporaryFile("w") as known:
            print(os.environ.get("GIT_SSH_KNOWN_HOSTS", ""), file=known, flush=True)
            client.load_system_host_keys(known.name)
        try:
            client.connect(
                host,
                port or 22,
                username or "git",
                pkey=_key(),
                timeout=_TIMEOUT_SECONDS,
                allow_agent=False,
                look_for_keys=False,
            )
        except paramiko.BadHostKeyException:
            raise DogmaError(
                f"{host} shows another key than the known one. If that is right: {_KNOWN_HOSTS}"
            ) from None
        except paramiko.AuthenticationException:
            raise DogmaError(
                f"{host} refuses GIT_SSH_KEY. Add its public half there, with the right to write."
            ) from None
        except paramiko.SSHException as error:
            raise DogmaError(f"SSH to {host} failed: {error}. Check the target's `url`.") from None
        return _Connection(client, command)


class _Refuse(paramiko.MissingHostKeyPolicy):
    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        raise DogmaError(f"The host key of {hostname} is not known. {_KNOWN_HOSTS}")


class _Connection:
    def __init__(self, client: paramiko.SSHClient, command: bytes) -> None:
        channel = cast(paramiko.Transport, client.get_transport()).open_session(timeout=_TIMEOUT_SECONDS)
        channel.settimeout(_TIMEOUT_SECONDS)
        channel.exec_command(command)
        self.read, self.write, self.close = channel.makefile("rb").read, channel.sendall, client.close
        self.can_read, self.stderr = channel.recv_ready, channel.makefile_stderr("rb")


def _key() -> paramiko.PKey:
    text = os.environ["GIT_SSH_KEY"].strip() + "\n"
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        with suppress(paramiko.SSHException, ValueError):
            return kind.from_private_key(io.StringIO(text))
    raise BadInputError(
        "GIT_SSH_KEY is not a private key without a passphrase. Give the content of such a file."
    )
