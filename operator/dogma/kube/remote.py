"""`kubectl dogma`: a pointer as the API server shows it, under the user's own RBAC."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from dogma.api.candidate import CandidateSpec, CandidateStatus
from dogma.api.pointer import Move, PointerStatus, Request
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import CANDIDATES, POINTERS, ApiError, Client, Endpoint, default_namespace
from dogma.tools.reader import CandidateView
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.records import Json

_ANSWER_SECONDS, _POLL_SECONDS = 30, 0.1
_REVIEWS = Endpoint("authentication.k8s.io/v1", "selfsubjectreviews")


class ClusterReader:
    def __init__(self, context: str | None, namespace: str | None) -> None:
        self._client = Client(context)
        self.namespace = namespace or default_namespace(context)

    def status(self, pointer: str) -> PointerStatus:
        return PointerStatus.model_validate(self._status(pointer))

    def store_of(self, pointer: str) -> str:
        """Nothing else is parsed, since a consumer may be older than the operator."""
        return str(self._status(pointer)["store"])

    def _status(self, pointer: str) -> Json:
        body = self._get(POINTERS, pointer)
        if "status" not in body:
            raise DogmaError(
                f"{pointer} has no status yet. Is the operator running, and watching {self.namespace}?"
            )
        return dict(body["status"])

    def stores(self) -> set[str]:
        """Those that the namespace's pointers name."""
        statuses = (body.get("status", {}) for body in self._client.items(POINTERS, self.namespace))
        return {status["store"] for status in statuses if status.get("store")}

    def candidates(self, pointer: str) -> Sequence[CandidateView]:
        self._get(POINTERS, pointer)
        found = [
            body
            for body in self._client.items(CANDIDATES, self.namespace)
            if body["spec"]["livePointer"] == pointer
        ]
        found.sort(key=lambda body: (body["metadata"]["creationTimestamp"], body["spec"].get("round", 0)))
        return [_view(body) for body in found]

    def candidate(self, name: str, pointer: str | None) -> CandidateView:
        return _view(self._get(CANDIDATES, name))

    def history(self, pointer: str) -> Sequence[Move]:
        return self.status(pointer).history

    def request(self, pointer: str, request: Request) -> PointerStatus:
        """Writes the request into the spec, and waits for the operator's answer."""
        self._get(POINTERS, pointer)
        request = request.replace(id=secrets.token_hex(8), by=self._user())
        self._client.patch(POINTERS, self.namespace, pointer, {"spec": {"request": request.model_dump()}})
        deadline = time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline:
            body = self._get(POINTERS, pointer)
            status = PointerStatus.model_validate(body.get("status", {}))
            if status.answer and status.answer.request == request:
                self._withdraw(body, request)
                if status.answer.is_refusal:
                    raise DogmaError(status.answer.message)
                return status
            if body["spec"].get("request") != request.to_json():
                raise DogmaError(
                    f"Someone replaced the request in {pointer}'s spec. Look at its status again."
                )
            time.sleep(_POLL_SECONDS)
        waits = objects.condition_of(body, "RequestRefused") or {"message": "The operator has not answered."}
        raise DogmaError(
            f"{waits['message']} The request stays in {pointer}'s spec, and acts as soon as it can."
        )

    def _user(self) -> str | None:
        """As the API server knows it. A server that will not say must not keep anyone from a rollback."""
        review = {
            "apiVersion": _REVIEWS.api_version,
            "kind": "SelfSubjectReview",
            "metadata": {"namespace": None},
        }
        with suppress(ApiError):
            answer = self._client.create(_REVIEWS, review)
            return str(answer["status"]["userInfo"]["username"]) if answer else None
        return None

    def _withdraw(self, pointer: Json, request: Request) -> None:
        """It has had its answer. Left in the spec, it would mix with the next patch, or keep the pointer unhealthy."""
        if pointer["spec"].get("request") == request.to_json():
            self._client.patch(
                POINTERS, self.namespace, objects.name_of(pointer), {"spec": {"request": None}}
            )

    def _get(self, resource: Endpoint, name: str) -> Json:
        is_name = name.replace("-", "").replace(".", "").isalnum() and name.isascii()
        if is_name and (body := self._client.get(resource, self.namespace, name)):
            return body
        raise BadInputError(
            f"{name} is not among the {resource.plural} of namespace {self.namespace}. "
            f"`kubectl get {resource.plural}` lists them; check -n and --context."
        )


def _view(body: Json) -> CandidateView:
    spec, status = (
        CandidateSpec.model_validate(body["spec"]),
        CandidateStatus.model_validate(body.get("status", {})),
    )
    return CandidateView(objects.name_of(body), spec, status)
