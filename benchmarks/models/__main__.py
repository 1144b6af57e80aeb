"""The built-in model beside its peers, on a CPU. Rewrites the tables in docs/reference/speed.md.

Each measurement is saved as it is made, and a saved one is not made again. Exits 3 if time ran out first.
"""

import math
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from benchmarks.models import default_round, inference, quality, report, setting, throughput
from benchmarks.models.results import OutOfTime, Results


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--results", "saved", default="build/bench/models.json", type=click.Path(path_type=Path))
@click.option("--again", multiple=True, help="Forgets the results whose names begin so, such as `training`.")
@click.option("--minutes", default=math.inf, help="Starts no measurement that would end after this long.")
def main(data: Path, saved: Path, again: Sequence[str], minutes: float) -> None:
    if missing := [name for names in setting.FILES.values() for name in names if not (data / name).is_file()]:
        raise click.UsageError(f"{data} lacks {', '.join(missing)}. docs/reference/speed.md describes them.")
    results, machine = Results(saved, 60 * minutes), report.machine()
    if results.saved.setdefault("machine", machine) != machine:
        raise click.UsageError(f"{saved} was measured on {results.saved['machine']['text']} Delete it.")
    for prefix in again:
        results.forget(prefix)
    with tempfile.TemporaryDirectory() as folder:
        setting.write_corpus(data, Path(folder))
        try:
            report.publish("cpu", [machine["text"], *measure(results, Path(folder))])
        except OutOfTime:
            print("Out of time. Run it again to go on.", file=sys.stderr)
            sys.exit(3)


def measure(results: Results, corpus: Path) -> list[str]:
    cells = {
        (size, length): results.measure(
            f"training/{size}/{length}", partial(throughput.compare, corpus, size, length), 30 + size / 1e5
        )
        for size in throughput.LAYERS
        for length in throughput.LENGTHS
    }
    default = results.measure("default round", default_round.measure, 80)
    profiles = {
        size: results.measure(f"profile/{size}", partial(throughput.profile, corpus, size))
        for size in throughput.LAYERS
    }
    seconds = results.measure("generation", inference.generation, 30)
    peaks = results.measure("memory", inference.scoring_memory, 20)
    lstm = quality.best_lstm(results, corpus)
    ours = quality.shortest_round(results, corpus, quality.median(lstm, "bits"))
    targets = [
        *report.training_targets(cells),
        report.default_target(default),
        *report.inference_targets(seconds, peaks),
    ]
    return [
        report.table(report.TARGET_HEADINGS, [*targets, report.quality_target(ours)]),
        report.training_table(cells),
        report.quality_table(lstm, ours),
        report.profile_table(profiles),
    ]


if __name__ == "__main__":
    main()
