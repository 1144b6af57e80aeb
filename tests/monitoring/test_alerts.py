"""promtool's unit tests: each alert fires once, however many operators there are, and not without cause."""

import json
import re
import subprocess

import pytest

from tests.chart.release import BUCKET
from tests.infrastructure.kubernetes import CommandError
from tests.monitoring.prometheus import ALERTS, DASHBOARD, FILES, program

ENABLED = {"serviceMonitor": {"enabled": True}, "alerts": {"enabled": True}, "dashboard": {"enabled": True}}
JOB = "dogma.system"
POINTER = {"namespace": "lab", "pointer": "dna"}
ON, OFF = "1x1500", "0x1500"
BRIEFLY = "1x4 0x1500"


def series(name, values, instances="ab", **labels):
    """One sample a minute."""
    return [
        {
            "series": f"dogma_{name}{{{','.join(f'{k}={json.dumps(v)}' for k, v in every.items())}}}",
            "values": values,
        }
        for every in (labels | {"job": JOB, "instance": instance} for instance in instances)
    ]


def loop(name, values, instances="ab", **labels):
    return series(name, values, instances, **POINTER, **labels)


def condition(name, values, instances="ab"):
    return loop("pointer_condition", values, instances, condition=name)


def verdicts(phase, values, instances="ab"):
    return loop("verdicts_total", values, instances, phase=phase)


def answers(throttled):
    return series("api_answers_total", "0+100x30", code="2xx") + series(
        "api_answers_total", throttled, code="429"
    )


# By alert: the minute of the look, its labels, inputs that fire it, and inputs that must not.
CASES = {
    "DogmaPointerStalled": (
        16,
        POINTER,
        [
            condition("Stalled", ON),
            condition("Stalled", "1x6 stale", "a") + condition("Stalled", "_x9 1x30", "b"),  # A restart.
        ],
        [condition("Stalled", BRIEFLY) + condition("Ready", ON)],
    ),
    "DogmaNamespaceNotServed": (
        16,
        {"served": "lab"},
        [series("namespace_served", OFF, served="lab")],
        [series("namespace_served", "0x4 1x1500", served="lab")],
    ),
    "DogmaCycleStalled": (
        16,
        POINTER,
        [loop("cycles", ON, phase="Stalled") + condition("Stalled", OFF)],
        [
            loop("cycles", ON, phase="Stalled") + condition("Stalled", ON),
            loop("cycles", OFF, phase="Stalled") + loop("cycles", ON, phase="Running"),
        ],
    ),
    "DogmaRoundsFailing": (
        60,
        POINTER,
        [
            verdicts("Failed", "7x10 8x60") + verdicts("Rejected", "40x70"),
            verdicts("Failed", "7x10 stale", "a")
            + verdicts("Failed", "_x20 8x60", "b"),  # Failed between two pods.
        ],
        [
            verdicts("Failed", "7x10 8x60") + verdicts("Rejected", "40x20 41x50"),
            verdicts("Failed", "7x10 stale", "a") + verdicts("Failed", "_x20 7x60", "b"),  # Only a restart.
        ],
    ),
    "DogmaLiveModelUnproven": (
        121,
        POINTER,
        [condition("Unproven", ON)],
        [condition("Unproven", "1x60 0x70")],
    ),
    "DogmaRequestRefused": (
        11,
        POINTER,
        [condition("RequestRefused", ON)],
        [condition("RequestRefused", BRIEFLY)],
    ),
    "DogmaDeliveryBehind": (
        31,
        POINTER,
        [condition("Delivered", OFF) + condition("Ready", ON)],
        [
            condition("Delivered", ON) + condition("Ready", ON),
            condition("Delivered", OFF) + condition("Ready", OFF),
        ],
    ),
    "DogmaApprovalWaiting": (
        241,
        POINTER,
        [loop("candidates_held", ON) + loop("pointer_pinned", OFF)],
        [loop("candidates_held", ON) + loop("pointer_pinned", ON), loop("candidates_held", "0x100 1x200")],
    ),
    "DogmaPointerPinned": (
        1441,
        POINTER,
        [loop("pointer_pinned", ON)],
        [loop("pointer_pinned", "0x100 1x1400")],
    ),
    "DogmaCycleStagnant": (61, POINTER, [loop("cycles_stagnant", ON)], [loop("cycles_stagnant", OFF)]),
    "DogmaOperatorDown": (
        20,
        {"job": JOB},
        [series("queue_depth", "0x4 stale")],
        [series("queue_depth", "0x4 stale", "a") + series("queue_depth", OFF, "b")],
    ),
    "DogmaReconcileFailing": (
        20,
        {"job": JOB, "error": "StoreError"},
        [series("reconcile_errors_total", "0+1x30", error="StoreError")],
        [series("reconcile_errors_total", "0+9x4 36x30", error="StoreError")],
    ),
    "DogmaQueueStuck": (
        8,
        {"job": JOB},
        [series("queue_longest_wait_seconds", "0+60x10")],
        [series("queue_longest_wait_seconds", "40x10")],
    ),
    "DogmaApiTrouble": (
        20,
        {"job": JOB},
        [answers("0+20x30")],
        [answers("0+5x30") + series("api_answers_total", "0+90x30", code="409")],
    ),
    "DogmaWatchStalled": (
        20,
        {"job": JOB},
        [series("watch_missed_total", " ".join(str(minute // 2) for minute in range(30)), resource="pods")],
        [series("watch_missed_total", "0x5 9x30", resource="pods")],
    ),
}


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def promtool(*arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def objects(render):
    return render(BUCKET | {"monitoring": ENABLED | {"labels": {"release": "stack"}}})


@pytest.fixture(scope="module")
def rules(objects):
    [rule] = of_kind(objects, "PrometheusRule")
    return {rule["alert"]: rule for group in rule["spec"]["groups"] for rule in group["rules"]}


def test_the_rule_file_is_valid_and_the_chart_ships_all_of_it(rules):
    promtool("check", "rules", FILES / "alerts.yaml")
    assert rules.keys() == ALERTS.keys()


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_fires_once_and_only_with_cause(name, rules, tmp_path):
    minute, labels, firing, quiet = CASES[name]
    rule = rules[name]
    annotations = {
        key: re.sub(r"{{ \$labels\.(\w+) }}", lambda label: labels[label[1]], text)
        for key, text in rule["annotations"].items()
    }
    alert = {"exp_labels": labels | rule["labels"], "exp_annotations": annotations}
    tests = [
        {
            "interval": "1m",
            "input_series": inputs,
            "alert_rule_test": [
                {"eval_time": "1m", "alertname": name, "exp_alerts": []},
                {"eval_time": f"{minute}m", "alertname": name, "exp_alerts": alerts},
            ],
        }
        for cases, alerts in ((firing, [alert]), (quiet, []))
        for inputs in cases
    ]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dogma", "rules": [rule]}]}))
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yaml")


def test_the_service_monitor_finds_the_operator_and_names_the_job_that_the_alerts_select(objects, rules):
    [monitor] = of_kind(objects, "ServiceMonitor")
    [endpoint] = monitor["spec"]["endpoints"]
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    [service] = [each for each in of_kind(objects, "Service") if wanted <= each["metadata"]["labels"].items()]
    assert endpoint["port"] in [port["name"] for port in service["spec"]["ports"]]
    assert endpoint["honorLabels"] is True
    assert monitor["metadata"]["labels"]["release"] == "stack"
    selectors = [found for rule in rules.values() for found in re.findall(r"dogma_\w+(\S*)", rule["expr"])]
    assert all(
        found.startswith(f'{{job="{endpoint["relabelings"][0]["replacement"]}"') for found in selectors
    )


def test_the_dashboard_arrives_unchanged_with_panels_that_tile_its_grid(objects):
    [found] = [
        each for each in of_kind(objects, "ConfigMap") if "grafana_dashboard" in each["metadata"]["labels"]
    ]
    assert json.loads(found["data"]["dogma-promotion.json"]) == DASHBOARD
    boxes = [panel["gridPos"] for panel in DASHBOARD["panels"]]
    cells = [(b["y"] + y, b["x"] + x) for b in boxes for y in range(b["h"]) for x in range(b["w"])]
    assert sorted(cells) == [divmod(position, 24) for position in range(len(cells))]
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {"${datasource}"}


def test_nothing_needs_the_prometheus_operator_by_default_and_an_alert_can_be_left_out(render):
    assert not [each for each in render(BUCKET) if each["apiVersion"].startswith("monitoring.")]
    fewer = ENABLED | {"alerts": {"enabled": True, "disabled": ["DogmaPointerPinned"]}}
    [rule] = of_kind(render(BUCKET | {"monitoring": fewer}), "PrometheusRule")
    names = {each["alert"] for group in rule["spec"]["groups"] for each in group["rules"]}
    assert ALERTS.keys() - names == {"DogmaPointerPinned"}


@pytest.mark.parametrize(
    ("monitoring", "message"),
    [
        ({"alerts": {"enabled": True}}, "serviceMonitor.enabled=true too"),
        (
            ENABLED | {"alerts": {"enabled": True, "disabled": ["DogmaPinned"]}},
            "DogmaPinned, which is no alert",
        ),
        ({"serviceMonitor": {"interval": "10m"}}, "/monitoring/serviceMonitor/interval"),
    ],
)
def test_values_that_would_make_alerts_wrong_are_refused(render, monitoring, message):
    with pytest.raises(CommandError, match=message):
        render(BUCKET | {"monitoring": monitoring})
