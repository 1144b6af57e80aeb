"""From raw results to the tables in docs/reference/speed.md."""

import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.models import inference, peers, quality
from benchmarks.models.results import Result
from dogma_model.hardware import thread_count

PAGE = Path(__file__).parents[2] / "docs/reference/speed.md"
Row = Sequence[str]
Cells = Mapping[tuple[int, int], Result]
TARGET_HEADINGS = ("what", "measured", "target", "met")


def machine() -> Result:
    names = re.findall(r"(?:model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{names[1]} (family {names[0]})" if len(names) > 1 else platform.machine()
    blas = ", ".join(pool.get("architecture", "") for pool in threadpool_info() if pool["user_api"] == "blas")
    packages = ("torch", "numpy", "numba", "transformers", "minGRU-pytorch", "mambapy")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return {"text": f"{cpu}, {thread_count()} threads, OpenBLAS's {blas} kernels; {versions}."}


def table(headings: Row, rows: Sequence[Row]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, rule, *rows))


def at_least(what: str, values: Sequence[float], target: float, form: str = "{:.2f}×") -> Row:
    met = sum(value >= target for value in values)
    verdict = "yes" if met == len(values) else f"**{met} of {len(values)}**" if met else "**no**"
    return what, ", ".join(map(form.format, values)), form.format(target), verdict


def at_most(what: str, value: float, target: float, form: str = "{:.2f}×") -> Row:
    return what, form.format(value), f"at most {form.format(target)}", "yes" if value <= target else "**no**"


def training_targets(cells: Cells) -> Iterator[Row]:
    def best_scan(cell: Result) -> float:
        return float(max(peer["rate"] for name, peer in cell["peers"].items() if name != peers.LSTM))

    each = list(cells.values())
    yield at_least(
        "training, over the best of minGRU and the Mambas", [c["rate"] / best_scan(c) for c in each], 3
    )
    yield at_least("training, over `nn.LSTM`", [c["rate"] / c["peers"][peers.LSTM]["rate"] for c in each], 1)
    for key, label in (("rate", "training"), ("float32", "training in float32")):
        shares = [c[key] * c["flops"] / c["machine"] for c in each]
        yield at_least(f"{label}, of the float32 matrix-product rate", shares, 0.8, "{:.0%}")
        yield at_least(f"scoring, over {label}", [c["scoring"] / c[key] for c in each], 3)


def default_target(result: Result) -> Row:
    steps, whole = (result[key] * result["flops"] / result["machine"] for key in ("rate", "with start"))
    what = f"`dogma run` with the default batch, of that product rate ({whole:.0%} with start-up)"
    return at_least(what, [steps], 0.75, "{:.0%}")


def inference_targets(seconds: Result, peaks: Result) -> Iterator[Row]:
    (short, long), (small, large) = inference.CONTEXTS, inference.SPLIT_MEGABYTES
    growth = peaks[str(large)] / peaks[str(small)]
    yield at_most(f"scoring's peak memory, {large} MB over {small} MB of data", growth, 1.02)
    growth = seconds[str(long)] / seconds[str(short)]
    yield at_most(f"a byte's time after {long:,} bytes, over that after {short}", growth, 1.1)
    what = f"generation ({seconds['ours'] * 1e6:.0f} µs a byte), over cached Mamba-2"
    yield at_least(what, [seconds["mamba"] / seconds["ours"]], 3)
    batching = inference.PROMPTS * seconds["ours"] / seconds["batched"]
    yield at_least(f"{inference.PROMPTS} prompts in a batch, over one at a time", [batching], 1)


def quality_target(ours: list[Result]) -> Row:
    share = quality.median(ours, "seconds") / quality.SECONDS
    return at_most("time to the LSTM's bits per byte, over its own", share, 1 / 4)


def training_table(cells: Cells) -> str:
    def both(result: Result) -> str:
        return f"{result['rate'] / 1000:.1f} ({result['float32'] / 1000:.1f})"

    each = list(cells.values())
    rows = [[peers.OURS, *map(both, each)]]
    rows += [[name, *(both(cell["peers"][name]) for cell in each)] for name in each[0]["peers"]]
    rows += [["DOGMA's scoring", *(f"{cell['scoring'] / 1000:.1f}" for cell in each)]]
    rows += [["float32 matrix products, GFLOP/s", *(f"{cell['machine'] / 1e9:.0f}" for cell in each)]]
    return table(["kB/s at best (in float32)", *(f"{p / 1e6:g} M × {length:,}" for p, length in cells)], rows)


def quality_table(lstm: list[Result], ours: list[Result]) -> str:
    def row(name: str, runs: list[Result]) -> Row:
        seconds = quality.median(runs, "seconds") if runs is ours else quality.SECONDS
        spent = f"{runs[0]['parameters']:,}", f"{seconds:.1f}", f"{quality.median(runs, 'bytes') / 1e6:.1f}"
        return name, *spent, *(f"{quality.median(runs, kind):.3f}" for kind in ("dna", "text", "bits"))

    rows = [row(f"LSTM, width {lstm[0]['width']}, rate {lstm[0]['rate']}", lstm), row(peers.OURS, ours)]
    return table(
        ["median of three seeds", "parameters", "s", "MB trained", "bits: DNA", "text", "mean"], rows
    )


def profile_table(profiles: Mapping[int, Result]) -> str:
    parts = next(iter(profiles.values()))
    rows = [[part, *(f"{shares[part]:.0%}" for shares in profiles.values())] for part in parts]
    return table(["share of a training step", *(f"{size / 1e6:g} M" for size in profiles)], rows)


def publish(marker: str, blocks: Sequence[str]) -> None:
    """Prints `blocks`, and puts them between the page's two comments for `marker`."""
    text, opening, closing = "\n\n".join(blocks), f"<!-- {marker}: begin -->", f"<!-- {marker}: end -->"
    print(text)
    before, rest = PAGE.read_text().split(opening)
    PAGE.write_text(f"{before}{opening}\n{text}\n{closing}{rest.split(closing)[1]}")
