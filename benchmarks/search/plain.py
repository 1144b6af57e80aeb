"""Runs that search nothing, and random search."""

import random

from benchmarks.search.setting import Account, Bench, Outcome, Scalars
from dogma_protocol.builtin import MUTATION_BOUNDS

POPULATION = 4
LOGARITHMIC = ("learningRate", "curriculumTemperature")


def one_run(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account = Account(bench)
    return account.close(account.train(start, bench.size.rounds, seed))


def in_rounds(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account = Account(bench)
    outputs = account.train_round(start, 0, seed, None)
    for number in range(1, bench.size.rounds):
        outputs = account.train_round(start, number, seed, outputs)
    return account.close(outputs)


def random_search(bench: Bench, start: Scalars, seed: int) -> Outcome:
    account, rounds = Account(bench), bench.size.rounds // POPULATION
    trials = [account.train(scalars, rounds, seed) for scalars in population(start, seed)]
    return account.close(min(trials, key=account.objective))


def population(start: Scalars, seed: int, size: int = POPULATION) -> list[Scalars]:
    """The starting point, and random points within the loop's own bounds."""
    chance = random.Random(seed)
    return [start, *({name: _draw(name, chance) for name in MUTATION_BOUNDS} for _ in range(size - 1))]


def _draw(name: str, chance: random.Random) -> float:
    low, high = MUTATION_BOUNDS[name]
    return low * (high / low) ** chance.random() if name in LOGARITHMIC else chance.uniform(low, high)
