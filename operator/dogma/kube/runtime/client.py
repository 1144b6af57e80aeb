"""The API server, in plain JSON, with a timeout on every call."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import urllib3
from kubernetes import client, config

from dogma.api.common import API_VERSION
from dogma.api.resources import CANDIDATE, CORPUS, CYCLE, POINTER
from dogma.kube.runtime import metrics
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.records import Json

_TIMEOUT_SECONDS = (5, 20)
_PAGE = 500
_CONNECTIONS = 32


@dataclass(frozen=True)
class Endpoint:
    api_version: str
    plural: str

    def path(self, namespace: str | None, *rest: str) -> str:
        root = "/apis" if "/" in self.api_version else "/api"
        scope = ["namespaces", namespace] if namespace else []
        return "/".join([root, self.api_version, *scope, self.plural, *rest])


POINTERS, CYCLES, CANDIDATES = (Endpoint(API_VERSION, kind.plural) for kind in (POINTER, CYCLE, CANDIDATE))
CORPORA = Endpoint(API_VERSION, CORPUS.plural)
JOBS = Endpoint("batch/v1", "jobs")
PODS, SERVICES, CONFIG_MAPS, EVENTS = (
    Endpoint("v1", name) for name in ("pods", "services", "configmaps", "events")
)


class ApiError(DogmaError):
    """`status` is the HTTP status, or 0 if the server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, context: str | None = None, *, in_cluster: bool = False) -> None:
        settings = client.Configuration()
        try:
            if in_cluster:
                config.load_incluster_config(settings)
            else:
                config.load_kube_config(context=context, client_configuration=settings, persist_config=False)
        except config.ConfigException as error:
            raise BadInputError(f"Cannot find a cluster: {error} Check KUBECONFIG and --context.") from error
        settings.connection_pool_maxsize = _CONNECTIONS
        # Only a connection that the server closed while idle is tried again here; the work queue does the rest.
        settings.retries = urllib3.Retry(total=1, respect_retry_after_header=False)
        self._api = client.ApiClient(settings)

    def get(self, resource: Endpoint, namespace: str, name: str) -> Json | None:
        return self._json("GET", resource.path(namespace, name), tolerated=(404,))

    def pages(self, resource: Endpoint, namespace: str | None, **query: str) -> Iterator[Json]:
        token = ""
        while page := self._json(
            "GET", resource.path(namespace), query={**query, "limit": _PAGE, "continue": token}
        ):
            yield page
            if not (token := page["metadata"].get("continue")):
                return

    def items(self, resource: Endpoint, namespace: str, **query: str) -> list[Json]:
        return [item for page in self.pages(resource, namespace, **query) for item in page["items"]]

    def create(self, resource: Endpoint, body: Json) -> Json | None:
        """None if it already exists."""
        return self._json("POST", resource.path(body["metadata"]["namespace"]), body, tolerated=(409,))

    def replace(self, resource: Endpoint, body: Json, *subresource: str) -> Json | None:
        """A compare-and-swap on the body's resourceVersion. None if the object has changed or gone."""
        path = resource.path(body["metadata"]["namespace"], body["metadata"]["name"], *subresource)
        return self._json("PUT", path, body, tolerated=(404, 409))

    def patch(self, resource: Endpoint, namespace: str, name: str, changes: Json) -> Json | None:
        return self._json("PATCH", resource.path(namespace, name), changes, query={"fieldManager": "dogma"})

    def delete(self, resource: Endpoint, namespace: str, name: str, uid: str | None = None) -> None:
        """With `uid`, a newer object of the same name is left alone."""
        options = {"propagationPolicy": "Background", "preconditions": {"uid": uid} if uid else {}}
        self._json("DELETE", resource.path(namespace, name), options, tolerated=(404, 409))

    def log(self, namespace: str, pod: str, container: str, lines: int, most_bytes: int) -> str:
        query = {"container": container, "tailLines": lines, "limitBytes": most_bytes}
        return (self._send("GET", PODS.path(namespace, pod, "log"), None, query, ()) or b"").decode(
            errors="replace"
        )

    def _json(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Json | None = None,
        tolerated: tuple[int, ...] = (),
    ) -> Json | None:
        data = self._send(method, path, body, query or {}, tolerated)
        return None if data is None else json.loads(data)

    def _send(
        self, method: str, path: str, body: Json | None, query: Json, tolerated: tuple[int, ...]
    ) -> bytes | None:
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            _, url, headers, _, _ = self._api.param_serialize(
                method,
                path,
                query_params=list(query.items()),
                header_params={"Accept": "application/json, */*", "Content-Type": content},
                auth_settings=["BearerToken"],
            )
            response = self._api.call_api(method, url, headers, body, _request_timeout=_TIMEOUT_SECONDS)
            data: bytes = response.read()
        except (urllib3.exceptions.HTTPError, client.ApiException) as error:
            metrics.count_answer(0)
            raise ApiError(0, f"The API server did not answer {method} {path}: {error}") from error
        metrics.count_answer(response.status)
        if response.status in tolerated:
            return None
        if response.status >= 300:
            is_status = data.startswith(b'{"kind":"Status"')
            message = (
                json.loads(data).get("message") if is_status else data[:200].decode(errors="replace").strip()
            )
            raise ApiError(response.status, f"The API server answered {response.status}: {message}")
        return data


def default_namespace(context: str | None) -> str:
    contexts, current = config.list_kube_config_contexts()
    chosen = next((each for each in contexts if each["name"] == context), current)
    return str(chosen["context"].get("namespace") or "default")
