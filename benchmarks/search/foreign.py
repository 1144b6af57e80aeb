"""What the tasks with a trainer that is not ours share: classified rows in NumPy files, and their evaluator."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar

import numpy as np

from benchmarks.search.setting import ROUND_STEPS, Bench, Scalars, built
from dogma_protocol.messages import Source
from dogma_protocol.records import Json
from dogma_protocol.workload import Folders


class Foreign(Bench, ABC):
    rows: ClassVar[dict[str, int]]  # Of each split.
    forward_flops: ClassVar[int]  # For one row.
    amount: ClassVar = "steps"

    @abstractmethod
    def losses(self, checkpoint: Path, split: Path) -> np.ndarray:
        """In nats, for each row."""

    @property
    def stages(self) -> dict[str, Callable[[Folders], None]]:
        return {"train": self.fit, "challenge": self._evaluate}

    def budget(self, steps: int) -> Json:
        return {"steps": steps}

    def perplexity(self, outputs: Path, split: str) -> float:
        return float(np.exp(self.losses(outputs / "checkpoint", self.folder / split).mean()))

    def scoring_flops(self, outputs: Path, *splits: str) -> float:
        return self.forward_flops * sum(self.rows[split] for split in splits)

    def specs(self, start: Scalars) -> tuple[Json, Json]:
        pointer, cycle = super().specs(start)
        pointer["contract"] |= {"forbidAttention": False, "minRealShare": 0, "overlapDetector": "none"}
        return pointer | {"evaluator": {"command": ["evaluate"]}}, cycle | {
            "trainer": {"command": ["train"]},
            "mutations": {name: {"min": low, "max": high} for name, (low, high) in self.bounds.items()},
            "trialBudget": self.budget(ROUND_STEPS // 8),
        }

    def _evaluate(self, folders: Folders) -> None:
        metrics, blocks = {}, {}
        for split in ("validation", "test"):
            nats = self.losses(folders.inputs / "checkpoint", folders.inputs / "heldout" / split)
            metrics[f"{split}Perplexity"] = math.exp(nats.mean())
            blocks[f"{split}Perplexity"] = {"totals": nats.tolist(), "sizes": [1] * len(nats)}
        (folders.outputs / "result.json").write_text(json.dumps({"metrics": metrics, "blocks": blocks}))


def build(folder: Path, table: np.ndarray, rows: Mapping[str, int], origin: str) -> list[Source]:
    """Gives each split its number of `rows`, in the table's order."""
    sources = []
    for split, part in zip(rows, np.split(table, np.cumsum(list(rows.values()))), strict=False):
        np.save(folder / f"{split}.npy", part)
        known = {"name": split, "path": f"{split}.npy", "split": split}
        sources.append(known | {"kind": "files", "provenance": "real", "origin": origin})
    (folder / "corpus.yaml").write_text(json.dumps({"name": "search", "version": "1", "sources": sources}))
    return built(folder)
