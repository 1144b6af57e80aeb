import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma.loop.runner import Failure
from dogma.observing import observe
from dogma.report import chart, tree
from dogma.report.figures import Point, Series, Step, gather
from dogma.report.page import render
from tests.report.support import blocks, long_run
from tests.support.world import register, scores


def steps(series):
    return [(step.position, step.objective) for step in series.live]


def test_the_live_line_follows_promotions_and_a_rollback(world):
    world.play(scores(8), scores(12), Failure("Crashed", "It crashed."), scores(4))
    world.request("rollback")
    [series] = gather(world.view, 10).series
    assert [(p.position, p.phase, p.objective, p.against) for p in series.points] == [
        (1, "Promoted", 10, None),
        (2, "Rejected", 15, 10),
        (4, "Withdrawn", 5, 10),
    ]
    assert steps(series) == [(1, 10), (4, 5), (4, 10)]


def test_each_policy_has_its_own_series_which_starts_from_the_live_models_new_score(world):
    world.play(scores(8))
    register(world.store, "data:2", held_out="other")
    world.pointer["heldOut"], world.scores["evolve-1"] = "data:2", scores(80)
    world.play(scores(40))
    figures = gather(world.view, 10)
    old, new = figures.series
    assert (old.held_out, steps(old)) == ("data:1", [(1, 10)])
    assert (new.held_out, steps(new)) == ("data:2", [(1, 100), (2, 50)])
    assert [point.against for point in new.points] == [100]
    assert figures.test_decisions == 1, "only those on today's test split count"
    assert render(figures).count("comparable with no other") == 2


def test_evidence_is_read_for_the_newest_and_for_models_that_still_matter(world):
    world.play(scores(5), *[scores(9)] * 4)
    observe.add(world.store, world.view.pointer, world.state.live.model.checkpoint, 7, {"factuality": 2})
    figures = gather(world.view, 1)
    assert [bool(c.status.probes) for c in figures.candidates] == [True, False, False, False, True]
    assert all(len(candidate.status.gates) == 8 for candidate in figures.candidates)
    assert (figures.observed_traces, figures.observed_failures) == (7, {"factuality": 2})


def test_an_interval_is_drawn_around_its_candidate(world):
    world.play(blocks(9, 1), blocks(8, 2))
    first, second = chart.lay_out(gather(world.view, 10).series[0]).marks
    assert first.whisker is None
    assert second.whisker[0] > second.y > second.whisker[1]


def test_a_pointer_can_be_reported_at_any_stage(world):
    world.settle()
    assert "No candidate has a score yet" in render(gather(world.view, 10))
    world.play(Failure("Crashed", "It crashed."), scores(None))
    world.cycle["rounds"] += 1
    world.settle(stop_at="train")
    page = render(gather(world.view, 10))
    assert all(words in page for words in ("It crashed.", "✗ metrics", "Training", "None yet"))


@given(st.lists(st.tuples(st.floats(-1e112, 1e112), st.booleans()), min_size=1, max_size=8))
def test_any_scores_fit_the_chart_in_their_order(verdicts):
    points = [
        Point(position=n, candidate="c", phase="Held", objective=j) for n, (j, _) in enumerate(verdicts)
    ]
    live = [Step(position=n, objective=j) for n, (j, is_live) in enumerate(verdicts) if is_live]
    laid = chart.lay_out(Series(policy="p", contract="c", held_out="h", points=points, live=live))
    heights = [mark.y for mark in sorted(laid.marks, key=lambda mark: mark.point.objective)]
    assert len(heights) == len(points) and heights == sorted(heights, reverse=True)
    assert all(chart.STRIP <= y <= chart.BOTTOM for y in heights)
    labels = [label for _, label in laid.y_ticks]
    assert len(set(labels)) == len(labels) >= 2


@pytest.fixture(scope="module")
def sample():
    return long_run(1).candidates[0]


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1, max_size=20))
def test_in_any_lineage_no_two_nodes_meet_and_the_live_ones_ancestors_are_on_top(sample, choices):
    candidates = [
        sample.replace(
            name=f"c{n}", parent=f"c{p % n}" if n and p else None, is_detailed=shown or n == len(choices) - 1
        )
        for n, (p, shown) in enumerate(choices)
    ]
    nodes = {node.candidate.name: node for node in tree.lay_out(candidates, candidates[-1].name).nodes}
    assert len({(node.x, node.y) for node in nodes.values()}) == sum(c.is_detailed for c in candidates)
    line = [candidates[-1]]
    while line[-1].parent:
        line.append(candidates[int(line[-1].parent[1:])])
    drawn = [(depth, nodes[c.name]) for depth, c in enumerate(line) if c.is_detailed]
    assert {node.y for _, node in drawn} == {0}
    for (near, child), (far, parent) in itertools.pairwise(drawn):
        assert (child.x - parent.x, child.skipped) == (tree.COLUMN, far - near - 1)
