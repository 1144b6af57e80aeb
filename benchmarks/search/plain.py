"""Runs that search nothing, and random search."""

import random

from benchmarks.search.setting import Account, Bench, Outcome, Scalars, round_seed

POPULATION = 4


def one_run(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account = Account(bench)
    return account.close(account.train(start, bench.size.rounds, seed))


def one_run_as_rounds_begin(bench: Bench, start: Scalars, seed: int) -> Outcome:
    """A seed also draws the initial weights, so only this run differs from `in_rounds` in nothing but the rounds."""
    return one_run(bench, start, round_seed(seed, 0))


def in_rounds(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account = Account(bench)
    outputs = account.train_round(start, 0, seed, None)
    for number in range(1, bench.size.rounds):
        outputs = account.train_round(start, number, seed, outputs)
    return account.close(outputs)


def random_search(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account, rounds = Account(bench), bench.size.rounds // POPULATION
    trials = [account.train(scalars, rounds, seed) for scalars in population(bench, start, seed)]
    return account.close(min(trials, key=account.objective))


def population(bench: Bench, start: Scalars, seed: int, size: int = POPULATION) -> list[Scalars]:
    """The starting point, and random points within the loop's own bounds."""
    chance = random.Random(seed)
    return [start, *({name: _draw(bench, name, chance) for name in bench.bounds} for _ in range(size - 1))]


def _draw(bench: Bench, name: str, chance: random.Random) -> float:
    low, high = bench.bounds[name]
    return low * (high / low) ** chance.random() if name in bench.logarithmic else chance.uniform(low, high)
