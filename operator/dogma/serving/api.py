"""The HTTP interface."""

import asyncio
import codecs
import math
import secrets
import time
from collections.abc import Callable
from concurrent.futures import Executor
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ConfigDict, Field

from dogma.observing.traces import Trace
from dogma.serving.following import Loaded, ModelKeeper
from dogma.serving.limits import Limits, TokenBucket
from dogma.serving.model import frame
from dogma.serving.tracing import Tracer
from dogma_protocol import jobs
from dogma_protocol.errors import BadOutputError, DogmaError
from dogma_protocol.messages import Report
from dogma_protocol.records import Json

_DEFAULT_OUTPUT_BYTES = 400
_HOTTEST_JUDGED = 1  # Above it the caller asked for noise, which is no failure of the model.


class Question(Report):
    model_config = ConfigDict(extra="forbid")

    prompt: str
    max_bytes: int | None = Field(None, ge=1)
    temperature: float = Field(0.7, ge=0, le=100)
    seed: int | None = Field(None, ge=0, le=2**53)


class RefusedError(Exception):
    def __init__(self, status: int, message: str, retry_seconds: float | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_seconds = status, retry_seconds


class Api:
    def __init__(
        self,
        keeper: ModelKeeper,
        tracer: Tracer,
        limits: Limits,
        workers: Executor,
        budget_seconds: float,
        tell: Callable[[str], None],
    ) -> None:
        self._keeper, self._tracer, self._limits, self._workers = keeper, tracer, limits, workers
        self._budget_seconds, self._tell = budget_seconds, tell
        self._bucket, self._in_progress = TokenBucket(limits.rate), 0

    def application(self) -> web.Application:
        @web.middleware
        async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._with_errors_as_json(request, handler)

        application = web.Application(client_max_size=self._limits.body_bytes, middlewares=[errors])
        application.router.add_post("/v1/generate", self._generate)
        application.router.add_get("/healthz", self._health)
        application.router.add_get("/readyz", self._readiness)
        return application

    async def _health(self, request: web.Request) -> web.Response:
        # The problem's own words are for the log: they name the store.
        loaded, is_behind = self._keeper.current, self._keeper.problem is not None
        status = "waiting" if loaded is None else "stale" if is_behind else "ok"
        return _reply({"status": status, "inProgress": self._in_progress}, loaded)

    async def _readiness(self, request: web.Request) -> web.Response:
        self._loaded()
        return await self._health(request)

    async def _generate(self, request: web.Request) -> web.Response:
        if wait := self._bucket.take():
            raise RefusedError(429, f"This server takes {self._limits.rate:g} requests a second.", wait)
        question = await self._question(request)
        if self._in_progress >= self._limits.concurrent:
            raise RefusedError(429, f"This server works on {self._limits.concurrent} requests at once.", 1)
        loaded, prompt = self._loaded(), frame(question.prompt)
        seed = secrets.randbits(31) if question.seed is None else question.seed
        max_bytes = question.max_bytes or min(_DEFAULT_OUTPUT_BYTES, self._limits.output_bytes)
        work = partial(
            loaded.model.generate, prompt, max_bytes=max_bytes, temperature=question.temperature, seed=seed
        )
        self._in_progress += 1
        try:
            sample, seconds = await asyncio.get_running_loop().run_in_executor(self._workers, _timed, work)
        finally:
            self._in_progress -= 1
        is_cut = len(sample) == max_bytes
        # A character that the limit cut in two is left out; any other bad byte shows as U+FFFD.
        output = codecs.utf_8_decode(sample, "replace", not is_cut)[0].strip()
        is_judged = question.temperature <= _HOTTEST_JUDGED and (bool(output) or not is_cut)
        self._tracer.add(
            Trace(
                time=f"{datetime.now(UTC):%FT%TZ}",
                checkpoint=loaded.live.checkpoint,
                kind=_kind_of(prompt) if is_judged else None,
                prompt=question.prompt,
                output=output,
                seconds=round(seconds, 6),
                budget_seconds=self._budget_seconds,
            )
        )
        return _reply({"output": output, "truncated": is_cut, "seed": seed}, loaded)

    async def _question(self, request: web.Request) -> Question:
        limits = self._limits
        # Also what keeps a web page from posting to a server on its visitor's machine.
        if request.content_type != "application/json":
            raise RefusedError(415, "Send JSON, with the header Content-Type: application/json.")
        try:
            async with asyncio.timeout(limits.upload_seconds):
                question = jobs.parse_report(await request.read(), Question, "The request")
        except TimeoutError:
            raise RefusedError(408, f"The request took over {limits.upload_seconds:g} s to arrive.") from None
        except web.HTTPRequestEntityTooLarge:
            raise RefusedError(413, f"The request is over {limits.body_bytes:,} bytes. Send less.") from None
        except (ConnectionError, web.RequestPayloadError):
            raise RefusedError(400, "The request was cut short. Send it again.") from None
        except BadOutputError as error:
            raise RefusedError(400, str(error)) from None
        if len(question.prompt.encode()) > limits.prompt_bytes:
            raise RefusedError(413, f"The prompt is over {limits.prompt_bytes:,} bytes. Shorten it.")
        if (question.max_bytes or 0) > limits.output_bytes:
            raise RefusedError(400, f"maxBytes is over {limits.output_bytes:,}. Ask for less.")
        return question

    def _loaded(self) -> Loaded:
        if loaded := self._keeper.current:
            return loaded
        raise RefusedError(503, "No model is loaded yet. The server's log says why.", 5)

    async def _with_errors_as_json(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except RefusedError as error:
            refusal = error
        except web.HTTPException as error:
            refusal = RefusedError(error.status, "Use POST /v1/generate, GET /healthz or GET /readyz.")
        except Exception as error:
            # Only our own messages are known to hold none of the prompt.
            cause = str(error) if isinstance(error, DogmaError) else f"{type(error).__name__}."
            self._tell(f"A request failed: {cause}")
            refusal = RefusedError(500, f"The model could not answer: {cause}")
        reply = _reply({"error": str(refusal)}, self._keeper.current, refusal.status)
        if refusal.retry_seconds:
            reply.headers["Retry-After"] = str(math.ceil(refusal.retry_seconds))
        return reply


def _reply(body: Json, loaded: Loaded | None, status: int = 200) -> web.Response:
    if loaded is None:
        return web.json_response(body, status=status)
    live = loaded.live
    named = {"candidate": live.candidate, "checkpoint": live.checkpoint, "revision": live.revision}
    return web.json_response(body | named, status=status, headers={"Dogma-Checkpoint": live.checkpoint})


def _timed(work: Callable[[], bytes]) -> tuple[bytes, float]:
    """Without the wait for a worker, which is the load's doing and not the model's."""
    started = time.monotonic()
    return work(), time.monotonic() - started


def _kind_of(prompt: bytes) -> Literal["dna", "text"] | None:
    """After an empty prompt a model may write either."""
    return "text" if prompt.startswith(b"Q:") else "dna" if prompt else None
