"""The operator on a real API server and a real S3 server."""

import json
import secrets
import socket
import urllib.request

import pytest

from dogma.api.pointer import Request
from dogma.kube.runtime.client import CANDIDATES, CONFIG_MAPS, EVENTS, JOBS, POINTERS
from dogma.kube.runtime.objects import condition_of, name_of
from dogma.ledger.chain import Ledger
from dogma.loop.reconcile import carry_out
from tests.support.corpus import build_corpus
from tests.support.installed import Installed
from tests.support.resources import cycle, eventually, pointer, resource, toy


def apply_loop(dogma, judge=None, **spec):
    dogma.cluster.apply(pointer(inline=True, **judge or {}), cycle(inline=True, **spec))


def test_apply_leads_to_promotions_that_kubectl_shows_and_waits_for(dogma):
    apply_loop(dogma, {"contract": {"name": "dogma-recursive-v2"}}, rounds=2)
    dogma.cluster.kubectl("wait", "--for=condition=Complete", "cycle/evolve", "--timeout=90s")
    dogma.cluster.kubectl("wait", "--for=condition=Ready", "livepointer/dna")
    dogma.cluster.kubectl("wait", "--for=condition=Promoted", "candidate/evolve-2")

    table = dogma.cluster.kubectl("get", "dogma")
    assert "rate 0.5 ->" in table
    assert "1124.84375" in table
    status = dogma.pointer()
    assert {condition["observedGeneration"] for condition in status["conditions"]} == {1}
    published = dogma.client.get(CONFIG_MAPS, dogma.namespace, "dna-live")["data"]
    assert published == {
        "candidate": "evolve-2",
        "digest": status["live"]["checkpoint"],
        "revision": "2",
        "uri": status["live"]["uri"],
    }
    assert (dogma.node.started("audit"), dogma.node.started("challenge")) == (
        [None],
        ["evolve-1", "evolve-2", "evolve-1"],
    )
    eventually(lambda: not dogma.names(JOBS))

    def promotions():
        events = dogma.client.items(EVENTS, dogma.namespace)
        return sorted(
            event["involvedObject"]["name"] for event in events if event["reason"].startswith("Promote")
        )

    eventually(lambda: promotions() == ["dna", "dna", "evolve-1", "evolve-2"])
    for body in dogma.cluster.get("livepointers,cycles")["items"]:
        assert body["metadata"]["generation"] == 1
        assert "finalizers" not in body["metadata"]
    metrics = (
        urllib.request.urlopen(f"http://127.0.0.1:{dogma.operators[0].metrics_port}/metrics").read().decode()
    )
    assert "dogma_reconcile_seconds_count" in metrics


@pytest.mark.slow
def test_two_operators_and_rapid_edits_make_one_job_a_stage_and_one_entry_a_decision(dogma):
    dogma.start_operator()
    # Jobs that outlast a request, as real ones do. One that came and went meanwhile is stopped by `fetch`.
    judge, trainer = (toy(role, inline=True, TOY_SECONDS=1) for role in ("judge", "train"))
    apply_loop(dogma, {"evaluator": judge}, rounds=4, trainer=trainer)
    edits = 0
    while dogma.cycle().get("phase") != "Complete":
        edits += 1
        dogma.client.patch(POINTERS, dogma.namespace, "dna", {"metadata": {"labels": {"edit": str(edits)}}})
        assert edits < 20_000
    names = [f"evolve-{n}" for n in range(1, 5)]
    assert dogma.node.started("train") == names
    # Each winner is followed by the model that it replaces.
    assert dogma.node.started("challenge") == [names[n] for n in (0, 1, 0, 2, 1, 3, 2)]
    ledger = Ledger(dogma.store, dogma.namespace, "dna")
    events = [dated.event.type for dated in ledger.events(ledger.entries.newest())]
    assert (events.count("proposal"), events.count("verdict")) == (4, 4)


def test_a_job_that_finished_and_was_deleted_while_the_operator_was_down_is_not_repeated(dogma):
    dogma.node.holds = lambda job: True
    apply_loop(dogma)
    eventually(lambda: dogma.names(JOBS))
    dogma.stop_operators()
    dogma.node.finish_without_operator()
    dogma.cluster.kubectl("delete", "jobs,pods", "--all")
    dogma.start_operator()
    dogma.finish()
    assert (dogma.live(), dogma.node.started("train")) == ("evolve-1", ["evolve-1"])


def test_deleting_a_running_job_and_its_candidate_resumes_the_round(dogma):
    apply_loop(dogma, trainer=toy("train", inline=True, TOY="snapshot"))
    eventually(lambda: any("/resume/" in key for key in dogma.store.list("jobs/")))
    dogma.cluster.kubectl("delete", "candidates,jobs", "--all", "--wait=false")
    assert dogma.finish()["failed"] == 0
    assert dogma.candidate("evolve-1")["phase"] == "Promoted"
    assert dogma.node.started("train") == ["evolve-1", "evolve-1"]


def test_lost_and_forged_status_is_rebuilt(dogma):
    apply_loop(dogma, rounds=2)
    dogma.finish()
    truth, rejected = dogma.pointer()["live"], {"phase": "Rejected"}
    for name, status in (
        ("livepointer/dna", {"live": truth | {"candidate": "evil"}}),
        ("candidate/evolve-1", rejected),
    ):
        dogma.cluster.kubectl(
            "patch", name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        )
    eventually(
        lambda: dogma.pointer()["live"] == truth and dogma.candidate("evolve-1")["phase"] == "Promoted"
    )

    dogma.cluster.kubectl("delete", "livepointer/dna")
    eventually(lambda: dogma.cycle()["reason"] == "PointerMissing")
    apply_loop(dogma, rounds=2)
    eventually(lambda: dogma.pointer().get("live") == truth and dogma.cycle()["phase"] == "Complete")
    assert (dogma.node.started("train"), len(dogma.node.jobs)) == (["evolve-1", "evolve-2"], 5)


def test_without_the_operator_everything_can_be_deleted_and_a_new_cluster_finds_the_models(
    dogma, cluster, tmp_path
):
    apply_loop(dogma, rounds=2)
    dogma.finish()
    before = dogma.pointer()
    dogma.stop_operators()
    dogma.cluster.kubectl("delete", "dogma,jobs,configmaps", "--all", "--timeout=20s")
    with Installed(cluster, dogma.s3, tmp_path, dogma.store.uri, dogma.namespace) as again:
        again.start_operator()
        apply_loop(again, rounds=2)
        again.finish()
        assert [again.pointer()[key] for key in ("live", "history")] == [before["live"], before["history"]]
        assert again.node.jobs == []


def test_long_dotted_names_that_share_a_prefix_get_distinct_valid_children(dogma):
    long = "a." * 120 + "b" * 12
    names = [long + "c", long + "d", "e" * 63]
    dogma.cluster.apply(
        pointer(long + "p", inline=True),
        *(cycle(name, inline=True, livePointer=long + "p") for name in names),
    )
    assert [dogma.finish(name)["failed"] for name in names] == [0, 0, 0]
    assert len(dogma.names(CANDIDATES)) == 3
    assert len({job["metadata"]["name"] for job in dogma.node.jobs}) == len(dogma.node.jobs) >= 6
    assert len(dogma.names(CONFIG_MAPS)) == 1


def test_a_candidate_that_a_user_applies_is_judged(dogma):
    apply_loop(dogma)
    dogma.finish()
    spec = {"livePointer": "dna", "data": "toy:1", "parent": "evolve-1", "trainer": toy("train", inline=True)}
    dogma.cluster.apply(resource("Candidate", "mine", **spec, hyperparameters={"rate": 3}))
    dogma.cluster.kubectl("wait", "--for=condition=Complete", "candidate/mine", "--timeout=60s")
    assert (dogma.live(), dogma.candidate("mine")["mutation"]) == ("mine", "declared: rate")


def test_a_spec_that_only_the_operator_can_fault_stalls_with_the_field_and_recovers(dogma):
    apply_loop(dogma, schedule="soon")
    assert "spec.schedule: 'soon' is no schedule" in dogma.finish(phase="Stalled")["message"]
    apply_loop(dogma, data="toy:2")
    assert dogma.finish(phase="Stalled")["reason"] == "UnknownCorpus"
    apply_loop(dogma, schedule="0 0 1 1 *")
    assert (dogma.finish(phase="Scheduled")["round"], dogma.cycle()["nextTick"][4:]) == (
        0,
        "-01-01T00:00:00Z",
    )
    apply_loop(dogma, suspend=True)
    dogma.finish(phase="Suspended")
    assert dogma.node.jobs == []


def test_an_evaluators_script_in_a_config_map_is_part_of_the_policy(dogma):
    def script(content):
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "judge"},
            "data": {"judge.py": content},
        }

    dogma.cluster.apply(script("one"))
    judge = {
        "evaluator": toy("judge", inline=True) | {"volumes": [{"mountPath": "/app", "configMap": "judge"}]}
    }
    apply_loop(dogma, judge)
    dogma.finish()
    dogma.cluster.apply(script("two"))
    apply_loop(dogma, judge, rounds=2)
    dogma.finish()
    assert dogma.node.started("challenge") == ["evolve-1", "evolve-1", "evolve-2", "evolve-1"]


@pytest.mark.parametrize("settings", [{"keptCandidates": 2}])
def test_old_candidate_objects_are_pruned_and_the_ledger_keeps_them(dogma):
    apply_loop(dogma, rounds=6)
    dogma.finish()
    eventually(lambda: dogma.names(CANDIDATES) == [f"evolve-{n}" for n in (3, 4, 5, 6)])
    everyone = json.loads(dogma.kubectl_dogma("candidates", "dna", "--store", dogma.store.uri, "-o", "json"))
    assert len(everyone) == 6
    for command in ("candidates", "verify", "prune"):
        refusal = dogma.kubectl_dogma(command, "dna", "--store", dogma.s3.location(), exits=2)
        assert "change the context" in " ".join(refusal.split())


def test_kubectl_dogma_reads_and_requests_under_the_users_own_rbac(dogma):
    def user(role):
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": role}}
        dogma.cluster.apply(account)
        binding = [f"--clusterrole=dogma-{role}", f"--serviceaccount={dogma.namespace}:{role}"]
        dogma.cluster.kubectl("create", "rolebinding", role, *binding)
        return dogma.cluster.as_service_account(dogma.namespace, role)

    author, owner = user("cycle-author"), user("pointer-owner")
    apply_loop(dogma, {"approval": "Manual"}, rounds=2)
    dogma.finish()
    assert "AwaitingApproval" in dogma.kubectl_dogma("candidates", "dna", cluster=author)
    assert "self-critique, seed 29" in dogma.kubectl_dogma("explain", "evolve-2", cluster=author)
    assert "403" in dogma.kubectl_dogma("approve", "dna", "evolve-1", cluster=author, exits=1)
    assert "Held candidates" in dogma.kubectl_dogma("approve", "dna", "evolve-3", cluster=owner, exits=1)
    for request in (
        ["approve", "dna", "evolve-1"],
        ["approve", "dna", "evolve-2"],
        ["rollback", "dna"],
        ["release", "dna"],
    ):
        dogma.kubectl_dogma(*request, cluster=owner)
    moves = json.loads(dogma.kubectl_dogma("history", "dna", "-o", "json", cluster=author))
    assert [move["candidate"] for move in moves] == ["evolve-1", "evolve-2", "evolve-1", "evolve-1"]
    assert "No problem" in dogma.kubectl_dogma("verify", "dna")
    dogma.kubectl_dogma("pull", "dna", str(dogma.folder / "model"))
    assert (dogma.folder / "model/name").read_text() == "evolve-1"


def test_status_reveals_a_store_that_was_put_back_and_nothing_acts_until_a_person_accepts_that(dogma):
    apply_loop(dogma, rounds=2)
    dogma.finish()
    before = set(dogma.store.list("ledgers/")) | set(dogma.store.list("live/"))
    dogma.kubectl_dogma("rollback", "dna", "--to", "evolve-1")
    dogma.client.patch(POINTERS, dogma.namespace, "dna", {"spec": {"request": None}})
    dogma.stop_operators()
    for key in (set(dogma.store.list("ledgers/")) | set(dogma.store.list("live/"))) - before:
        dogma.store.delete(key)
    dogma.start_operator()
    stalled = eventually(lambda: condition_of({"status": dogma.pointer()}, "Stalled"))
    assert "the LivePointer's status shows" in stalled["message"]
    assert dogma.live() == dogma.cluster.get("configmap/dna-live")["data"]["candidate"] == "evolve-1"
    dogma.cluster.kubectl("delete", "livepointer/dna")
    apply_loop(dogma, rounds=2)
    eventually(lambda: dogma.live() == "evolve-2")


def test_a_namespace_that_is_missing_costs_only_itself_and_is_served_once_it_is_there(
    cluster, s3_server, tmp_path
):
    late = f"late-{secrets.token_hex(4)}"
    with Installed(cluster, s3_server, tmp_path) as dogma:
        build_corpus(tmp_path, dogma.store)
        dogma.settings["namespaces"].insert(0, late)
        operator = dogma.start_operator()
        apply_loop(dogma, rounds=2)
        dogma.finish()
        # Made of the store itself, which no watch shows.
        carry_out(Ledger(dogma.store, dogma.namespace, "dna"), Request(action="rollback", revision=2))
        eventually(lambda: dogma.live() == "evolve-1", 30)
        metrics = urllib.request.urlopen(f"http://127.0.0.1:{operator.metrics_port}/metrics").read().decode()
        assert f'dogma_namespace_served{{served="{late}"}} 0' in metrics

        with Installed(cluster, s3_server, tmp_path, dogma.store.uri, late) as other:
            account = f"--serviceaccount={dogma.namespace}:dogma-operator"
            [role] = other.cluster.get("roles")["items"]
            other.cluster.kubectl("create", "rolebinding", "theirs", f"--role={name_of(role)}", account)
            apply_loop(other)
            other.finish()
        operator.terminate()
        assert operator.wait(30) == 0


def test_its_ports_answer_on_ipv6(cluster, s3_server, tmp_path):
    if not socket.has_dualstack_ipv6():
        pytest.skip("needs IPv6")
    with Installed(cluster, s3_server, tmp_path, address="::1") as dogma:
        operator = dogma.start_operator()
        assert urllib.request.urlopen(f"http://[::1]:{operator.metrics_port}/metrics").status == 200
