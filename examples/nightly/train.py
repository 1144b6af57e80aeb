"""Trains a naive Bayes classifier that routes a ticket to a team, from its channel and its subject."""

import csv
import hashlib
import json
import math
import os
from collections import Counter, defaultdict
from pathlib import Path

IN, OUT = Path(os.environ["DOGMA_IN"]), Path(os.environ["DOGMA_OUT"])
smoothing = json.loads((IN / "request.json").read_text())["hyperparameters"]["smoothing"]

tickets: Counter[str] = Counter()
counts: dict[str, Counter[str]] = defaultdict(Counter)
for file in sorted((IN / "data/tickets").rglob("*.csv")):
    with file.open(newline="", encoding="utf-8-sig") as rows:
        for row in csv.DictReader(rows):
            tickets[row["team"]] += 1
            counts[row["team"]].update([row["channel"], *row["subject"].lower().split()])

vocabulary = sorted(set().union(*counts.values()))
model = {}
for team, seen in counts.items():
    total = seen.total() + smoothing * len(vocabulary)
    weights = {word: math.log((seen[word] + smoothing) / total) for word in vocabulary}
    model[team] = {"bias": math.log(tickets[team] / tickets.total()), "weights": weights}

(OUT / "checkpoint").mkdir()
(OUT / "checkpoint/model.json").write_text(json.dumps(model))
result = {
    "hyperparameters": {"smoothing": smoothing},
    "drawn": {"tickets": tickets.total()},
    "codeRevision": hashlib.sha256(Path(__file__).read_bytes()).hexdigest(),
}
(OUT / "result.json").write_text(json.dumps(result))
