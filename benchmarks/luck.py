"""How often gate 8 promotes by luck, and how often it misses a real gain: `python -m benchmarks.luck`.

A Cycle is one live model and 100 challengers that are just as good. All face the same scores of the live model.
"""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dogma.rules.noise import Difference, compare, confidence_at
from dogma_protocol.contract import RECURSIVE_V2, Metric
from dogma_protocol.messages import BlockScores, ChallengeResult

Doubles = NDArray[np.float64]
Random = np.random.Generator
Errors = Callable[[Random, int, int], Doubles]  # By model and block, with mean 0.

CHALLENGERS, HARDEST_LOOK, GAIN = 100, 20, 5
LOSS = RECURSIVE_V2.replace(metrics=[Metric(name="testLoss")], probes=[])
PERPLEXITY = RECURSIVE_V2.replace(probes=[])


def normal(random: Random, models: int, blocks: int) -> Doubles:
    return random.normal(size=(models, blocks))


def autoregressive(correlation: float) -> Errors:
    def errors(random: Random, models: int, blocks: int) -> Doubles:
        values = normal(random, blocks, models)
        for block in range(1, blocks):
            values[block] = correlation * values[block - 1] + math.sqrt(1 - correlation**2) * values[block]
        return values.T

    return errors


def records(length: int, shared: float = 0.5) -> Errors:
    def errors(random: Random, models: int, blocks: int) -> Doubles:
        common = normal(random, models, blocks // length + 1).repeat(length, 1)[:, :blocks]
        return math.sqrt(shared) * common + math.sqrt(1 - shared) * normal(random, models, blocks)

    return errors


def result(totals: Doubles, sizes: Doubles, strata: list[int], name: str = "testLoss") -> ChallengeResult:
    mean = float(totals.sum() / sizes.sum())
    blocks = BlockScores.model_construct(totals=totals.tolist(), sizes=sizes.tolist(), strata=strata)
    value = math.exp(mean) if name.endswith("Perplexity") else mean
    return ChallengeResult(metrics={name: value}, blocks={name: blocks})


@dataclass(frozen=True)
class Scenario:
    """`errors` are of each block's mean."""

    name: str
    blocks: int = 512
    errors: Errors = normal
    live_errs: bool = True  # If not, the differences keep the errors' skew, and the looks are independent.
    spread_of_sizes: float = 0
    by_source: Doubles | float = 0  # How a challenger's mean differs from block to block; 0 in all.
    strata: list[int] = field(default_factory=list)

    def models(self, random: Random, challengers: int, gain: float = 0) -> list[ChallengeResult]:
        """The live model comes first."""
        sizes = np.random.default_rng(0).lognormal(5, self.spread_of_sizes, self.blocks).round() + 1
        means = self.errors(random, 1 + challengers, self.blocks)
        means[0] *= self.live_errs
        means[1:] += self.by_source - gain
        return [result((20 + row) * sizes, sizes, self.strata) for row in means]


@dataclass(frozen=True)
class RightOrWrong(Scenario):
    """Scores of 0 or 1. On half of the examples the answer is a matter of chance."""

    def models(self, random: Random, challengers: int, gain: float = 0) -> list[ChallengeResult]:
        chances = np.tile([0.5, 0], (1 + challengers, self.blocks // 2))
        shift = gain * (chances > 0)
        chances[0] += shift[0]
        chances[1:] -= shift[1:]
        rows = (random.random(chances.shape) < chances).astype(float)
        return [
            ChallengeResult.model_construct(
                metrics={"testLoss": float(row.mean())}, scores={"testLoss": row.tolist()}
            )
            for row in rows
        ]


def _skewed(random: Random, models: int, blocks: int) -> Doubles:
    return random.exponential(size=(models, blocks)) - 1


def _lognormal(random: Random, models: int, blocks: int) -> Doubles:
    return random.lognormal(size=(models, blocks)) - math.exp(0.5)


SCENARIOS = [
    Scenario("independent"),
    Scenario("independent, live model exact", live_errs=False),
    Scenario("independent", 60),
    Scenario("independent", 8),
    Scenario("AR(1) 0.5", errors=autoregressive(0.5)),
    Scenario("AR(1) 0.8", errors=autoregressive(0.8)),
    Scenario("AR(1) 0.8", 100, autoregressive(0.8)),
    Scenario("records of 4 blocks", errors=records(4)),
    Scenario("records of 16 blocks", errors=records(16)),
    Scenario("records of 8 blocks", 100, records(8)),
    Scenario("heavy tails, t(3)", errors=lambda random, *shape: random.standard_t(3, shape)),
    Scenario("exponential", errors=_skewed),
    Scenario("exponential, live model exact", errors=_skewed, live_errs=False),
    Scenario("lognormal, live model exact", errors=_lognormal, live_errs=False),
    Scenario("unequal sizes", spread_of_sizes=1),
    Scenario("two sources", by_source=np.repeat([1.0, -3.0], [384, 128]), strata=[384, 128]),
    RightOrWrong("0/1 scores", 1000),
    RightOrWrong("0/1 scores", 60),
]


def promotes(ours: ChallengeResult, live: ChallengeResult, look: int) -> bool:
    found = compare(LOSS, ours, live)
    assert isinstance(found, Difference), found
    return found.interval(confidence_at(look))[1] < 0


def luck(scenario: Scenario, cycles: int, seed: int = 1) -> float:
    """The share of Cycles that promote any challenger."""
    random, lucky = np.random.default_rng(seed), 0
    for _ in range(cycles):
        live, *challengers = scenario.models(random, CHALLENGERS)
        # An interval holds its estimate, so one that is behind need not be tried.
        bar = live.metrics["testLoss"] or 0
        ahead = ((look, c) for look, c in enumerate(challengers, 1) if (c.metrics["testLoss"] or 0) < bar)
        lucky += any(promotes(ours, live, look) for look, ours in ahead)
    return lucky / cycles


def power(scenario: Scenario, pairs: int, seed: int = 2) -> float:
    """The share of challengers that go live, if each is better by five of the true standard errors."""
    random = np.random.default_rng(seed)
    equal = [[model.metrics["testLoss"] or 0 for model in scenario.models(random, 1)] for _ in range(pairs)]
    gain = GAIN * float(np.diff(equal).std())
    drawn = (scenario.models(random, 1, gain) for _ in range(pairs))
    return sum(promotes(ours, live, HARDEST_LOOK) for live, ours in drawn) / pairs


def real_scenarios(results: list[ChallengeResult]) -> Iterator[Scenario]:
    """The differences between each real model and the next, less their mean in each source.

    Runs of eight blocks are drawn again within their source, which keeps tails, skew and near correlations.
    """
    scored = [result.blocks["testPerplexity"] for result in results]
    sizes, strata = np.array(scored[0].sizes, float), scored[0].strata or [len(scored[0].sizes)]
    starts, lengths = np.repeat(np.cumsum([0, *strata[:-1]]), strata), np.repeat(strata, strata)
    for number, totals in enumerate(np.diff([blocks.totals for blocks in scored], axis=0), 1):
        centred = totals - (np.bincount(starts, totals)[starts] / lengths)

        def errors(random: Random, models: int, blocks: int, centred: Doubles = centred) -> Doubles:
            jumps = random.integers(1 << 30, size=(models, blocks // 8 + 1)).repeat(8, 1)[:, :blocks]
            return centred[starts + (np.arange(blocks) + jumps) % lengths] / centred.std()

        yield Scenario(f"real models {number} and {number + 1}", len(sizes), errors, False, strata=strata)


def milliseconds() -> float:
    """For one comparison under the default contract, at the most blocks that the built-in evaluator reports."""
    random, sizes = np.random.default_rng(0), np.full(512, 512.0)

    def model() -> ChallengeResult:
        first, second = (
            result(random.normal(700, 9, 512), sizes, [384, 128], m.name) for m in PERPLEXITY.metrics
        )
        return ChallengeResult(metrics=first.metrics | second.metrics, blocks=first.blocks | second.blocks)

    ours, theirs, started = model(), model(), time.process_time()
    for _ in range(1000):
        compare(PERPLEXITY, ours, theirs)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", nargs="*", type=Path, help="the built-in evaluator's, to draw from instead"
    )
    parser.add_argument("--cycles", type=int, default=1000)
    options = parser.parse_args()
    results = [ChallengeResult.model_validate(json.loads(path.read_bytes())) for path in options.results]
    print(
        "| differences | blocks | Cycles that promote by luck | real gains that go live |\n|---|--:|--:|--:|"
    )
    for scenario in real_scenarios(results) if results else SCENARIOS:
        lucky, found = luck(scenario, options.cycles), power(scenario, 2 * options.cycles)
        print(f"| {scenario.name} | {scenario.blocks} | {lucky:.1%} | {found:.0%} |", flush=True)
    print(f"\nOne comparison takes {milliseconds():.2f} ms of CPU.")


if __name__ == "__main__":
    main()
