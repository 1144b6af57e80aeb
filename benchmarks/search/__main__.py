"""Does the loop find better models than other searches do, for the same training?

    python -m benchmarks.search --data FOLDER

FOLDER holds `genomes/` and `text/`. Every search uses the same trainer, counts the FLOPs that it
reports, chooses by the same J, and has its one chosen model scored on the sealed split.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.search import digits, optuna_tpe, plain, ray_tune, splice, targets
from benchmarks.search.cache import Cache
from benchmarks.search.setting import STARTS, Bench, Outcome, Scalars, Size, prepare

Search = Callable[[Bench, Scalars, int], Outcome]


def _loop(bench: Bench, start: Scalars, seed: int, *, share: int) -> Outcome:
    from benchmarks.search.loop import loop  # The other rows run without the engine.

    return loop(bench, start, seed, share=share)


GRID = {
    f"rate {rate}, dropout {dropout}": STARTS["good"] | {"learningRate": rate, "dropout": dropout}
    for dropout in (0, 0.1)
    for rate in (0.002, 0.004, 0.008, 0.016)
}
# How long a trial may grow decides much of what a pruning search finds, so each runs with two lengths.
SHARES = {"half": 2, "a quarter": 4}
PARTS: dict[str, dict[str, Search]] = {
    "fixed": {targets.ONE_RUN: plain.one_run},
    "rounds": {targets.IN_ROUNDS: plain.in_rounds, targets.SAME_WEIGHTS: plain.one_run_as_rounds_begin},
    "grid": {targets.GRID: plain.one_run},
    "random": {"random search": plain.random_search},
    "pbt": {"Ray Tune's PBT": ray_tune.pbt},
    "asha": {
        f"Ray Tune's ASHA, trials up to {n}": partial(ray_tune.asha, share=s) for n, s in SHARES.items()
    },
    "tpe": {f"Optuna's TPE, trials up to {n}": partial(optuna_tpe.tpe, share=s) for n, s in SHARES.items()},
    "loop": {targets.HALF_LOOP: partial(_loop, share=2), targets.LOOP: partial(_loop, share=1)},
}
OURS_ALONE = ("rounds", "grid")


def timed(search: Search, bench: Bench, start: Scalars, seed: int) -> Outcome:
    began = time.perf_counter()
    return search(bench, start, seed).replace(seconds=time.perf_counter() - began)


def print_row(label: str, start: str, runs: list[Outcome]) -> float:
    """Returns the mean of the seeds' bits."""
    bits = statistics.mean(run.bits for run in runs)
    cells = [
        label,
        start,
        f"{bits:.4f}",
        ", ".join(f"{run.bits:.4f}" for run in runs),
        f"{max(run.cost.training for run in runs):.3g}",
        f"{max(run.cost.evaluation for run in runs):.3g}",
        f"{statistics.median(run.seconds for run in runs):.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return bits


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--data", type=Path)
    task.add_argument("--digits", action="store_true", help="Another task, with scikit-learn's trainer.")
    task.add_argument("--splice", type=Path, metavar="TSV", help="A third, with PyTorch's SGD.")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    parser.add_argument("--starts", choices=STARTS, nargs="+", default=list(STARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--times", type=int, default=1, help="Multiplies the budget.")
    parser.add_argument("--width", type=int, default=Size().width)
    parser.add_argument("--cache", type=Path, help="Keeps every outcome but the loop's, for the next run.")
    return parser.parse_args()


def main() -> None:
    options = parse()
    os.environ["OMP_NUM_THREADS"] = "1"
    size, bits = Size(width=options.width, rounds=Size().rounds * options.times), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.data:
            bench = prepare(options.data, folder, size)
        else:
            bench = (
                digits.prepare(folder, size)
                if options.digits
                else splice.prepare(options.splice, folder, size)
            )
        cache = Cache(options.cache or bench.scratch(), bench)
        print("| search | start | sealed bits | by seed | training FLOPs | evaluation FLOPs | seconds |")
        print("|---|---|--:|---|--:|--:|--:|")
        for part in [part for part in options.only if options.data or part not in OURS_ALONE]:
            starts = GRID if part == "grid" else {name: bench.starts[name] for name in options.starts}
            for label, search in PARTS[part].items():
                for name, start in starts.items():
                    runs = []
                    for seed in options.seeds:
                        measure = partial(timed, search, bench, start, seed)
                        runs.append(measure() if part == "loop" else cache.get(measure, label, start, seed))
                    bits[label, name] = print_row(label, name, runs)
    verdicts = list((targets.judge if options.data else targets.judge_foreign)(bits))
    for target, figure, limit in verdicts:
        print(f"{'met' if figure <= limit else 'MISSED'}: {target}: {figure:.4f}, at most {limit:.4f}")
    sys.exit(any(figure > limit for _, figure, limit in verdicts))


if __name__ == "__main__":
    main()
