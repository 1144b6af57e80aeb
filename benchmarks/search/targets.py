"""What the loop must reach, judged on the rows that were measured."""

from collections.abc import Iterator, Mapping

ONE_RUN, IN_ROUNDS, LOOP, HALF_LOOP = "one run", "one run in rounds", "the loop", "the loop, half the compute"
GRID, SAME_WEIGHTS = "grid", "one run from the rounds' first weights"
_ROUNDS_TOLERANCE, _GRID_TOLERANCE = 0.005, 0.02


def judge(bits: Mapping[tuple[str, str], float]) -> Iterator[tuple[str, float, float]]:
    """Each target's name, the figure, and the most that it may be. `bits` is by search and start."""
    grid = [value for (search, _), value in bits.items() if search == GRID]
    for (search, start), value in bits.items():
        if search == IN_ROUNDS and (ONE_RUN, start) in bits:
            yield f"{start}: rounds against one run", value, bits[ONE_RUN, start] + _ROUNDS_TOLERANCE
        elif search == LOOP and start == "good" and (ONE_RUN, start) in bits:
            yield f"{start}: the loop against one run", value, bits[ONE_RUN, start]
        elif search == LOOP and start != "good" and grid:
            yield f"{start}: the loop against the grid's best", value, min(grid) + _GRID_TOLERANCE
        elif search not in (ONE_RUN, IN_ROUNDS, SAME_WEIGHTS, LOOP, HALF_LOOP) and (HALF_LOOP, start) in bits:
            yield f"{start}: half the compute against {search}", bits[HALF_LOOP, start], value


def judge_foreign(bits: Mapping[tuple[str, str], float]) -> Iterator[tuple[str, float, float]]:
    for (search, start), value in bits.items():
        if search not in (ONE_RUN, LOOP, HALF_LOOP) and (LOOP, start) in bits:
            yield f"{start}: equal compute against {search}", bits[LOOP, start], value
