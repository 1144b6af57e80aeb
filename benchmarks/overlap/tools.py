"""Runs DOGMA's commands and the peers' as users would, timing each whole process."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

THREADS = "2"
DOGMA = str(Path(sys.executable).with_name("dogma"))
# A child starts with its parent's peak memory, so a small process stands between us and the command.
_MEASURE = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{used.ru_maxrss} {used.ru_utime + used.ru_stime}")
sys.exit(code)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float


@dataclass(frozen=True)
class Search:
    seconds: float
    found: dict[str, float]  # For each flagged query, the percent identity of its best hit.


def run(work: Path, *command: str | Path, allowed: int = 0) -> Run:
    started = time.perf_counter()
    measured = [sys.executable, "-S", "-c", _MEASURE, work / "peak", *command]
    done = subprocess.run(measured, capture_output=True, text=True, check=False)
    if done.returncode not in (0, allowed):
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    kilobytes, cpu_seconds = map(float, (work / "peak").read_text().split())
    return Run(time.perf_counter() - started, kilobytes / 1024, done.stdout, cpu_seconds)


def dogma(work: Path, train: Path, queries: Path, *options: str) -> Search:
    done = run(work, DOGMA, "data", "overlap", train, queries, "-o", "json", *options, allowed=1)
    return Search(
        done.seconds, {o["evalId"]: 100 * o["identity"] for o in json.loads(done.output)["overlaps"]}
    )


def blastn(work: Path, train: Path, queries: Path, *options: str) -> Search:
    index = run(work, "makeblastdb", "-in", train, "-dbtype", "nucl", "-out", work / "db")
    settings = ["-task", "blastn", "-evalue", "1e-5", "-num_threads", THREADS, "-outfmt", "6 qseqid pident"]
    done = run(work, "blastn", "-db", work / "db", "-query", queries, *settings, *options)
    return Search(index.seconds + done.seconds, _best_hits(done.output))


def minimap2(work: Path, train: Path, queries: Path) -> Search:
    done = run(work, "minimap2", "-t", THREADS, "-k11", "-w5", "-m25", "-s40", train, queries)
    rows = (line.split("\t") for line in reversed(done.output.splitlines()))
    return Search(done.seconds, {row[0]: 100 * int(row[9]) / int(row[10]) for row in rows})


def mmseqs(work: Path, train: Path, queries: Path) -> Search:
    settings = ["--search-type", "3", "--threads", THREADS, "--format-output", "query,pident"]
    done = run(work, "mmseqs", "easy-search", queries, train, work / "hits", work / "mmseqs", *settings)
    return Search(done.seconds, _best_hits((work / "hits").read_text()))


def _best_hits(table: str) -> dict[str, float]:
    """Both tools list a query's best hit first."""
    return {name: float(identity) for name, identity in map(str.split, reversed(table.splitlines()))}


TOOLS: dict[str, Callable[[Path, Path, Path], Search]] = {
    "DOGMA `homology`": dogma,
    "`blastn -task blastn -evalue 1e-5`": blastn,
    "DOGMA `exact`": lambda *files: dogma(*files, "--detector", "exact"),
    "`minimap2 -k11 -w5 -m25 -s40`": minimap2,
    "`mmseqs easy-search`": mmseqs,
}
