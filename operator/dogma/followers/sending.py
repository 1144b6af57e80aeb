"""Sends one notice, in a process of its own.

A library may log the address that it calls, or never return. Here it reaches no log, holds none of the
operator's credentials, and is ended after a while.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from urllib.parse import parse_qs, urlsplit

import requests

from dogma.followers import outbound
from dogma.followers.outbound import CallError
from dogma_protocol.records import Json

# Those of Apprise's services that speak HTTP alone, so that every call passes the check of its host.
_CHAT_SERVICES = (
    "Slack",
    "Workflows",
    "Discord",
    "GoogleChat",
    "Mattermost",
    "RocketChat",
    "Telegram",
    "Zulip",
    "WebexTeams",
)
_TIMEOUT_SECONDS = 10
_SHARED_VARIABLES = ("PATH", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "REQUESTS_CA_BUNDLE")
_REFUSED = 3


def send(address: str, content: Json | str, hosts: Sequence[str]) -> None:
    """`content` is a CloudEvent, or the text of a chat message."""
    env = {name: value for name, value in os.environ.items() if name.upper() in _SHARED_VARIABLES}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps([address, content, hosts]),
            env=env,
            text=True,
            capture_output=True,
            timeout=3 * _TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise CallError("It did not answer in time.") from None
    if done.returncode:
        unusable = "Its address is not usable. Correct it in its Secret."
        raise CallError(done.stdout.strip() if done.returncode == _REFUSED else unusable)


def _post(address: str, event: Json, hosts: Sequence[str]) -> None:
    headers = {"Content-Type": "application/cloudevents+json; charset=utf-8"}
    # A redirect would turn the POST into a GET, which succeeds and tells nobody.
    answer = outbound.session(hosts).post(
        address,
        json.dumps(event),
        headers=headers,
        timeout=_TIMEOUT_SECONDS,
        allow_redirects=False,
        stream=True,
    )
    if not 200 <= answer.status_code < 300:
        raise CallError(f"It answered {answer.status_code}.")


def _chat(address: str, text: str, hosts: Sequence[str]) -> None:
    import apprise

    if "template" in (name.strip().lower() for name in parse_qs(urlsplit(address.replace(";", "&")).query)):
        raise CallError(
            "Its address names a template, which would be read from the operator's disk. Remove it."
        )
    # Apprise takes no session, and this process does nothing else.
    requests.Session.get_adapter = lambda self, url: outbound.AllowedHosts(hosts)  # type: ignore[method-assign]
    service = apprise.Apprise.instantiate(address)
    if service is None or type(service).__name__.removeprefix("Notify") not in _CHAT_SERVICES:
        raise CallError(f"Its address is of none of {', '.join(_CHAT_SERVICES)}. Correct it in its Secret.")
    if not service.notify(body=text, body_format=apprise.NotifyFormat.TEXT):
        raise CallError("The service refused the message. Check the address in its Secret.")


if __name__ == "__main__":
    address, content, hosts = json.load(sys.stdin)
    try:
        (_chat if isinstance(content, str) else _post)(address, content, hosts)
    except CallError as error:
        print(error)
        sys.exit(_REFUSED)
