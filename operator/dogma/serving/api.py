"""The HTTP interface."""

import asyncio
import codecs
import io
import math
import secrets
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Literal, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from dogma.client import Live
from dogma.inference import Reference
from dogma.inference.card import card
from dogma.inference.finding import Origin
from dogma.observing.traces import Trace
from dogma.serving import questions
from dogma.serving.batching import Batcher
from dogma.serving.connections import Connections
from dogma.serving.following import Loaded, ModelKeeper
from dogma.serving.limits import Limits, TokenBucket
from dogma.serving.tracing import Tracer
from dogma.serving.turns import Turn, Turns
from dogma_model.huggingface import folders
from dogma_model.sampling import Prompt, Sample, frame
from dogma_protocol import jobs
from dogma_protocol.bases import BOUNDARY
from dogma_protocol.errors import BadInputError, BadOutputError, DogmaError, StoreError
from dogma_protocol.records import Json

Q = TypeVar("Q", bound=questions.Question)
T = TypeVar("T")

_DEFAULT_OUTPUT_BYTES = 400
_HOTTEST_JUDGED = 1  # Above it the caller asked for noise, which is no failure of the model.
_ABOUT_DNA: dict[str, type[questions.AboutDna]] = {
    "/v1/score": questions.Scoring,
    "/v1/variants": questions.Variants,
    "/v1/embed": questions.Embedding,
}
_ROUTES = f"Use POST /v1/generate, {', '.join(_ABOUT_DNA)}; or GET /v1/export, /healthz or /readyz."


@dataclass(frozen=True)
class ServerOptions:
    host: str
    port: int
    poll_seconds: float
    budget_seconds: float
    flush_seconds: float = 30
    limits: Limits = field(default_factory=Limits)
    reference: Reference | None = None
    origin_of: Callable[[Live], Origin] | None = (
        None  # For the model card. Without it, the weights stay here.
    )


class RefusedError(Exception):
    def __init__(self, status: int, message: str, retry_seconds: float | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_seconds = status, retry_seconds


class Api:
    def __init__(
        self,
        keeper: ModelKeeper,
        tracer: Tracer,
        options: ServerOptions,
        workers: Executor,
        tell: Callable[[str], None],
    ) -> None:
        self._keeper, self._tracer, self._workers, self._tell = keeper, tracer, workers, tell
        self._options, self._limits = options, options.limits
        self._bucket, self._turns, self._in_progress = TokenBucket(options.limits.rate), Turns(), 0
        self._batcher, self.connections = Batcher(self._turns, workers), Connections()

    def application(self) -> web.Application:
        @web.middleware
        async def errors(request: web.Request, handler: Handler) -> web.StreamResponse:
            return await self._with_errors_as_json(request, handler)

        application = web.Application(middlewares=[errors])
        application.router.add_post("/v1/generate", self._generate)
        for path, kind in _ABOUT_DNA.items():
            application.router.add_post(path, partial(self._about_dna, kind))
        application.router.add_get("/v1/export", self._export, allow_head=False)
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
        limits = self._limits
        question = await self._question(request, questions.Generation, limits.body_bytes)
        if len(question.prompt.encode()) > limits.prompt_bytes:
            raise RefusedError(413, f"The prompt is over {limits.prompt_bytes:,} bytes. Shorten it.")
        if (question.max_bytes or 0) > limits.output_bytes:
            raise RefusedError(400, f"maxBytes is over {limits.output_bytes:,}. Ask for less.")
        loaded, seed = self._loaded(), secrets.randbits(31) if question.seed is None else question.seed
        max_bytes = question.max_bytes or min(_DEFAULT_OUTPUT_BYTES, limits.output_bytes)
        asked = Sample(Prompt(frame(question.prompt), max_bytes, seed), question.temperature)
        with self._in_progress_for(request):
            sample, seconds = await asyncio.wrap_future(self._batcher.submit(loaded.model.network, asked))
        is_cut = len(sample) == max_bytes
        # A character that the limit cut in two is left out; any other bad byte shows as U+FFFD.
        output = codecs.utf_8_decode(sample, "replace", not is_cut)[0].strip()
        is_judged = question.temperature <= _HOTTEST_JUDGED and (bool(output) or not is_cut)
        self._tracer.add(
            Trace(
                time=f"{datetime.now(UTC):%FT%TZ}",
                checkpoint=loaded.live.checkpoint,
                kind=_kind_of(asked.prompt.text) if is_judged else None,
                prompt=question.prompt,
                output=output,
                seconds=round(seconds, 6),
                budget_seconds=self._options.budget_seconds,
            )
        )
        return _reply({"output": output, "truncated": is_cut, "seed": seed}, loaded)

    async def _about_dna(self, kind: type[questions.AboutDna], request: web.Request) -> web.Response:
        question, loaded = await self._question(request, kind, self._limits.dna_body_bytes), self._loaded()

        def answer(turn: Turn) -> web.Response:
            means = questions.Means(loaded.model, self._limits, self._options.reference, turn.pause)
            return _reply(question.answer(means), loaded)

        try:
            return await self._in_turn(request, answer)
        except BadInputError as error:
            raise RefusedError(
                413 if isinstance(error, questions.TooLargeError) else 400, str(error)
            ) from None

    async def _export(self, request: web.Request) -> web.Response:
        if self._options.origin_of is None:
            raise RefusedError(403, "This server keeps its weights to itself. Start it with --allow-export.")
        self._take_token()
        loaded = self._loaded()
        try:  # Before its turn, since the store may be slow.
            text = await asyncio.to_thread(card, loaded.model.network, self._options.origin_of(loaded.live))
        except StoreError:
            raise RefusedError(503, "The store, which the model card is made from, is away.", 5) from None
        archive = await self._in_turn(
            request, lambda turn: _zipped(folders.files(loaded.model.network, text))
        )
        headers = {"Dogma-Checkpoint": loaded.live.checkpoint}
        return web.Response(body=archive, content_type="application/zip", headers=headers)

    async def _in_turn(self, request: web.Request, work: Callable[[Turn], T]) -> T:
        """If the client leaves, the work ends at its next step."""
        turn = Turn(self._turns)
        with self._in_progress_for(request):
            try:
                return await asyncio.get_running_loop().run_in_executor(self._workers, turn.run, work)
            finally:
                turn.abandon()

    @contextmanager
    def _in_progress_for(self, request: web.Request) -> Iterator[None]:
        if self._in_progress >= self._limits.concurrent:
            raise RefusedError(429, f"This server works on {self._limits.concurrent} requests at once.", 1)
        self._in_progress += 1
        try:
            with self.connections.answering(request):
                yield
        finally:
            self._in_progress -= 1

    async def _question(self, request: web.Request, kind: type[Q], most_bytes: int) -> Q:
        seconds = self._limits.upload_seconds
        # Also what keeps a web page from posting to a server on its visitor's machine.
        if request.content_type != "application/json":
            raise RefusedError(415, "Send JSON, with the header Content-Type: application/json.")
        try:
            async with asyncio.timeout(seconds):
                body = await request.clone(client_max_size=most_bytes).read()
            self._take_token()  # Only now, or requests that are never finished would use up the rate.
            return jobs.parse_report(body, kind, "The request")
        except TimeoutError:
            raise RefusedError(408, f"The request took over {seconds:g} s to arrive.") from None
        except web.HTTPRequestEntityTooLarge:
            raise RefusedError(413, f"The request is over {most_bytes:,} bytes. Send less.") from None
        except (ConnectionError, web.RequestPayloadError):
            raise RefusedError(400, "The request was cut short. Send it again.") from None
        except BadOutputError as error:
            raise RefusedError(400, str(error)) from None

    def _take_token(self) -> None:
        if wait := self._bucket.take():
            raise RefusedError(429, f"This server takes {self._limits.rate:g} requests a second.", wait)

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
            refusal = RefusedError(error.status, _ROUTES)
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


def _zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _kind_of(prompt: bytes) -> Literal["dna", "text"] | None:
    """At the start of a record a model may write either."""
    return "text" if prompt.startswith(b"Q:") else "dna" if prompt and prompt[-1] != BOUNDARY else None
