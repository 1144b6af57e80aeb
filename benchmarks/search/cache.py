"""Outcomes that do not depend on the engine, kept so that each is measured once."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.search.setting import Bench, Outcome
from dogma_protocol.records import canonical, digest_of, hex_of
from dogma_protocol.workload import code_revision

_SAMPLE_STEPS = 16


class Cache:
    def __init__(self, folder: Path, bench: Bench) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # A few steps stand for the corpus, the model, the scoring and the libraries: a change there shows here.
        sample = bench.perplexity(bench.train(bench.starts["good"], _SAMPLE_STEPS, seed=0), "validation")
        self._folder = folder
        self._setting = [code_revision("dogma_trainer"), sample, bench.size.to_json()]

    def get(self, measure: Callable[[], Outcome], *key: object) -> Outcome:
        path = self._folder / f"{hex_of(digest_of(canonical([self._setting, key])))}.json"
        if not path.exists():
            outcome, unfinished = measure(), path.with_suffix(".part")
            unfinished.write_bytes(outcome.to_bytes())
            unfinished.replace(path)
        return Outcome.model_validate_json(path.read_bytes())
