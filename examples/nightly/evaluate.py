"""Scores a checkpoint of train.py on the held-out tickets."""

import csv
import json
import os
from pathlib import Path

IN, OUT = Path(os.environ["DOGMA_IN"]), Path(os.environ["DOGMA_OUT"])
model = json.loads((IN / "checkpoint/model.json").read_text())


def route(row: dict[str, str]) -> str:
    words = [row["channel"], *row["subject"].lower().split()]
    odds = {team: own["bias"] + sum(own["weights"].get(w, 0) for w in words) for team, own in model.items()}
    return max(odds, key=odds.__getitem__)


scores = []
for file in sorted((IN / "heldout/test").rglob("*.csv")):
    with file.open(newline="", encoding="utf-8-sig") as rows:
        scores += [route(row) == row["team"] for row in csv.DictReader(rows)]

result = {"metrics": {"testAccuracy": sum(scores) / len(scores)}, "scores": {"testAccuracy": scores}}
(OUT / "result.json").write_text(json.dumps(result))
