"""The scripts on the objects of a real run, with the actions' patches sent to the real API server."""

import pytest
from lupa.lua51 import LuaError

from dogma.kube.runtime.client import CANDIDATES, CYCLES, POINTERS
from dogma.kube.runtime.objects import condition_of
from tests.gitops import argo
from tests.gitops.recording import Recording
from tests.support.resources import UNAUDITED, cycle, eventually, pointer, resource, toy

KINDS = {"dna": POINTERS, "evolve": CYCLES}


class Application:
    """What Argo CD would see and do."""

    def __init__(self, dogma):
        self.dogma, self.recording = dogma, Recording()
        self.git = {"dna": pointer(inline=True, approval="Manual"), "evolve": cycle(inline=True, rounds=2)}

    def sync(self, *flags, **changes):
        for name, spec in changes.items():
            self.git[name]["spec"] |= spec
        bundle = {"apiVersion": "v1", "kind": "List", "items": list(self.git.values())}
        self.dogma.cluster.kubectl("apply", *flags, "--filename=-", stdin=bundle)

    def get(self, name="dna"):
        return self.dogma.client.get(KINDS.get(name, CANDIDATES), self.dogma.namespace, name)

    def observed(self, name="dna", until=lambda body: True):
        def current():
            body = self.get(name) or {"metadata": {"generation": 1}}
            seen = body.get("status", {}).get("observedGeneration") == body["metadata"]["generation"]
            return seen and until(body) and body

        return eventually(current)

    def expect(self, case, body, status, words):
        found = argo.health(body)
        assert (found["status"], words in found["message"]) == (status, True), found
        self.recording.health(case, body)

    def patch(self, changes):
        self.dogma.client.patch(POINTERS, self.dogma.namespace, "dna", changes)

    def click(self, action, **parameters):
        body = self.observed()
        assert action in argo.enabled(body)
        changes = argo.merge_patch(body, argo.act(action, body, **parameters))
        assert (changes.keys(), changes["spec"].keys()) == ({"spec"}, {"request"})
        self.recording.action(action, body, **parameters)
        self.patch(changes)
        return changes

    def moves(self):
        return [(move["action"], move["candidate"]) for move in self.observed()["status"]["history"]]


def in_phase(phase):
    return lambda body: body["status"]["phase"] == phase


@pytest.mark.slow
def test_health_follows_a_run_and_each_action_acts_once_whatever_git_does(dogma):
    app = Application(dogma)
    follow_two_rounds(app)

    with pytest.raises(LuaError, match="evolve-2, evolve-1"):
        argo.act("approve", app.get())
    app.click("approve", candidate="evolve-1")
    app.observed(until=lambda body: len(body["status"]["held"]) == 1)
    app.click("approve")
    app.expect(
        "live", app.observed(until=lambda body: not body["status"]["held"]), "Healthy", "evolve-2 is live"
    )
    app.expect("promoted", app.observed("evolve-2", in_phase("Promoted")), "Healthy", "approved")
    moves = [("approve", "evolve-1"), ("approve", "evolve-2")]
    assert app.moves() == moves

    # Git syncs, in both ways, while the request waits for an operator.
    dogma.stop_operators()
    rollback = app.click("rollback")
    app.expect("unobserved", app.get(), "Progressing", "operator")
    app.sync()
    app.sync("--server-side", "--force-conflicts", "--field-manager=argocd-controller")
    assert app.get()["spec"]["request"] == {"action": "rollback", "revision": 2}
    dogma.start_operator()
    moves.append(("rollback", "evolve-1"))
    assert app.moves() == moves
    app.expect("pinned", app.observed(), "Suspended", "evolve-1 is live, pinned")
    assert argo.enabled(app.get()) == ["release"]
    with pytest.raises(LuaError, match="already rolled back"):
        argo.act("rollback", app.get())

    # A forced sync makes the object anew, without the request, and a better candidate arrives. The pin holds.
    dogma.client.delete(POINTERS, dogma.namespace, "dna")
    app.sync(dna={"approval": "Automatic"}, evolve={"rounds": 3})
    app.observed("evolve-3", in_phase("Held"))
    app.patch(rollback)
    assert app.moves() == moves

    app.click("release")
    app.observed("evolve-3", in_phase("Promoted"))
    moves += [("release", "evolve-1"), ("promote", "evolve-3")]
    app.patch(rollback)  # There is a model to go back to now, but this request is spent.
    assert app.moves() == moves
    assert argo.health(app.observed())["status"] == "Healthy"

    follow_troubles(app)
    app.recording.save()


def follow_two_rounds(app):
    dogma = app.dogma
    dogma.node.holds = lambda job: True
    dogma.cluster.apply(app.git["evolve"])
    app.expect("stalled", app.observed("evolve"), "Degraded", "no LivePointer dna")
    app.sync()
    app.expect("running", app.observed("evolve", in_phase("Running")), "Healthy", "")
    app.expect("pending", app.observed("evolve-1"), "Progressing", "Pending")
    app.expect("empty", app.observed(), "Healthy", "Nothing is promoted")
    assert argo.enabled(app.get()) == []
    dogma.node.holds = lambda job: False
    app.expect("complete", app.observed("evolve", in_phase("Complete")), "Healthy", "2 of 2")
    app.expect("held", app.observed("evolve-2", in_phase("Held")), "Suspended", "needs approval")
    app.expect("held", app.observed(), "Suspended", "Awaiting approval: evolve-2, evolve-1")


def follow_troubles(app):
    def candidate(name, data="toy:1", **env):
        trainer = toy("train", inline=True, **env)
        return resource("Candidate", name, livePointer="dna", data=data, trainer=trainer)

    dogma = app.dogma
    dogma.cluster.apply(candidate("worse"), candidate("broken", TOY="crash"), candidate("lost", "toy:9"))
    app.expect("rejected", app.observed("worse", in_phase("Rejected")), "Healthy", "objective")
    app.expect("failed", app.observed("broken", in_phase("Failed")), "Degraded", "exited with code 1")
    app.expect("stalled", app.observed("lost"), "Degraded", "toy:9")

    app.sync(evolve={"schedule": "0 0 29 2 *"})
    app.expect("scheduled", app.observed("evolve"), "Healthy", "next tick")
    app.sync(evolve={"suspend": True})
    app.expect("suspended", app.observed("evolve"), "Suspended", "suspend: false")
    app.patch({"spec": {"request": {"action": "release", "revision": 5}}})
    app.expect("refused", app.observed(), "Degraded", "nothing to release")
    app.patch({"spec": {"request": None}})

    dogma.node.holds = lambda job: True
    app.sync(dna={"contract": UNAUDITED | {"limits": {"peakMemoryBytes": 1}}})
    app.expect("rescoring", app.observed(), "Progressing", "the policy")
    dogma.node.holds = lambda job: False
    unproven = app.observed(until=lambda body: condition_of(body, "Unproven")["reason"] == "GatesFailed")
    app.expect("unproven", unproven, "Degraded", "peakMemoryBytes")
    app.sync(dna={"heldOut": "toy:9"})
    app.expect("stalled", app.observed(), "Degraded", "toy:9")
    assert argo.enabled(app.get()) == ["rollback"]
