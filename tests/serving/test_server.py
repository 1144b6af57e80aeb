"""The real server on a loopback port, with real models."""

import asyncio
import json
import signal
import socket
import threading
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import pytest
import requests

from dogma.observing import observe
from dogma.serving import following
from dogma.serving.api import ServerOptions
from dogma.serving.following import ModelKeeper
from dogma.serving.limits import Limits, TokenBucket
from dogma.serving.server import listening
from dogma.serving.tracing import Tracer
from dogma_model import checkpoint
from dogma_model.sampling import Batch
from dogma_protocol.errors import BadInputError, StoreError

DNA = "ACGTACGTAC"


@dataclass
class Server:
    session: aiohttp.ClientSession
    url: str
    log: list[str]

    async def ask(self, prompt=DNA, **more):
        return await self.post(json={"prompt": prompt, "maxBytes": 8} | more)

    async def post(self, **request):
        async with self.session.post("/v1/generate", **request) as reply:
            return await reply.json() | {"code": reply.status, "headers": reply.headers}

    async def get(self, path="/healthz"):
        async with self.session.get(path) as reply:
            return await reply.json() | {"code": reply.status}

    async def until(self, **wanted):
        async with asyncio.timeout(60):
            while not (await self.get()).items() >= wanted.items():
                await asyncio.sleep(0.02)


@asynccontextmanager
async def serving(shop, *, ready=True, options=(), **limits):
    log = []
    options = ServerOptions("127.0.0.1", 0, 0.02, 60, 0.05, Limits(**{"rate": 1e6} | limits), **dict(options))
    async with (
        listening(
            ModelKeeper(shop.client, log.append), Tracer(log.append, shop.client), options, log.append
        ) as url,
        aiohttp.ClientSession(url) as session,
    ):
        server = Server(session, url, log)
        if ready:
            await server.until(status="ok")
        yield server


@pytest.fixture
def gate(monkeypatch):
    """Holds each request for 7 bytes inside the model until it is set."""
    opened, step = threading.Event(), Batch.step

    def held(batch):
        if any(sample.prompt.max_bytes == 7 and not sample.is_done for sample in batch.samples):
            return step(batch) if opened.wait(0.005) else True
        return step(batch)

    monkeypatch.setattr(Batch, "step", held)
    yield opened
    opened.set()


def test_promotions_and_a_rollback_under_load_drop_no_request_and_mislabel_none(shop):
    first, replies = shop.promote(), []

    async def scenario():
        async with serving(shop) as server:
            done = asyncio.Event()

            async def client():
                while not done.is_set():
                    replies.append(await server.ask(seed=len(replies) % 3))

            async def answered_by(revision):
                async with asyncio.timeout(60):
                    while sum(reply["revision"] == revision for reply in replies) < 16:
                        await asyncio.sleep(0.02)

            clients = [asyncio.create_task(client()) for _ in range(8)]
            await answered_by(first.revision)
            for move in (shop.promote, shop.promote, lambda: shop.request("rollback")):
                await asyncio.to_thread(move)
                await answered_by(shop.state.revision)
            done.set()
            await asyncio.gather(*clients)

    asyncio.run(scenario())
    assert {reply["code"] for reply in replies} == {200}
    assert {r["revision"]: r["candidate"] for r in replies} == {
        1: "evolve-1",
        2: "evolve-2",
        3: "evolve-3",
        4: "evolve-2",
    }
    assert all(reply["headers"]["Dogma-Checkpoint"] == reply["checkpoint"] for reply in replies)
    answers = {(reply["checkpoint"], reply["seed"], reply["output"]) for reply in replies}
    for digest, seed, output in answers:
        assert shop.answer_of(digest, DNA, seed, 8).decode(errors="replace").strip().startswith(output)
    assert len({output for _, seed, output in answers if seed == 0}) == 3, "the models must be told apart"


def test_a_request_in_progress_ends_on_the_model_that_began_it(shop, gate):
    shop.promote()

    async def scenario():
        async with serving(shop) as server:
            slow = asyncio.create_task(server.ask(maxBytes=7))
            await server.until(inProgress=1)
            shop.promote()
            await server.until(candidate="evolve-2")
            assert (await server.ask())["candidate"] == "evolve-2"
            gate.set()
            assert (await slow).items() >= {"code": 200, "candidate": "evolve-1"}.items()

    asyncio.run(scenario())


def not_built_in(model, folder):
    (folder / checkpoint.CONFIG).unlink()


def cut_short(model, folder):
    (folder / checkpoint.WEIGHTS).write_bytes((folder / checkpoint.WEIGHTS).read_bytes()[:100])


def not_finite(model, folder):
    for parameter in model.parameters():
        parameter.fill_(float("nan"))
    checkpoint.save(model, folder)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(not_built_in, "not a built-in model"), (cut_short, "cannot be read"), (not_finite, "not finite")],
)
def test_the_old_model_serves_on_when_the_new_one_fails_to_load(shop, spoil, cause):
    shop.promote()

    async def scenario():
        async with serving(shop) as server:
            shop.promote(spoil)
            await server.until(status="stale")
            assert (await server.ask()).items() >= {
                "code": 200,
                "candidate": "evolve-1",
                "revision": 1,
            }.items()
            assert (await server.get("/readyz"))["code"] == 200
            shop.promote()
            await server.until(status="ok", candidate="evolve-3")
            [complaint] = [line for line in server.log if "evolve-2" in line]
            assert cause in complaint and complaint.endswith("Still serving evolve-1.")

    asyncio.run(scenario())


def test_a_withdrawn_model_does_not_serve_on_when_the_restored_one_fails_to_load(shop):
    shop.promote(cut_short)
    shop.promote()

    async def scenario():
        async with serving(shop) as server:
            shop.request("rollback")
            await server.until(status="waiting")
            assert [(await server.get("/readyz"))["code"], (await server.ask())["code"]] == [503, 503]

    asyncio.run(scenario())


def test_weights_that_load_but_are_not_those_judged_are_refused_until_they_are_restored(shop):
    shop.promote()
    now = [0]
    keeper = ModelKeeper(shop.client, print, lambda: now[0])
    keeper.poll()
    second = shop.promote()
    [weights] = shop.store.root.rglob(f"{second.checkpoint[7:]}/{checkpoint.WEIGHTS}")
    sound = weights.read_bytes()
    weights.chmod(0o644)
    weights.write_bytes(sound[:-4] + bytes([sound[-4] ^ 1]) + sound[-3:])
    keeper.poll()
    assert "does not match its digest" in keeper.problem
    weights.write_bytes(sound)
    keeper.poll()
    assert keeper.current.live.candidate == "evolve-1", "it is not downloaded again at every poll"
    now[0] += following.RETRY_SECONDS
    keeper.poll()
    assert (keeper.current.live, keeper.problem) == (second, None)


def test_an_outage_of_the_store_costs_no_request_and_no_count(shop, monkeypatch):
    live = shop.promote()

    def away(*_):
        raise StoreError("The store is away.")

    async def scenario():
        async with serving(shop) as server:
            with monkeypatch.context() as outage:
                for method in ("list", "exists", "read", "create"):
                    outage.setattr(shop.store, method, away)
                await server.until(status="stale")
                assert [(await server.ask(seed=seed))["code"] for seed in range(3)] == [200] * 3
                async with asyncio.timeout(60):
                    while not any("Cannot store" in line for line in server.log):
                        await asyncio.sleep(0.02)
            await server.until(status="ok")
            await server.ask(temperature=50)  # Noise on request is no failure.

    asyncio.run(scenario())
    tally = observe.read(shop.store, shop.view.pointer, live.checkpoint)
    assert (tally.traces, tally.failures) == (4, {"sequence-validity": 3})


def test_it_is_alive_but_not_ready_until_a_model_is_live(shop):
    async def scenario():
        async with serving(shop, ready=False) as server:
            assert (await server.get()).items() >= {"code": 200, "status": "waiting"}.items()
            assert (await server.get("/readyz"))["code"] == (await server.ask())["code"] == 503
            shop.promote()
            await server.until(status="ok")
            assert (await server.get("/readyz"))["code"] == (await server.ask())["code"] == 200

    asyncio.run(scenario())


def test_bad_and_oversized_requests_are_refused_by_cause_and_name_the_checkpoint(shop):
    live = shop.promote()

    async def endless():
        for _ in range(100):
            yield b" " * 100

    async def stalled():
        yield b"{"
        await asyncio.sleep(60)

    refusals = [
        (b"{", 400, "not usable JSON"),
        (b"[]", 400, "the document"),
        (b"\xff\xfe\xfa", 400, "not usable JSON"),
        (b"[" * 1100, 400, "not usable JSON"),
        (b"{}", 400, "prompt is required"),
        (rb'{"prompt": "\ud800"}', 400, "not usable JSON"),
        (b'{"prompt": "A", "temperature": NaN}', 400, "temperature"),
        (b'{"prompt": "A", "max_bytes": 5}', 400, "Did you mean maxBytes?"),
        (b'{"prompt": "A", "maxBytes": 17}', 400, "maxBytes is over 16"),
        (json.dumps({"prompt": "é" * 17}).encode(), 413, "The prompt is over 32 bytes"),
        (b" " * 2000, 413, "The request is over"),
        (endless(), 413, "The request is over"),
        (stalled(), 408, "to arrive"),
    ]

    async def scenario():
        async with serving(shop, prompt_bytes=32, output_bytes=16, upload_seconds=1) as server:
            for body, code, cause in refusals:
                reply = await server.post(data=body, headers={"Content-Type": "application/json"})
                assert (reply["code"], reply["checkpoint"]) == (code, live.checkpoint)
                assert cause in reply["error"]
            assert (await server.post(data='{"prompt": "A"}'))["code"] == 415
            assert (await server.get("/other"))["code"] == 404
            assert (await server.ask("\0" * 32, maxBytes=16))["code"] == 200
            assert len((await server.post(json={"prompt": DNA}))["output"]) <= 16

    asyncio.run(scenario())


def test_requests_beyond_the_concurrency_limit_are_told_to_come_back(shop, gate):
    shop.promote()

    async def scenario():
        async with serving(shop, concurrent=3) as server:
            slow = [asyncio.create_task(server.ask(maxBytes=7)) for _ in range(3)]
            await server.until(inProgress=3)
            refused = await server.ask()
            assert (refused["code"], refused["headers"]["Retry-After"]) == (429, "1")
            gate.set()
            assert [reply["code"] for reply in [*await asyncio.gather(*slow), await server.ask()]] == [
                200
            ] * 4

    asyncio.run(scenario())


def test_requests_beyond_the_rate_are_refused_but_health_checks_are_not(shop):
    shop.promote()

    async def scenario():
        async with serving(shop, rate=0.001) as server:
            replies = [await server.ask() for _ in range(3)]
            assert [reply["code"] for reply in replies] == [200, 429, 429]
            assert 1 < int(replies[-1]["headers"]["Retry-After"]) <= 1000
            assert (await server.get())["code"] == 200

    asyncio.run(scenario())


def test_idle_time_earns_at_most_one_seconds_requests():
    now = [0]
    bucket = TokenBucket(4, lambda: now[0])
    now[0] = 100
    assert [bucket.take() for _ in range(5)] == [0, 0, 0, 0, 0.25]
    now[0] += 0.5
    assert [bucket.take() for _ in range(3)] == [0, 0, 0.25]


def test_stopping_waits_for_requests_in_progress(shop, gate):
    shop.promote()

    async def scenario():
        async with aiohttp.ClientSession() as outlasting:
            async with serving(shop) as server:
                asked = {"prompt": DNA, "maxBytes": 7}
                slow = asyncio.create_task(outlasting.post(f"{server.url}/v1/generate", json=asked))
                await server.until(inProgress=1)
                asyncio.get_running_loop().call_later(0.2, gate.set)
            assert (await (await slow).json())["candidate"] == "evolve-1"

    asyncio.run(scenario())


def test_the_command_binds_to_loopback_keeps_no_text_and_counts_each_trace_once(shop, user):
    live = shop.promote()
    process = user.start("serve", "dna", "--port=0", "--traces=traces.jsonl", "--budget-seconds=600")
    try:
        url = next(line for line in process.stderr if line.startswith("Listening")).split()[-1]
        assert url.startswith("http://127.0.0.1:")
        with requests.Session() as session:
            session.trust_env = False
            for seed in range(5):
                asked = {"prompt": "What ails my quokka?", "maxBytes": 40, "seed": seed}
                assert session.post(f"{url}/v1/generate", json=asked).json()["checkpoint"] == live.checkpoint
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as garbled:
            garbled.sendall(b"quokka quokka\r\n\r\n")
            assert b"400" in garbled.recv(100)
    finally:
        process.send_signal(signal.SIGTERM)
        out, log = process.communicate(timeout=60)
    assert (process.returncode, out, log) == (0, "", "")

    file = user.folder / "traces.jsonl"
    traces = [json.loads(line) for line in file.read_text().splitlines()]
    assert Counter(name for trace in traces for name in trace["failures"]) == {"language-readability": 5}
    assert not any({"prompt", "output"} & trace.keys() for trace in traces)
    assert file.stat().st_mode & 0o077 == 0
    assert not any(b"quokka" in content for content in user.stored().values())
    assert user.json("observe", "dna", "traces.jsonl").items() >= {"traces": 0, "alreadyCounted": 5}.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dan"], "Did you mean dna?"),
        (["dna", "--trace-text"], "Add --traces"),
        (["dna", "--host="], "--host is empty"),
    ],
)
def test_the_command_refuses_bad_input(shop, user, arguments, message):
    shop.promote()
    assert message in user.dogma("serve", *arguments, "--port=0", exits=2).stderr


def test_a_port_that_is_taken_is_named(shop):
    async def scenario():
        async with serving(shop, ready=False) as server:
            options = ServerOptions("127.0.0.1", int(server.url.rpartition(":")[2]), 1, 1)
            with pytest.raises(BadInputError, match="Address already in use"):
                async with listening(ModelKeeper(shop.client, print), Tracer(print, None), options, print):
                    pass

    asyncio.run(scenario())
