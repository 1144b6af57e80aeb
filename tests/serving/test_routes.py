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
from types import SimpleNamespace

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from dogma.inference import Model, Reference, Variant, load
from dogma.inference.finding import Origin
from dogma.serving.batching import Batcher
from dogma.serving.following import ModelKeeper
from dogma.serving.turns import AbandonedError, Turn, Turns
from dogma.tools.reader import StoreReader
from dogma_model.families import FAMILIES
from dogma_model.sampling import Batch, Prompt, Sample, generate
from tests.inference.support import GENOME, model_of
from tests.serving.test_server import gate, serving  # noqa: F401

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


def test_generation_for_a_client_that_has_left_ends(shop, gate):  # noqa: F811
    shop.promote()

    async def scenario():
        async with serving(shop, concurrent=1) as server:
            leaving = asyncio.create_task(server.ask(maxBytes=7))
            await server.until(inProgress=1)
            leaving.cancel()
            await server.until(inProgress=0)
            # Were it still in the batch, the gate would hold this one too.
            assert (await asyncio.wait_for(server.ask(), 30))["code"] == 200
            assert not any("failed" in line for line in server.log)

    asyncio.run(scenario())


def test_scoring_blocks_no_other_request_and_ends_when_its_client_leaves(shop, monkeypatch):
    shop.promote()
    ended = []

    def endless(self, dna, advance, **_):
        with pytest.raises(AbandonedError):
            for _ in range(20_000):
                advance(1)
                time.sleep(0.001)
        ended.append(True)
        return []

    monkeypatch.setattr(Model, "score", endless)

    async def scenario():
        async with serving(shop) as server:
            leaving = asyncio.create_task(post(server, "score", sequences="ACGT"))
            await server.until(inProgress=1)
            assert (await server.ask())["code"] == 200 and not leaving.done()
            leaving.cancel()
            await server.until(inProgress=0)

    asyncio.run(scenario())
    assert ended


@pytest.mark.parametrize("family", FAMILIES)
def test_a_seed_gives_the_same_output_whenever_it_joins_the_batch(family):
    model = model_of(family).network
    prompts = [Prompt(b"ACGT"[:seed], 10 + 3 * seed, seed, 9) for seed in range(6)]
    samples, batches = [Sample(prompt, 0.7) for prompt in prompts], [Batch(model)]
    for sample in samples:
        if not batches[-1].admit([sample]):
            batches.append(Batch(model))
            assert batches[-1].admit([sample])
        for batch in batches * 3:
            batch.step()
    for batch in batches:
        while batch.step():
            pass
    assert [sample.output for sample in samples] == [generate(model, [p], 0.7)[0] for p in prompts]
    assert len(batches) == (6 if family == "transformer" else 1)


def test_a_request_costs_its_share_of_the_steps_and_not_its_wait(monkeypatch):
    now, step, turns = [0], Batch.step, Turns()
    monkeypatch.setattr("dogma.serving.batching.time", SimpleNamespace(monotonic=lambda: now[0]))

    def timed(batch):
        now[0] += 1
        return step(batch)

    def submit_while_another_has_the_model(_):
        samples = [Sample(Prompt(b"", size, 1, size), 1) for size in (4, 10)]
        answers = [batcher.submit(model_of().network, sample) for sample in samples]
        now[0] += 1000
        return answers

    monkeypatch.setattr(Batch, "step", timed)
    with ThreadPoolExecutor(1) as workers:
        batcher = Batcher(turns, workers)
        answers = Turn(turns).run(submit_while_another_has_the_model)
    assert [answer.result()[1] for answer in answers] == [2, 8]


def test_with_a_key_to_trust_an_unsigned_model_is_not_served(shop, tmp_path):
    shop.promote()
    public = ec.generate_private_key(ec.SECP256R1()).public_key()
    (tmp_path / "key").write_bytes(public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    keeper = ModelKeeper(shop.client, print, trust=tmp_path / "key")
    keeper.poll()
    assert keeper.current is None and "sign" in keeper.problem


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
