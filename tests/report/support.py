import math
import random

from dogma.report.figures import Point, Step, gather
from tests.support.world import World, scores


def blocks(perplexity, seed):
    """An evaluator's result with the loss of each block, from which an interval follows."""
    rng = random.Random(seed)
    noise = [rng.gauss(0, 0.05) for _ in range(15)]
    scored = {
        "totals": [math.log(perplexity) + sign * each for each in noise for sign in (1, -1)],
        "sizes": [1] * 30,
    }
    return scores(perplexity, blocks={"testPerplexity": scored, "validationPerplexity": scored})


def long_run(rounds, details=200):
    """Figures of many rounds, made from a real promotion and a real rejection. Every seventh is promoted."""
    world, rng = World(), random.Random(1)
    world.play(blocks(9, 1), blocks(8, 2), blocks(8.1, 3))
    figures = gather(world.view, details)
    candidates, points, steps, live, best = [], [], [], None, 12.0
    for number in range(1, rounds + 1):
        name, is_promoted = f"evolve-{number}", number % 7 == 1
        objective = best + (-rng.random() / number**0.8 if is_promoted else rng.expovariate(4))
        model = figures.candidates[1 if is_promoted else 2]
        status = model.status.replace(objective=objective)
        is_detailed = number > rounds - details or number == 2
        candidates.append(
            model.replace(name=name, round=number, parent=live, is_detailed=is_detailed, status=status)
        )
        points.append(
            Point(position=number, candidate=name, phase=status.phase, objective=objective, against=best)
        )
        if is_promoted:
            live, best = name, objective
            steps.append(Step(position=number, objective=best))
    return figures.replace(
        status=figures.status.replace(live=figures.status.live.replace(candidate=live, objective=best)),
        candidates=candidates,
        series=[figures.series[0].replace(points=points, live=steps)],
    )
