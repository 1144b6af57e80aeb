"""The hosts that the operator may call on a pointer's behalf."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from dogma_protocol.errors import DogmaError

_PORTS = {"http": 80, "https": 443}


class CallError(DogmaError):
    """Its message never holds an address or a header, which may be secrets."""


class AllowedHosts(HTTPAdapter):
    """Checks each request as it is sent, and so each redirect too."""

    def __init__(self, hosts: Sequence[str]) -> None:
        super().__init__()
        self._allowed = [urlsplit(f"//{host}") for host in hosts]

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        url = urlsplit(request.url or "")
        host, port = url.hostname or "", url.port or _PORTS.get(url.scheme)
        if not any(
            fnmatchcase(host, each.hostname or "") and each.port in (None, port) for each in self._allowed
        ):
            raise CallError("Its host is not allowed. Have it added to the chart's outbound.allowedHosts.")
        try:
            return super().send(request, *args, **options)
        except requests.exceptions.SSLError:
            raise CallError("Its certificate is not trusted. Give the operator its CA.") from None
        except requests.RequestException as error:
            raise CallError(f"It could not be reached ({type(error).__name__}).") from None


def session(hosts: Sequence[str]) -> requests.Session:
    opened = requests.Session()
    for scheme in _PORTS:
        opened.mount(f"{scheme}://", AllowedHosts(hosts))
    return opened
