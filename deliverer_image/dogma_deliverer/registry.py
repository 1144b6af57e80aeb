"""One repository of an OCI registry. oras authenticates; its own push would read each file into memory."""

import json
import os
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urljoin, urlsplit

import requests
from oras.auth import get_auth_backend
from oras.auth.utils import get_basic_auth
from oras.provider import Registry

from dogma_deliverer.causes import root_cause
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.records import Json
from dogma_protocol.targets import Oci

_TIMEOUT = (30, 600)  # To connect, and for an answer: a registry may hash a large file before it gives one.
_LOGIN = "Give credentials that may push in ORAS_USER and ORAS_PASS, or DOCKER_AUTH_CONFIG."


class Repository:
    def __init__(self, settings: Oci) -> None:
        self._name, self._is_plain = settings.repository, settings.plain_http
        host, _, path = settings.repository.partition("/")
        self._url = f"{'http' if settings.plain_http else 'https'}://{host}/v2/{path}/"
        registry = Registry(host, insecure=settings.plain_http)
        self._session, self._login = registry.session, _login(registry, host)
        self._session.request = partial(self._session.request, timeout=_TIMEOUT)
        self._authorization: dict[str, str] = {}

    def put_blob(self, digest: str, content: Path | bytes) -> None:
        if self._ask("HEAD", f"blobs/{digest}", may_be_missing=True).ok:
            return
        session = self._ask("POST", "blobs/uploads/")
        place = urljoin(session.url, session.headers["Location"])
        with BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            headers = {"Content-Type": "application/octet-stream"}
            self._ask("PUT", f"{place}{'&' if '?' in place else '?'}digest={digest}", headers, file)

    def put_manifest(self, reference: str, manifest: bytes) -> bool:
        """Says whether the registry itself lists it among the referrers of its subject."""
        headers = {"Content-Type": json.loads(manifest)["mediaType"]}
        return "OCI-Subject" in self._ask("PUT", f"manifests/{reference}", headers, BytesIO(manifest)).headers

    def manifest(self, reference: str, media_type: str) -> bytes | None:
        answer = self._ask("GET", f"manifests/{reference}", {"Accept": media_type}, may_be_missing=True)
        return answer.content if answer.ok else None

    def tags(self) -> Iterator[str]:
        page: str | None = "tags/list"
        while page and (answer := self._ask("GET", page, may_be_missing=True)).ok:
            yield from answer.json().get("tags") or []
            page = answer.links.get("next", {}).get("url")

    def _ask(
        self,
        method: str,
        path: str,
        headers: Json | None = None,
        body: BinaryIO | None = None,
        *,
        may_be_missing: bool = False,
    ) -> requests.Response:
        url = urljoin(self._url, path)
        # An upload may be sent to another host, or to this one without TLS. The login does not go along.
        there, here = urlsplit(url), urlsplit(self._url)
        is_ours = there.hostname == here.hostname and there.scheme in (here.scheme, "https")
        try:
            for is_last in (False, True):
                # An empty file would be sent in chunks, which some registries refuse.
                data = body if body and body.seek(0, os.SEEK_END) and not body.seek(0) else None
                sent = (headers or {}) | (self._authorization if is_ours else {})
                answer: requests.Response = self._session.request(method, url, headers=sent, data=data)
                if answer.status_code not in (401, 403) or is_last or not is_ours:
                    break
                self._authorization = self._answer_to(answer)
        except requests.RequestException as error:
            remedy = "Check the repository. Without TLS, set `plainHttp`; for a private authority, REQUESTS_CA_BUNDLE."
            raise DogmaError(f"Cannot reach {self._name}: {root_cause(error)}. {remedy}") from error
        if answer.ok or (may_be_missing and answer.status_code == 404):
            return answer
        remedy = (
            _LOGIN if answer.status_code in (401, 403) else "Check that the repository exists and has room."
        )
        raise DogmaError(
            f"{self._name} answered {method} with {answer.status_code} {answer.text[:300]}. {remedy}"
        )

    def _answer_to(self, challenge: requests.Response) -> dict[str, str]:
        """A new token every time, since the last may have expired or have too small a scope."""
        if not challenge.headers.get("WWW-Authenticate", "").lower().startswith("bearer"):
            return {"Authorization": f"Basic {self._login}"} if self._login else {}
        tokens = get_auth_backend("token", self._session, self._is_plain)
        if self._login:
            tokens._basic_auth = self._login
        return dict(tokens.authenticate_request(challenge, {})[0])


def _login(registry: Any, host: str) -> str | None:
    """user:password in base 64: from the variables, or else from what `docker login` keeps."""
    if user := os.environ.get("ORAS_USER"):
        return str(get_basic_auth(user, os.environ.get("ORAS_PASS", "")))
    if not (config := os.environ.get("DOCKER_AUTH_CONFIG")):
        registry.auth.load_configs(registry.get_container(f"{host}/any"))
        return getattr(registry.auth, "_basic_auth", None)
    try:
        by_host = {
            urlsplit(f"//{key.split('//')[-1]}").netloc: each
            for key, each in json.loads(config)["auths"].items()
        }
        return str(
            by_host[host].get("auth") or get_basic_auth(by_host[host]["username"], by_host[host]["password"])
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BadInputError(
            f"DOCKER_AUTH_CONFIG has no login for {host}. Give it the .dockerconfigjson of a Secret for that host."
        ) from None
