"""A seeded fault campaign against the real operator, API server and S3 server.

The seed fixes which faults come in which order; where in a round each one lands is up to the clock.
"""

import json
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from dogma.api.pointer import Request, Retention
from dogma.kube.runtime.client import CANDIDATES, CONFIG_MAPS, CYCLES, JOBS, PODS, POINTERS, ApiError
from dogma.ledger import history
from dogma.ledger.chain import Ledger
from dogma.ledger.view import LedgerView
from dogma.tools.prune import Pruner
from dogma.tools.verify import verify
from dogma_protocol import jobs, trees
from tests.faults.proxy import Proxy
from tests.support.resources import cycle, eventually, pointer, toy

REQUEST_FAULTS = {
    "S3": ["fail", "delay", "lose the reply", "disk full"],
    "API": ["fail", "delay", "lose the reply", "throttle"],
}


class Campaign(ExitStack):
    def __init__(self, dogma, seed):
        super().__init__()
        self.dogma, self.random, self.counts = dogma, random.Random(seed), Counter()
        config = json.loads(dogma.account.kubeconfig.read_text())
        server = config["clusters"][0]["cluster"]
        self.proxies = {
            "S3": self.enter_context(Proxy(dogma.s3.endpoint)),
            "API": self.enter_context(Proxy(server["server"], server["certificate-authority"])),
        }
        config["clusters"][0]["cluster"] = {"server": self.proxies["API"].url}
        kubeconfig = Path(dogma.folder, "through-the-proxy")
        kubeconfig.write_text(json.dumps(config))
        self.env = {"KUBECONFIG": str(kubeconfig), "AWS_ENDPOINT_URL": self.proxies["S3"].url}
        self.mends, self.rollbacks, self.shown = 0, [], []

    @property
    def injected(self):
        by_request = {
            f"{name}: {fault}": n
            for name, proxy in self.proxies.items()
            for fault, n in proxy.injected.items()
        }
        return self.counts + Counter(by_request)

    def run(self, faults):
        """Until `faults` have struck, and every kind at least once."""
        whole = [
            self.kill_an_operator,
            self.start_a_second_operator,
            self.stall_the_watches,
            self.corrupt_an_object,
            self.cut_the_ledger,
            self.fail_a_pod,
            self.mend_the_cycle,
            self.prune,
            self.send_a_request_that_was_overtaken,
            self.roll_back_while_candidates_cannot_be_written,
        ]
        deletions = [JOBS, PODS, CANDIDATES, CYCLES, POINTERS]
        requests = [(proxy, fault) for proxy, kinds in REQUEST_FAULTS.items() for fault in kinds]
        self.apply()
        self.keep_one_running()
        eventually(lambda: self.dogma.pointer().get("previous"))
        while self.injected.total() < faults or len(self.injected) < len(whole + deletions + requests):
            for fault in self.random.sample(deck := whole + deletions + requests * 2, len(deck)):
                if fault in requests:
                    # A long burst outlasts boto3's own retries, so that the operator's must do.
                    self.proxies[fault[0]].arm(fault[1], self.random.choice([1, 1, 1, 2, 5]))
                elif fault in deletions:
                    self.delete(fault)
                elif fault() is not False:
                    self.counts[fault.__name__.replace("_", " ")] += 1
                self.pause(self.random.uniform(0, 0.3))
            # Faults without end would prove little: between bouts, the loop must get on.
            self.wait_for_a_verdict()
        self.settle()

    def apply(self):
        judge = pointer(evaluator=toy("judge", inline=True, TOY="mixed"))
        for resource, body in (
            (POINTERS, judge),
            (CYCLES, cycle(inline=True, rounds=10**6, parallelism=2, trainer=self.trainer())),
        ):
            self.dogma.client.create(
                resource, body | {"metadata": body["metadata"] | {"namespace": self.dogma.namespace}}
            )

    def trainer(self):
        return toy("train", inline=True, MEND=self.mends)

    def running(self):
        return [process for process in self.dogma.operators if process.poll() is None]

    def keep_one_running(self):
        if not self.running():
            self.dogma.start_operator(self.env, wait=False)

    def pause(self, seconds):
        """Meanwhile, plays the Deployment, and notes what a consumer would see."""
        time.sleep(seconds)
        self.keep_one_running()
        status = self.dogma.pointer()
        if live := status.get("live"):
            self.shown.append((status["revision"], live["candidate"]))

    def kill_an_operator(self):
        self.keep_one_running()
        victim = self.random.choice(self.running())
        victim.kill()
        victim.wait()

    def start_a_second_operator(self):
        return len(self.running()) < 2 and self.dogma.start_operator(self.env, wait=False)

    def stall_the_watches(self):
        flow = self.proxies["API"].watches_flow
        flow.clear()
        threading.Timer(self.random.uniform(0.5, 3), flow.set).start()

    def delete(self, resource):
        if names := self.dogma.names(resource):
            with suppress(ApiError):
                self.dogma.client.delete(resource, self.dogma.namespace, self.random.choice(names))
                self.counts[f"delete one of the {resource.plural}"] += 1
            time.sleep(self.random.uniform(0, 0.2))
            self.apply()

    def corrupt_an_object(self):
        """`verify` must name it. Then it is restored, as from a backup."""
        view, s3 = self.view(), self.dogma.s3
        live = view.state.live.model
        key = self.random.choice(
            [
                trees.folder_of(live.checkpoint, jobs.home_of(live.job)) + "level",
                view.ledger.entries.key(self.random.randint(1, view.head.number)),
            ]
        )
        sound, where = (
            view.store.get(key),
            {"Bucket": s3.bucket, "Key": view.store.uri.split("/", 3)[3] + "/" + key},
        )
        s3.client.put_object(**where, Body=b"1" + sound[1:])
        problems = verify(self.ledger()).problems
        s3.client.put_object(**where, Body=sound)
        assert any(key in problem for problem in problems), (key, problems)

    def cut_the_ledger(self):
        """Back to before its last move. No operator may go on from there. Then the copy is completed."""
        self.dogma.stop_operators()
        view = self.view()
        keys = [view.ledger.entries.key(n) for n in range(view.state.last_move, view.head.number + 1)]
        view.ledger.publish(view.head)
        lost = {key: view.store.get(key) for key in keys}
        for key in keys:
            view.store.delete(key)
        self.proxies["S3"].calm()
        self.keep_one_running()
        eventually(lambda: self.pause(0.1) or "had reached" in self.running()[0].log.read_text())
        assert view.ledger.entries.newest() == view.state.last_move - 1
        for key, data in reversed(lost.items()):
            assert view.store.create(key, [data])

    def fail_a_pod(self):
        self.dogma.node.mishaps.append(self.random.choice(["pull", "evict", "fetch"]))

    def mend_the_cycle(self):
        self.mends += 1
        self.dogma.client.patch(CYCLES, self.dogma.namespace, "evolve", {"spec": {"trainer": self.trainer()}})

    def prune(self):
        Pruner(self.ledger()).prune(Retention(keep=0))

    def ask(self, **request):
        """Its answer's reason. Every request must get one."""
        request = Request(id=str(self.random.random()), **request)

        def answer():
            self.dogma.client.patch(
                POINTERS, self.dogma.namespace, "dna", {"spec": {"request": request.model_dump()}}
            )
            found = self.pause(0.2) or self.dogma.pointer().get("answer", {})
            return found.get("request") == request.to_json() and found["reason"]

        for proxy in self.proxies.values():
            proxy.disarm()
        return eventually(answer, 120)

    def send_a_request_that_was_overtaken(self):
        assert self.ask(action="rollback", revision=0) == "Overtaken"

    def roll_back_while_candidates_cannot_be_written(self):
        """To a model by name, whatever is promoted meanwhile."""
        if (previous := self.view().state.previous) is None:
            return False
        target, self.proxies["API"].refuses_writes_to = previous.model.candidate, "/candidates"
        assert self.ask(action="rollback", candidate=target) == "CarriedOut"
        self.rollbacks.append(target)
        eventually(lambda: self.pause(0.1) or self.published() == target)
        self.proxies["API"].refuses_writes_to = None
        assert self.ask(action="release", candidate=target) == "CarriedOut"
        return True

    def published(self):
        return self.dogma.client.get(CONFIG_MAPS, self.dogma.namespace, "dna-live")["data"]["candidate"]

    def ledger(self):
        return Ledger(self.dogma.store, self.dogma.namespace, "dna")

    def view(self):
        ledger = self.ledger()
        return LedgerView(ledger, ledger.head())

    def wait_for_a_verdict(self):
        before = self.view().state.recent
        # Refusals that are still armed would only be used up slowly, one for each ever longer backoff.
        self.pause(2)
        for proxy in self.proxies.values():
            proxy.calm()
        eventually(lambda: self.pause(0.3) or self.view().state.recent != before, 180)

    def settle(self):
        for proxy in self.proxies.values():
            proxy.calm()
        self.dogma.client.patch(CYCLES, self.dogma.namespace, "evolve", {"spec": {"suspend": True}})
        eventually(lambda: self.pause(0.2) or self.dogma.cycle().get("phase") == "Suspended", 180)

    def check(self):
        """Judges the run by the toy evaluator's own rule, not by the gates."""
        dogma, view = self.dogma, self.view()
        assert verify(self.ledger()).problems == []
        histories = history.candidates(view)
        assert [d.proposal.round for d in histories] == list(range(1, len(histories) + 1))

        live = self.replay(view, {past.proposal.candidate: past.proposal for past in histories})
        moves = [(move.revision, move.candidate) for move in history.moves(view)]
        assert set(self.shown) <= set(moves)
        assert self.shown == sorted(self.shown), "status went back to an older model"

        # A workload may begin while another attempt is just committing, but not once that is done.
        late = [job for job, began in dogma.node.runs if began > dogma.node.commits.get(job, began) + 1]
        assert late == [], "a finished Job was repeated"

        def converged():
            return self.pause(0.2) or (dogma.live(), self.published(), dogma.names(JOBS)) == (live, live, [])

        eventually(converged, 120)
        return Counter(past.ending.phase for past in histories)

    def replay(self, view, proposals):
        """Holds each decision against what was due at that point, and returns the model that must be live."""

        def lineage(name):
            return [name, *lineage(proposals[name].parent.candidate)] if proposals[name].parent else [name]

        def score(name):
            return 900.125 - 0.125 * len(lineage(name)) + 50 * (proposals[name].round % 5 == 0)

        stack, withdrawn, targets, is_pinned = [], set(), [], False
        for event in (dated.event for dated in view.ledger.events(view.head.number)):
            if event.type == "closure":
                assert event.is_replaced or event.reason == "Superseded", f"a round was lost: {event}"
            elif event.type == "verdict":
                name = event.candidate
                wins = proposals[name].round % 4 and (not stack or score(name) < score(stack[-1]))
                due = "Held" if is_pinned or withdrawn.intersection(lineage(name)) else "Promoted"
                assert event.phase == (due if wins else "Rejected"), f"a verdict is wrong: {event}"
                stack += [name] * (event.phase == "Promoted")
            elif event.type == "rollback":
                targets.append(event.request.candidate)
                while stack[-1] != targets[-1]:
                    withdrawn.add(stack.pop())
            is_pinned = {"rollback": True, "release": False}.get(event.type, is_pinned)
        assert len(set(stack)) == len(stack), "a promotion is doubled"
        assert targets == self.rollbacks, "a rollback is lost or doubled"
        return stack[-1]
