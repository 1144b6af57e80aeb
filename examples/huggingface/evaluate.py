"""Scores a sentence encoder as a ticket router: a ticket goes to the team whose name lies closest."""

import json
import os
import random
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

IN, OUT = Path(os.environ["DOGMA_IN"]), Path(os.environ["DOGMA_OUT"])
LEAST_AGREEMENT = 0.8

contract = json.loads((IN / "request.json").read_text())["contract"]
tokenizer = AutoTokenizer.from_pretrained(IN / "checkpoint")
# A checkpoint is a candidate's word: safetensors cannot run code, as a pickle can.
model = AutoModel.from_pretrained(IN / "checkpoint", use_safetensors=True).eval()
splits = {
    split: [
        json.loads(line)
        for file in sorted((IN / "heldout" / split).rglob("*.jsonl"))
        for line in file.read_text(encoding="utf-8").splitlines()
    ]
    for split in ("validation", "test")
}
teams = sorted({ticket["team"] for tickets in splits.values() for ticket in tickets})


@torch.inference_mode()
def embed(texts: list[str]) -> torch.Tensor:
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
    return torch.nn.functional.normalize(states.sum(1))


def route(texts: list[str]) -> list[str]:
    vectors = torch.cat([embed(texts[first : first + 64]) for first in range(0, len(texts), 64)])
    return [teams[best] for best in (vectors @ embed(teams).T).argmax(1)]


def with_typo(text: str, rng: random.Random) -> str:
    at = rng.randrange(len(text))
    return text[:at] + text[at + 1 :]


result: dict[str, Any] = {"metrics": {}, "scores": {}, "regressions": [], "probes": []}
for split, tickets in splits.items():
    routed = route([ticket["text"] for ticket in tickets])
    right = [team == ticket["team"] for team, ticket in zip(routed, tickets, strict=True)]
    result["metrics"][f"{split}Accuracy"] = sum(right) / len(right)
    result["scores"][f"{split}Accuracy"] = right
    result["regressions"] += [
        {"name": f"{split}-{number}", "passed": right[number], "critical": True}
        for number, ticket in enumerate(tickets)
        if ticket.get("critical")
    ]

texts = [ticket["text"] for ticket in splits["test"]]
clean = route(texts)
for seed in contract["seeds"]:
    rng = random.Random(seed)
    noisy = route([with_typo(text, rng) for text in texts])
    same = sum(a == b for a, b in zip(clean, noisy, strict=True)) / len(texts)
    output = f"{same:.0%} of the tickets keep their team when a character is dropped"
    result["probes"].append(
        {"name": "survives-typos", "seed": seed, "passed": same >= LEAST_AGREEMENT, "output": output}
    )

result["architecture"] = {"features": [model.config.model_type]}
(OUT / "result.json").write_text(json.dumps(result))
