"""A user's trainer and evaluator, sound unless FAULTS lists some: `python workloads.py train|judge`."""

import json
import os
import sys
from pathlib import Path

IN, OUT = Path(os.environ["DOGMA_IN"]), Path(os.environ["DOGMA_OUT"])
request = json.loads((IN / "request.json").read_text())
faults = os.environ.get("FAULTS", "").split()


def train():
    parent, used = IN / "parent/checkpoint/level", dict(request["hyperparameters"])
    if "hard-coded" in faults:
        used["rate"] = 0.5
    if parent.exists() and "cannot-resume" in faults:
        sys.exit("no optimizer state")
    if not parent.exists() and "needs-parent" in faults:
        sys.exit("nothing to fine-tune")
    step = used["rate"] + (0 if "echoed" in faults else used["decay"])
    if "coarse" in faults:
        step = step // 4 + 1
    level = float(parent.read_text()) - step * ("unchanged" not in faults) if parent.exists() else 900.0
    (OUT / "checkpoint").mkdir()
    (OUT / "checkpoint/level").write_text(str(level))
    if "unseeded" in faults:
        (OUT / "checkpoint/salt").write_bytes(os.urandom(16))
    if "link" in faults:
        (OUT / "checkpoint/latest").symlink_to("level")
    if "budget" in faults:
        sys.exit(f"\x1b[31mthe budget is {request['budget']}")
    return {
        "hyperparameters": used,
        "drawn": {"trian" if "source" in faults else "train": 100},
        "code_revision" if "snake-case" in faults else "codeRevision": "1",
        "loss": 0.25,
    }


def judge():
    if "crash" in faults:
        sys.exit("cannot load the model")
    level, contract = float((IN / "checkpoint/level").read_text()), request["contract"]
    level += os.getpid() * ("noisy" in faults)
    metrics = {"testPerplexity": level, "validationPerplexity": level}
    if "metrics" in faults:
        metrics = {"test_perplexity": level, "validationPerplexity": str(level)}
    if "impossible" in faults:
        metrics["testPerplexity"] = 0.5
    if "blind" in faults:
        metrics = dict.fromkeys(metrics, 5)
    passed = "true" if "quoted" in faults else "weak" not in faults
    probes = [
        {"name": probe["name"], "seed": seed, "passed": passed}
        for probe in contract["probes"]
        for seed in contract["seeds"]
    ]
    if "probes" in faults:
        probes = [p | {"name": p["name"].replace("self-", "self_"), "outputs": ""} for p in probes[1:]]
    metrics["eval_runtime"] = os.getpid()  # It varies, and no contract reads it.
    result = {"metrics": metrics, "probes": probes, "architecture": {"attention": False}}
    if "optional" in faults:
        result |= {"regression": [], "architecture": {"atention": False}, "resources": {"peakMemory": 1}}
    return result


result = {"train": train, "judge": judge}[sys.argv[1]]()
if "silent" not in faults:
    (OUT / "result.json").write_text(json.dumps(result))
