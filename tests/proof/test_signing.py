"""What a statement says, and when the key refuses to sign."""

import tarfile
from datetime import timedelta

import pytest

from dogma.ledger.events import Asker
from dogma.loop import requests
from dogma.tools.attest import attest, attestation, sign_moves, statement
from dogma.tools.proof import statement as statements
from dogma_protocol import corpora
from dogma_protocol.errors import BadInputError, CorruptError
from dogma_protocol.records import canonical
from tests.proof.support import cut, new_key, rewrite, statement_in
from tests.released.record import HERE, world_on
from tests.support.memory_store import Crash
from tests.support.world import World, register, scores


def sign(world, key, ledger=None):
    ledger = ledger or world.ledger()
    sign_moves(ledger, ledger.head(), key)


def signed(world, key=None):
    """The action and the model of each stored statement, oldest first."""
    found = (attestation(world.store, "default", "dna", n, key) for n in range(1, world.view.head.number + 1))
    said = [statement_in(bundle)["predicate"] for bundle in found if bundle]
    return [(each["move"]["action"], each["candidate"]) for each in said]


def backdated(entry):
    return entry.replace(time=entry.time - timedelta(days=1))


def test_a_statement_names_the_checkpoint_its_gates_its_past_and_the_head(world):
    live, head = world.state.live, world.view.head
    said = statement(world.ledger(), head.number)
    predicate = said["predicate"]
    assert said["subject"][0]["digest"] == {"sha256": live.model.checkpoint.removeprefix("sha256:")}
    assert (predicate["ledger"]["entry"], predicate["ledger"]["digest"]) == (head.number, head.digest)
    assert [gate["passed"] for gate in predicate["gates"]] == [True] * 8
    assert predicate["metrics"]["testPerplexity"] == 8
    assert predicate["policy"]["digest"] == world.state.policy.digest
    assert predicate["hyperparameters"] == world.proposal("evolve-3").hyperparameters
    assert predicate["ancestry"]["ancestors"][-1]["candidate"] == "evolve-1"
    assert (predicate["verdict"]["against"], predicate["approver"]) == ("evolve-1", None)


def test_a_statement_stays_the_same_whatever_follows(world):
    entry = world.state.live.since
    before = canonical(statement(world.ledger(), entry))
    world.play(scores(7))
    world.request("rollback", "evolve-1")
    assert canonical(statement(world.ledger(), entry)) == before


def test_a_long_lineage_is_cut_short_but_keeps_every_licence(monkeypatch):
    monkeypatch.setattr(statements, "MAX_ANCESTORS", 2)
    monkeypatch.setattr(statements, "MAX_CORPORA", 2)
    world = World()
    for night in range(2, 7):
        corpus = register(world.store, f"plain:{night}")
        sources = [source.replace(licence=f"L{night}", origin="o" * 4000) for source in corpus.sources]
        corpora.register(world.store, "data", str(night), corpus.replace(sources=sources))
        world.cycle["data"] = f"data:{night}"
        world.play(scores(20 - night))
    predicate = statement(world.ledger(), world.state.live.since)["predicate"]
    assert [each["candidate"] for each in predicate["ancestry"]["ancestors"]] == ["evolve-4", "evolve-3"]
    assert predicate["ancestry"]["hasMore"]
    data = predicate["data"]
    assert [each["sources"][0]["licence"] for each in data["corpora"]] == ["L6", "L5"]
    assert (data["corpusCount"], data["licences"]) == (5, ["L2", "L3", "L4", "L5", "L6"])
    assert len(canonical(predicate)) < 8000


def test_a_statement_names_who_approved_and_who_rolled_back(world, key):
    world.pointer["approval"] = "Manual"
    world.play(scores(7))
    world.request("approve", "evolve-4")
    asked = Asker(by="approver@example.com", reason="reviewed", is_vouched=True)
    rewrite(
        world, world.state.live.since, lambda entry: entry.replace(event=entry.event.replace(asked=asked))
    )
    assert statement_in(attest(world.ledger(), key))["predicate"]["approver"] == asked.to_json()
    bad, view = world.state.live_model.checkpoint, world.view
    view.ledger.append(view.head, requests.roll_back(view, None).event.replace(asked=asked), world.now)
    move = statement_in(attest(world.ledger(), key))["predicate"]["move"]
    assert (move["action"], move["asked"], move["withdrew"]) == ("rollback", asked.to_json(), [bad])


def test_only_a_model_that_has_been_live_is_attested(world, key):
    world.play(scores(7))
    world.request("rollback")
    standings = [statement_in(attest(world.ledger(), key, f"evolve-{n}"))["predicate"] for n in (1, 3, 4)]
    assert [each["standing"] for each in standings] == ["replaced", "live", "withdrawn"]
    with pytest.raises(BadInputError, match="evolve-2 has never been live"):
        attest(world.ledger(), key, "evolve-2")


def test_each_promotion_and_rollback_is_signed_once_and_then_costs_one_request(world, key):
    sign(world, key)
    world.request("rollback")
    world.request("release")
    ledger = world.ledger()
    head = ledger.head()
    sign_moves(ledger, head, key)
    assert signed(world) == [("promote", "evolve-1"), ("promote", "evolve-3"), ("rollback", "evolve-1")]
    entry = head.state.live.since
    assert statement_in(attestation(world.store, "default", "dna", entry)) == statement(ledger, entry)
    stored, world.store.reads = dict(world.store.values), 0
    sign_moves(ledger, head, key)
    assert (world.store.values, world.store.reads) == (stored, 1)


def test_signing_a_move_does_not_read_history_again(key):
    world, reads = World(), []
    ledger = world.ledger()
    for number in range(24):
        world.play(scores(90 - number))
        before = world.store.reads
        sign(world, key, ledger)
        reads.append(world.store.reads - before)
    assert reads[-1] <= reads[statements.MAX_ANCESTORS + 2]


def test_the_newest_is_signed_first_and_a_kill_leaves_none_out(world, key):
    def die_after_one(_):
        if signed(world):
            raise Crash

    world.store.before_write = die_after_one
    with pytest.raises(Crash):
        sign(world, key)
    assert signed(world) == [("promote", "evolve-3")]
    world.store.before_write = lambda key: None
    sign(world, key)
    assert signed(world) == [("promote", "evolve-1"), ("promote", "evolve-3")]


def test_a_writer_that_is_behind_another_signs_without_alarm(world, key):
    ledger = world.ledger()
    stale = ledger.head()
    world.play(scores(7))
    sign(world, key)
    sign_moves(ledger, stale, key)
    assert len(signed(world)) == 3


def test_what_the_first_release_promoted_is_signed(key, tmp_path):
    with tarfile.open(HERE / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    sign(world := world_on(tmp_path / "old"), key)
    assert signed(world) == [("promote", "evolve-1"), ("promote", "evolve-2"), ("rollback", "evolve-1")]


@pytest.mark.slow
def test_a_ledger_in_s3_is_signed(world, key, s3_server):
    world.store, stored = s3_server.store(), world.store.values
    for name, value in stored.items():
        world.store.create(name, [value])
    sign(world, key)
    assert signed(world, key) == [("promote", "evolve-1"), ("promote", "evolve-3")]


def test_a_new_key_signs_everything_again(world, key, tmp_path):
    sign(world, key)
    other = new_key(tmp_path, "other")
    assert signed(world, other) == []
    sign(world, other)
    assert signed(world, other) == signed(world, key) != []


def test_a_promotion_that_its_evidence_does_not_give_is_not_signed(world, key):
    sign(world, key)
    world.play(scores(30))
    verdict = world.view.candidate("evolve-4").verdict_entry
    rewrite(world, verdict, lambda entry: entry.replace(event=entry.event.replace(phase="Promoted")))
    assert world.live == "evolve-4"
    for signing in (sign, lambda world, key: attest(world.ledger(), key)):
        with pytest.raises(CorruptError, match="says Promoted, but its evidence gives Rejected"):
            signing(world, key)
    assert len(signed(world)) == 2


def test_a_rewritten_history_is_not_signed_although_it_verifies(world, key):
    sign(world, key)
    world.play(scores(7))
    rewrite(world, 2, backdated)
    assert world.problems() == []
    with pytest.raises(CorruptError, match="was rewritten"):
        sign(world, key)


def test_a_history_that_was_cut_and_went_on_is_not_signed(world, key):
    last = world.view.head.number
    world.play(scores(7), scores(11))
    world.request("rollback")
    sign(world, key)
    cut(world, last)
    world.request("rollback")
    with pytest.raises(CorruptError, match="so it was cut"):
        sign(world, key)


def test_an_old_entry_that_was_swapped_alone_gets_into_no_statement(world, key):
    first = world.state.previous.since
    sign(world, key)
    world.request("rollback")
    rewrite(world, first, backdated, relink=False)
    with pytest.raises(CorruptError, match=f"entry {first} .* not the one that the entries after it follow"):
        sign(world, key)


def test_deleting_the_statements_does_not_make_a_running_signer_forget(world, key):
    ledger = world.ledger()
    sign(world, key, ledger)
    world.play(scores(7))
    rewrite(world, 2, backdated)
    for name in list(world.store.list("attestations/")):
        world.store.delete(name)
    with pytest.raises(CorruptError, match="history was rewritten"):
        sign(world, key, ledger)


def test_a_planted_statement_is_no_anchor(world, key, tmp_path):
    name = f"attestations/default/dna/999/999/{999 - world.view.head.number}/{key.public.id}.json"
    world.store.create(name, [canonical(attest(world.ledger(), new_key(tmp_path, "other")))])
    with pytest.raises(CorruptError, match="damaged or forged"):
        sign(world, key)
