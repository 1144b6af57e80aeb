"""Lays out the lineage from left to right, with the live model's ancestors along the top."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from dogma.report.figures import Candidate

NODE_WIDTH, NODE_HEIGHT, COLUMN, ROW = 132, 58, 156, 70
STUB = 20


@dataclass(frozen=True)
class Node:
    candidate: Candidate
    x: int
    y: int
    edge: str  # A path from the nearest ancestor that is drawn. Only a root has none.
    skipped: int  # Generations on that edge that are not drawn.
    leads_to_live: bool


@dataclass(frozen=True)
class LineagePicture:
    nodes: list[Node]
    width: int
    height: int


def lay_out(candidates: Sequence[Candidate], live: str | None) -> LineagePicture:
    """Draws the detailed ones. Parents come before their children, so nothing here recurses."""
    anchors: dict[str | None, tuple[str | None, int]] = {}  # Where a child's edge would start.
    above: dict[str, tuple[str | None, int]] = {}
    columns: dict[str | None, int] = {None: -1}
    children: dict[str | None, list[str]] = defaultdict(list)
    for candidate in candidates:
        name, (ancestor, skipped) = candidate.name, anchors.get(candidate.parent, (None, 0))
        anchors[name] = (name, 0) if candidate.is_detailed else (ancestor, skipped + 1)
        if candidate.is_detailed:
            above[name], columns[name] = (ancestor, skipped), columns[ancestor] + 1
            children[ancestor].append(name)

    trunk = set()
    while live is not None and live in above:
        trunk.add(live)
        live = above[live][0]
    rows = _rows(children, columns, trunk)

    nodes = []
    for candidate in (candidate for candidate in candidates if candidate.is_detailed):
        name, (ancestor, skipped) = candidate.name, above[candidate.name]
        x, y, edge = columns[name] * COLUMN, rows[name] * ROW, ""
        if ancestor is None and skipped:  # It is no root, so an edge comes in from beyond the picture.
            edge = f"M{-STUB} {y + NODE_HEIGHT // 2}H{x}"
        elif ancestor is not None:
            start, bend = x - COLUMN + NODE_WIDTH, x - (COLUMN - NODE_WIDTH) // 2
            edge = f"M{start} {rows[ancestor] * ROW + NODE_HEIGHT // 2}H{bend}V{y + NODE_HEIGHT // 2}H{x}"
        nodes.append(Node(candidate, x, y, edge, skipped, name in trunk))
    return LineagePicture(
        nodes,
        max((node.x for node in nodes), default=0) + NODE_WIDTH,
        max((node.y for node in nodes), default=0) + NODE_HEIGHT,
    )


def _rows(
    children: dict[str | None, list[str]], columns: dict[str | None, int], trunk: set[str]
) -> dict[str, int]:
    """Each line of descent takes one row, below all that is drawn in its columns. Later branches go first."""

    def in_order(parent: str | None) -> list[str]:
        return sorted(children[parent], key=lambda name: (name not in trunk, not children[name]))

    rows: dict[str, int] = {}
    free: dict[int, int] = defaultdict(int)
    starts = [(name, 0) for name in reversed(in_order(None))]
    while starts:
        name, least = starts.pop()
        line, branches = [name], list[str]()
        while heirs := in_order(line[-1]):
            line.append(heirs[0])
            branches += reversed(heirs[1:])
        row = max(least, *(free[columns[member]] for member in line))
        for member in line:
            rows[member], free[columns[member]] = row, row + 1
        starts += [(branch, row + 1) for branch in branches]
    return rows
