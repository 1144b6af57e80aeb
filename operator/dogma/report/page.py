"""Renders figures as one HTML page. Its policy lets it load nothing, and run only its own filter."""

import base64
import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from dogma.api.pointer import Elite
from dogma.report import chart, tree
from dogma.report.figures import Figures
from dogma.report.story import Comparison
from dogma_protocol.records import short
from dogma_protocol.wording import clipped, counted, listed, visible

ROWS_IN_A_GROUP = 200
MOST_CHARTS = 12
MOST_PROBES = 48
MOST_STEPS = 50
LONGEST_OUTPUT = 2000
SIGNATURE = '<!doctype html><meta name="generator" content="dogma report">'


@dataclass(frozen=True)
class Grid:
    """The archive: a row for each set of features, and a column for each set of probes passed."""

    columns: list[tuple[str, ...]]
    rows: dict[tuple[str, ...], dict[tuple[str, ...], list[Elite]]]


def render(figures: Figures) -> str:
    templates = Environment(
        loader=PackageLoader("dogma.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": _number, "when": _when, "share": _share, "hours": _hours, "short": short}
    templates.filters |= {"settings": listed, "counted": counted, "cut": clipped}
    templates.globals |= {"chart": chart, "tree": tree, "MOST_PROBES": MOST_PROBES, "MOST_STEPS": MOST_STEPS}
    templates.globals |= {"LONGEST_OUTPUT": LONGEST_OUTPUT}
    script = files("dogma.report").joinpath("templates/filter.js").read_text(encoding="utf-8")
    promotions = [move for move in figures.history if move.action in ("promote", "approve", "import")]
    live, newest_first = figures.status.live, figures.candidates[::-1]
    points = [point for series in figures.series for point in series.points]
    return SIGNATURE + templates.get_template("page.html").render(
        figures=figures,
        status=figures.status,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        by_name={candidate.name: candidate for candidate in figures.candidates},
        last_promoted=promotions[-1].candidate if promotions else None,
        live=live.candidate if live else None,
        phases=Counter(candidate.status.phase for candidate in figures.candidates),
        blocking=Counter(
            g.name for c in figures.candidates for g in c.status.gates if not g.passed
        ).most_common(),
        charts=[
            [chart.lay_out(series, width) for width in (chart.WIDE, chart.NARROW)]
            for series in figures.series[::-1][:MOST_CHARTS]
        ],
        lineage=tree.lay_out(figures.candidates, live.candidate if live else None),
        differences={p.candidate: p.objective - p.against for p in points if p.against is not None},
        has_intervals=any(point.low is not None for point in points),
        grid=_grid(figures.status.archive),
        groups=[newest_first[n : n + ROWS_IN_A_GROUP] for n in range(0, len(newest_first), ROWS_IN_A_GROUP)],
    )


def _grid(archive: list[Elite]) -> Grid:
    rows: dict[tuple[str, ...], dict[tuple[str, ...], list[Elite]]] = defaultdict(lambda: defaultdict(list))
    for elite in archive:
        rows[tuple(elite.features)][tuple(elite.probes_passed)].append(elite)
    return Grid(
        sorted({tuple(e.probes_passed) for e in archive}, key=lambda names: (len(names), names)), rows
    )


def _visible(value: object) -> object:
    # Markup is what a template has rendered, from values that came through here.
    return visible(value, "\n\t") if type(value) is str else value


def _number(value: float | None, digits: int = 6) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.{digits}g}"


def _when(stamp: str) -> str:
    return f"{stamp[:10]} {stamp[11:19]} UTC"


def _share(than: Comparison) -> str:
    """A share of J, where that has a meaning."""
    change = abs(than.now - than.before)
    return f"{100 * change / abs(than.before):.3g}%" if than.before * than.now > 0 else f"{change:.4g}"


def _hours(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.0f} min" if hours >= 2 / 60 else f"{hours * 3600:.0f} s" if hours else "\N{EN DASH}"
