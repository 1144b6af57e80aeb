"""A real Prometheus scrapes the real operator, and answers every query of the dashboard."""

import json
import re
import subprocess
import time
import urllib.request
from datetime import timedelta
from string import Template

import pytest
from pytest import approx

from dogma.kube.runtime.client import JOBS, POINTERS
from dogma.kube.runtime.objects import controller_of, stamp_of, time_of, uid_of
from dogma.ledger.chain import Ledger
from tests.monitoring.prometheus import ALERTS, DASHBOARD, program, run_prometheus
from tests.production.support import PODS
from tests.support.resources import cycle, eventually, pointer, resource, toy

QUEUED, SECONDS, GPUS = 30, {"train": 1800, "challenge": 60}, {"train": 4, "challenge": 1}
INTERRUPTED_AFTER = 7200
CORES = {"train": 2.5, "challenge": 1}  # The evaluator asks for none.


class Between:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __eq__(self, value):
        return self.low <= value <= self.high

    def __repr__(self):
        return f"between {self.low} and {self.high}"


def report_known_times(node):
    """The toy Jobs take an instant, so the node reports times of our choosing."""
    set_status = node.set_status

    def with_times(pod, status):
        [job] = [job for job in node.jobs if uid_of(job) == controller_of(pod)["uid"]]
        is_doomed = node.started("train").count("fresh") == 1 and job is node.jobs[-1]
        delay = -INTERRUPTED_AFTER if is_doomed else QUEUED
        start = time_of(job["metadata"]["creationTimestamp"]) + timedelta(seconds=delay)
        end = start + timedelta(seconds=SECONDS[job["metadata"]["labels"]["dogma.dev/stage"]])
        for container in status["containerStatuses"]:
            container["state"].get("terminated", {})["finishedAt"] = stamp_of(end)
        set_status(pod, status | {"startTime": stamp_of(start)})

    node.set_status = with_times


def play(dogma):
    """Promoted, Failed, Promoted; Rejected after an interruption; Held. The live model is scored beside two of them."""
    judge = {"evaluator": toy("judge", inline=True) | {"gpus": GPUS["challenge"]}}
    placed = {"gpus": GPUS["train"], "resources": {"requests": {"cpu": "2500m"}, "limits": {"cpu": 8}}}
    trainer = toy("train", inline=True, TOY="crash", TOY_ROUNDS=2) | placed
    dogma.cluster.apply(pointer(**judge), cycle(trainer=trainer, rounds=3))
    dogma.finish()
    resumable = toy("train", inline=True, TOY="snapshot") | placed
    dogma.cluster.apply(resource("Candidate", "fresh", livePointer="dna", data="toy:1", trainer=resumable))
    eventually(lambda: dogma.candidate("fresh").get("phase") == "Training")
    eventually(lambda: any("/resume/" in key for key in dogma.store.list("jobs/")))
    dogma.client.delete(JOBS, dogma.namespace, dogma.node.jobs[-1]["metadata"]["name"])
    eventually(lambda: dogma.candidate("fresh")["phase"] == "Rejected", 180)
    dogma.cluster.apply(pointer(**judge, approval="Manual", deliver=[PODS]), cycle(trainer=trainer, rounds=4))
    dogma.finish()


def dashboard(prometheus, namespace):
    """By panel, each series' value by its legend."""
    variables = {
        "job": "dogma",
        "namespace": namespace,
        "pointer": "dna",
        "metric": ".+",
        "__rate_interval": "5m",
    }
    shown = {}
    for panel in DASHBOARD["panels"]:
        values = shown[panel["title"]] = {}
        for target in panel["targets"]:
            for labels, value in prometheus.query(Template(target["expr"]).substitute(variables)):
                legend = re.sub(r"{{(\w+)}}", lambda name: labels[name[1]], target["legendFormat"])  # noqa: B023
                assert legend not in values, f"{panel['title']} shows {legend} twice"
                values[legend] = value
    return shown


def require(prometheus, namespace, expected):
    deadline = time.monotonic() + 90
    while (shown := dashboard(prometheus, namespace)) != expected() and time.monotonic() < deadline:
        time.sleep(0.5)
    assert shown == expected()


@pytest.mark.parametrize("settings", [{"resyncSeconds": 2}])
@pytest.mark.slow
def test_every_panel_is_right_with_one_operator_with_two_and_after_a_restart(dogma, tmp_path):
    began = time.time()
    with run_prometheus(tmp_path) as prometheus:
        prometheus.scrape(dogma.operators[0].metrics_port)
        report_known_times(dogma.node)
        play(dogma)
        ledger = Ledger(dogma.store, dogma.namespace, "dna")
        events = ledger.events(ledger.entries.newest())
        first, second = (d.time.timestamp() for d in events if getattr(d.event, "phase", "") == "Promoted")
        lost = Between(INTERRUPTED_AFTER, INTERRUPTED_AFTER + time.time() - began + 1)
        hours = {stage: SECONDS[stage] * GPUS[stage] / 3600 for stage in SECONDS}
        core_hours = {stage: SECONDS[stage] * CORES[stage] / 3600 for stage in SECONDS}
        lost_hours = [seconds * GPUS["train"] / 3600 for seconds in (lost.low, lost.high)]
        others = 5 * hours["train"] + 6 * hours["challenge"]
        gates = ["architecture", "lineage", "realShare", "overlap", "probes", "metrics", "regressions"]

        def expected(state=1, objective=1124.84375, promoted=second):
            return {
                "State": {"state": state},
                "Live J": {"J": objective},
                "Live model's age": {"age": Between(asked - promoted, time.time() - promoted)},
                "Promoted": {"promoted": 2 / 4},
                "Held": {"held": 1},
                "Real share": {"real": 1},
                "Live J over time": {"J": objective},
                "Live $metric": dict.fromkeys(("testPerplexity", "validationPerplexity"), objective / 1.25),
                "Verdicts so far": {"Promoted": 2, "Rejected": 1, "Failed": 1},
                "Gates that rejected": dict.fromkeys(gates, 0) | {"objective": 1},
                "Why rounds failed": {"Crashed": 1},
                "In flight": {"Pending": 0, "Training": 0, "Challenging": 0},
                "Mean time of a Job": {
                    "train queued": 5 * QUEUED / 6,
                    "train running": Between(
                        *((5 * SECONDS["train"] + s) / 6 for s in (lost.low, lost.high))
                    ),
                    "challenge queued": QUEUED,
                    "challenge running": SECONDS["challenge"],
                },
                "CPU-hours": {
                    "succeeded": approx(4 * core_hours["train"] + 6 * core_hours["challenge"]),
                    "failed": core_hours["train"],
                    "interrupted": Between(*(s * CORES["train"] / 3600 for s in (lost.low, lost.high + 1))),
                },
                "GPU-hours": {
                    "succeeded": approx(4 * hours["train"] + 6 * hours["challenge"]),
                    "failed": hours["train"],
                    "interrupted": Between(*lost_hours),
                },
                "GPU-hours a promotion": {
                    "hours": Between((others + lost_hours[0]) / 2 - 1e-9, (others + lost_hours[1]) / 2)
                },
                "Archive coverage": {"coverage": 1 / 8},
                "Operator: delay": {
                    "reconcile, 95th percentile": Between(1e-9, 10),
                    "longest wait": Between(0, 600),
                },
                "Operator: trouble a minute": {
                    "failed reconciles": 0,
                    "API throttled or failing": 0,
                    "missed by a watch": Between(0, 60),  # A list may overtake a healthy watch now and then.
                },
            }

        def reporters():
            return {
                labels["instance"].partition(":")[2]
                for labels, _ in prometheus.query("dogma_pointer_revision")
            }

        def scrape_only(*operators):
            prometheus.scrape(*(each.metrics_port for each in dogma.operators))
            eventually(lambda: reporters() == {str(each.metrics_port) for each in operators})

        asked = time.time()
        require(prometheus, dogma.namespace, expected)
        check_the_rest_of_the_chart(prometheus, dogma)
        used = json.loads(dogma.kubectl_dogma("usage", "-o", "json"))
        spent = {(row["cycle"], row["outcome"]): row["gpuHours"] for row in used["byCycleAndOutcome"]}
        a_round = hours["train"] + hours["challenge"]
        assert spent == {
            ("evolve", "Promoted"): approx(2 * a_round + 2 * hours["challenge"]),
            ("evolve", "Failed"): hours["train"],
            ("evolve", "Held"): approx(a_round),
            (None, "Rejected"): Between(
                *(a_round + each + slack for each, slack in zip(lost_hours, (-1e-9, 1e-9), strict=True))
            ),
        }

        scrape_only(dogma.operators[0], dogma.start_operator())
        require(prometheus, dogma.namespace, expected)

        dogma.stop_operators()
        scrape_only(dogma.start_operator())
        asked = time.time()
        require(prometheus, dogma.namespace, expected)

        # The held candidate is judged again after this, and must be neither counted nor billed again.
        request = {"action": "rollback", "revision": dogma.pointer()["revision"]}
        dogma.client.patch(POINTERS, dogma.namespace, "dna", {"spec": {"request": request}})
        eventually(lambda: dogma.candidate("evolve-4")["reason"] == "Pinned")
        require(prometheus, dogma.namespace, lambda: expected(state=4, objective=1125, promoted=first))
        for name, value in {
            "dogma_last_promotion_timestamp_seconds": second,
            'dogma_verdicts_total{phase="Held"}': 1,
            "dogma_rollbacks_total": 1,
        }.items():
            assert [found for _, found in prometheus.query(name)] == [approx(value, abs=0.001)]

        dogma.client.delete(POINTERS, dogma.namespace, "dna")
        eventually(lambda: not prometheus.query('{pointer="dna"}'))


def check_the_rest_of_the_chart(prometheus, dogma):
    """What the alerts and the dashboard's variables select exists, and no label grows with history."""
    for rule in ALERTS.values():
        for selector in re.findall(r"dogma_\w+{.*?}", rule["expr"]):
            assert prometheus.query(selector), selector
    chosen = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found = prometheus.ask(f"label/{label}/values", **{"match[]": Template(selector).substitute(chosen)})
        chosen[label] = "|".join(found)
    assert list(chosen.values()) == ["dogma", dogma.namespace, "dna", "testPerplexity|validationPerplexity"]

    text = (
        urllib.request.urlopen(f"http://127.0.0.1:{dogma.operators[0].metrics_port}/metrics").read().decode()
    )
    assert not re.search("evolve|fresh|sha256", text)
    assert text.count('pointer="dna"') == 86
    linted = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert linted.returncode == 0, linted.stderr
