"""The audit Job: does `IN/data/` overlap `IN/heldout/` or a probe's prompt?"""

import gc
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from dogma_corpus.holdings import Holdings, files_of
from dogma_corpus.overlap.detectors import thresholds
from dogma_corpus.overlap.homology import significant_score
from dogma_corpus.pieces import read_pieces
from dogma_corpus.rows import search
from dogma_corpus.shards import read_index
from dogma_corpus.staging import size_of
from dogma_corpus.suite import stored
from dogma_protocol import workload
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import AuditRequest, AuditResult, Overlap

OVERLAPS_SHOWN = 20
_PROGRESS_SECONDS = 0.25


def audit(
    request: AuditRequest, data: Path, held_out: Path, progress: Callable[[float, float], None]
) -> AuditResult:
    if request.version != (version := DETECTOR_VERSIONS[request.detector]):
        raise BadInputError(
            f"The audit asks for version {request.version} of the {request.detector} detector, but this is "
            f"version {version}. Run the audit from the same release as the operator."
        )
    splits = {split: held_out / split for split in ("validation", "test")} | stored.folders(held_out)
    total = max(_size(data), 1)
    min_score = significant_score(sum(map(_size, splits.values())), total)
    holdings = Holdings(splits, [request.detector], request.prompts, min_score)
    done = count = 0
    shown: list[Overlap] = []
    reported = time.monotonic()
    progress(0, total)
    for size, found, overlaps in _search(data, holdings):
        done, count = done + size, count + found
        shown += overlaps[: OVERLAPS_SHOWN - len(shown)]
        if time.monotonic() - reported > _PROGRESS_SECONDS:
            reported = time.monotonic()
            progress(done, total)
    progress(total, total)
    return AuditResult(
        detector=request.detector,
        version=version,
        thresholds=thresholds(request.detector, min_score) | search.THRESHOLDS,
        count=count,
        overlaps=shown,
        whole_files=holdings.opaque_files,
        whole_training_files=sum(
            len(files_of(data, s).opaque) for s in read_index(data).sources if s.kind == "files"
        ),
    )


def _size(split: Path) -> int:
    return sum(
        sum(map(size_of, files_of(split, source).files))
        if source.kind == "files"
        else (split / source.name / "symbols.bin").stat().st_size
        for source in read_index(split).sources
    )


def _search(data: Path, holdings: Holdings) -> Iterator[tuple[int, int, list[Overlap]]]:
    """For each stretch of the training data: its size, its number of findings, and the first of them."""
    for source in read_index(data).sources:
        if source.kind == "files":
            files = files_of(data, source)
            leaks = holdings.in_files(files)
            yield sum(map(size_of, files.files)), leaks.count, leaks.first(OVERLAPS_SHOWN)
            continue
        for batch, findings in holdings.in_pieces(read_pieces(data / source.name, f"{source.name}/")):
            size = sum(len(piece.symbols) for piece in batch)
            yield size, len(findings), [finding.to_overlap() for finding in findings[:OVERLAPS_SHOWN]]


def _work(folders: workload.Folders) -> None:
    gc.set_threshold(500_000)  # Rows come and go by the million, and hold no cycles.
    request = folders.request(AuditRequest)
    try:
        result = audit(request, folders.inputs / "data", folders.inputs / "heldout", folders.report_progress)
    except FileNotFoundError as error:
        raise BadInputError(f"{error.filename} is missing. Give the audit two built corpora.") from error
    folders.report_result(result)


if __name__ == "__main__":
    workload.run(_work)
