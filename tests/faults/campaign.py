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

from dogma.kube.runtime.client import CANDIDATES, CONFIG_MAPS, CYCLES, JOBS, PODS, POINTERS, ApiError
from dogma.ledger import history
from dogma.ledger.chain import Ledger
from dogma.ledger.view import LedgerView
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
        self.rounds, self.shown = 10**6, []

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
        ]
        deletions = [JOBS, PODS, CANDIDATES, CYCLES, POINTERS]
        requests = [(proxy, fault) for proxy, kinds in REQUEST_FAULTS.items() for fault in kinds]
        self.apply()
        self.keep_one_running()
        eventually(self.dogma.live)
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
            (CYCLES, cycle(inline=True, rounds=self.rounds, parallelism=2)),
        ):
            self.dogma.client.create(
                resource, body | {"metadata": body["metadata"] | {"namespace": self.dogma.namespace}}
            )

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
        # Three rounds that fail on the damage stall the Cycle, which a change of its spec ends.
        self.rounds += 1
        self.dogma.client.patch(CYCLES, self.dogma.namespace, "evolve", {"spec": {"rounds": self.rounds}})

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

        levels, best, expected = {None: 900.125}, float("inf"), []
        for past in histories:
            parent = past.proposal.parent
            levels[past.proposal.candidate] = levels[parent and parent.candidate] - 0.125
        for past in sorted(histories, key=lambda d: d.events[-1].number):
            name, number = past.proposal.candidate, past.proposal.round
            if past.ending.phase == "Failed":
                assert past.ending.reason == "InputDamaged", past.ending
            elif number % 4 and (score := levels[name] + 50 * (number % 5 == 0)) < best:
                best = score
                expected.append(name)
        moves = [(move.revision, move.candidate) for move in history.moves(view)]
        assert moves == list(enumerate(expected, 1)), "a promotion is wrong, lost or doubled"
        assert set(self.shown) <= set(moves)
        assert self.shown == sorted(self.shown), "status went back to an older model"

        # A workload may begin while another attempt is just committing, but not once that is done.
        late = [job for job, began in dogma.node.runs if began > dogma.node.commits.get(job, began) + 1]
        assert late == [], "a finished Job was repeated"

        def converged():
            published = dogma.client.get(CONFIG_MAPS, dogma.namespace, "dna-live")["data"]["candidate"]
            return self.pause(0.2) or (dogma.live(), published, dogma.names(JOBS)) == (
                expected[-1],
                expected[-1],
                [],
            )

        eventually(converged, 120)
        return Counter(past.ending.phase for past in histories)
