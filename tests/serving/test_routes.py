"""The routes about sequences, and what keeps one client from costing the others."""

import asyncio
import io
import json
import resource
import socket
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import requests

from dogma.inference import Model, Reference, Variant, load
from dogma.inference.finding import Origin
from dogma.serving.turns import Turn, Turns
from dogma.tools.reader import StoreReader
from tests.inference.support import GENOME
from tests.serving.test_server import serving

ALLELE = {"chrom": "1", "pos": 50, "ref": GENOME[49], "alt": "ACGT,*"}


async def post(server, route, **body):
    async with server.session.post(f"/v1/{route}", json=body) as reply:
        return await reply.json() | {"code": reply.status}


def test_the_routes_answer_as_the_library_does(shop):
    live = shop.promote()
    model, genome = load("dna", shop.store), {"chr1": GENOME}
    [score], [embedding] = model.score(GENOME, both_strands=True), model.embed(GENOME)
    [effect] = model.variants([Variant("1", 50, GENOME[49], "ACGT")], genome)
    origin_of = partial(Origin.of, StoreReader(shop.store, "default"), "dna")

    async def scenario():
        async with serving(shop, options={"reference": Reference(genome), "origin_of": origin_of}) as server:
            reply = await post(server, "score", sequences=f">a\n{GENOME.lower()}\n>b\nN", bothStrands=True)
            assert reply["checkpoint"] == live.checkpoint
            assert [row["logLikelihood"] for row in reply["scores"]] == [
                pytest.approx(score.log_likelihood),
                None,
            ]
            track = (await post(server, "score", sequences={"x": GENOME}, bin=500))["track"]
            assert [(row["chrom"], row["end"]) for row in track] == [("x", 500), ("x", 700)]
            first, empty = (await post(server, "embed", sequences=[GENOME, "N"]))["embeddings"]
            assert first["embedding"] == pytest.approx(embedding.vector, abs=1e-5)
            assert empty == {"id": "2", "embedding": [None] * 16}
            for more in ({}, {"reference": genome}):
                rows = (await post(server, "variants", variants=[ALLELE], **more))["variants"]
                assert [row["logLikelihoodRatio"] for row in rows] == [effect.log_likelihood_ratio, None]
            async with server.session.get("/v1/export") as reply:
                card = zipfile.ZipFile(io.BytesIO(await reply.read())).read("README.md")
            assert live.checkpoint.encode() in card

    asyncio.run(scenario())


def test_the_routes_refuse_by_cause_and_keep_the_weights_by_default(shop):
    shop.promote()
    refusals = [
        ("score", {"sequences": ["ACGT", "PEPTIDE"]}, 400, "Sequence 2 has 'P'"),
        ("score", {"sequences": [1]}, 400, "sequences"),
        ("score", {"sequences": "A", "both_strands": True}, 400, "bothStrands"),
        ("score", {"sequences": "A" * 3001}, 413, "the limit is 3,000"),
        ("score", {"sequences": "A" * 200_000}, 413, "The request is over"),
        ("embed", {"sequences": ["A"] * 2001}, 413, "over 2,000 sequences"),
        ("embed", {"sequences": ["A"] * 100, "segments": 1000}, 413, "numbers"),
        ("variants", {"variants": [ALLELE]}, 400, "--reference"),
        ("variants", {"variants": [ALLELE] * 6, "reference": {"1": GENOME}}, 413, "the limit is 3,000"),
        ("variants", {"variants": [ALLELE], "reference": {"1": "ACGT"}}, 400, "1:50 lies outside"),
    ]

    async def scenario():
        async with serving(shop, bases=3000) as server:
            for route, body, code, cause in refusals:
                reply = await post(server, route, **body)
                assert reply["code"] == code and cause in reply["error"], reply
            assert (await server.get("/v1/export"))["code"] == 403

    asyncio.run(scenario())


def test_the_work_for_a_client_that_has_left_ends(shop, monkeypatch):
    shop.promote()
    generate, ended = Model.generate, []

    def endless(self, prompt, **settings):
        deadline = time.monotonic() + 20
        try:
            while settings["max_bytes"] == 7 and time.monotonic() < deadline:
                settings["between_steps"]()
                time.sleep(0.001)
        except Exception as error:
            ended.append(type(error).__name__)
            raise
        return generate(self, prompt, **settings)

    monkeypatch.setattr(Model, "generate", endless)

    async def scenario():
        async with serving(shop, concurrent=1) as server:
            leaving = asyncio.create_task(server.ask(maxBytes=7))
            await server.until(inProgress=1)
            leaving.cancel()
            await server.until(inProgress=0)
            assert (await server.ask())["code"] == 200
            assert not any("failed" in line for line in server.log)

    asyncio.run(scenario())
    assert ended == ["AbandonedError"]


def test_requests_alternate_and_each_is_timed_by_its_own_work_alone(monkeypatch):
    now, order, turns = [0], [], Turns()
    monkeypatch.setattr("dogma.serving.turns.time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def work(steps, turn):
        while not order and len(turns.line) < 2:
            time.sleep(0.001)
        for _ in range(steps):
            now[0] += 1
            order.append(steps)
            turn.pause()

    long, short = Turn(turns), Turn(turns)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Turn.run, (long, short), (partial(work, 9), partial(work, 2))))
    assert (long.seconds, short.seconds) == (9, 2)
    assert order[4:] == [9] * 7


@pytest.mark.slow
def test_more_half_sent_requests_than_the_server_has_files_do_not_stop_it(shop, user):
    shop.promote()
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    limited = "from resource import *; setrlimit(RLIMIT_NOFILE, (1024, 1024))"
    command = [
        sys.executable,
        "-c",
        f"{limited}; from dogma.cli.main import main; main()",
        "serve",
        "dna",
        "--port=0",
    ]
    head = b"POST /v1/generate HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    halves, sockets = (head, head + b'Content-Length: 99\r\n\r\n{"prompt'), []
    with subprocess.Popen(
        command, cwd=user.folder, env=user.env, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Listening")).split()[-1]
            for number in range(1100):
                sockets.append(socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), 30))
                sockets[-1].sendall(halves[number % 2])
            with requests.Session() as session:
                session.trust_env = False
                reply = session.post(f"{url}/v1/score", json={"sequences": "ACGT"}, timeout=30)
            assert json.loads(reply.text)["scores"][0]["length"] == 4
        finally:
            for each in sockets:
                each.close()
            process.terminate()
        assert process.stderr.read() == ""
