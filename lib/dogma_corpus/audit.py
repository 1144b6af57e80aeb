"""The audit Job: does `IN/data/`, or any tree in `IN/versions/`, overlap `IN/heldout/` or a probe's prompt?"""

import gc
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from dogma_corpus.covering import Unit, Versions, mark_of
from dogma_corpus.files import size_of
from dogma_corpus.holdings import Holdings, files_of
from dogma_corpus.overlap.detectors import thresholds
from dogma_corpus.overlap.homology import significant_score
from dogma_corpus.pieces import Piece, read_pieces
from dogma_corpus.rows import search
from dogma_corpus.shards import read_index
from dogma_corpus.suite import stored
from dogma_protocol import series, workload
from dogma_protocol.builds import JointAuditResult
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import AuditRequest, AuditResult, Overlap

OVERLAPS_SHOWN = 20
_PROGRESS_SECONDS = 0.25

Progress = Callable[[float, float], None]


def audit(request: AuditRequest, data: Path, held_out: Path, progress: Progress) -> AuditResult:
    return _Auditor(request, held_out, _size(data), progress).search(data)[0]


def audit_versions(
    request: AuditRequest, folder: Path, held_out: Path, progress: Progress
) -> JointAuditResult:
    """Searches a few versions that hold every file. Any other has the findings of its files."""
    versions = Versions(folder)
    chosen = versions.cover()
    auditor = _Auditor(request, held_out, sum(map(versions.size, chosen)), progress, remembers=True)
    results: dict[str, AuditResult] = {}
    counts: dict[Unit, int] = {}
    examples: dict[Unit, list[Overlap]] = {}
    for digest, split in versions.laid_out(chosen):
        result, by_file = auditor.search(split)
        results[digest] = result.replace(overlaps=result.overlaps[:1])
        for path, unit in versions.units[digest].items():
            if counts.setdefault(unit, by_file[path]) and unit not in examples:
                start = path.removesuffix("symbols.bin")
                examples[unit] = [each for each in result.overlaps if each.train_id.startswith(start)][:1]
    opaque = max((result.whole_training_files for result in results.values()), default=0)
    for digest in versions.units.keys() - results.keys():
        units = [unit for unit in versions.units[digest].values() if unit in examples]
        shown = [example for unit in units for example in examples[unit]][:1]
        results[digest] = auditor.result(sum(counts[unit] for unit in units), shown, opaque)
    # If the later version overlaps, nothing here tells whether the earlier one does.
    results |= {
        tree: results[later] for tree, later in series.within(folder).items() if not results[later].count
    }
    overall = auditor.result(sum(counts.values()), [*chain(*examples.values())][:OVERLAPS_SHOWN], opaque)
    return JointAuditResult(**dict(overall), trees=results)


class _Auditor:
    def __init__(
        self,
        request: AuditRequest,
        held_out: Path,
        total: int,
        progress: Progress,
        *,
        remembers: bool = False,
    ) -> None:
        if request.version != (version := DETECTOR_VERSIONS[request.detector]):
            raise BadInputError(
                f"The audit asks for version {request.version} of the {request.detector} detector, but this is "
                f"version {version}. Run the audit from the same release as the operator."
            )
        splits = {split: held_out / split for split in ("validation", "test")} | stored.folders(held_out)
        self._request, self._held_size = request, sum(map(_size, splits.values()))
        self._holdings = Holdings(splits, [request.detector], request.prompts)
        self._progress, self._total, self._done = progress, max(total, 1), 0
        # By record, the lowest score at which it was found clean. Shards of two versions share most records.
        self._clean: dict[bytes, int] | None = {} if remembers else None
        progress(0, self._total)

    def search(self, data: Path) -> tuple[AuditResult, Counter[str]]:
        """With the number of findings in each file."""
        self._holdings.min_score = significant_score(self._held_size, max(_size(data), 1))
        by_file, shown, reported = Counter[str](), list[Overlap](), time.monotonic()
        for size, found, overlaps in self._stretches(data):
            self._done += size
            by_file.update(found)
            shown += overlaps[: OVERLAPS_SHOWN - len(shown)]
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                reported = time.monotonic()
                self._progress(self._done, self._total)
        self._progress(self._done or self._total, self._total)
        opaque = sum(len(files_of(data, s).opaque) for s in read_index(data).sources if s.kind == "files")
        return self.result(by_file.total(), shown, opaque), by_file

    def result(self, count: int, overlaps: list[Overlap], opaque: int) -> AuditResult:
        return AuditResult(
            detector=self._request.detector,
            version=self._request.version,
            thresholds=thresholds(self._request.detector, self._holdings.min_score) | search.THRESHOLDS,
            count=count,
            overlaps=overlaps,
            whole_files=self._holdings.opaque_files,
            whole_training_files=opaque,
        )

    def _stretches(self, data: Path) -> Iterator[tuple[int, Counter[str], list[Overlap]]]:
        """For each stretch of the training data: its size, its findings by file, and the first of them."""
        for source in read_index(data).sources:
            if source.kind == "files":
                files = files_of(data, source)
                leaks = self._holdings.in_files(files)
                yield sum(map(size_of, files.files)), leaks.by_file(), leaks.first(OVERLAPS_SHOWN)
                continue
            pieces = self._not_cleared(read_pieces(data / source.name, f"{source.name}/"))
            for batch, findings in self._holdings.in_pieces(pieces):
                if self._clean is not None:
                    hit = {finding.train.symbols for finding in findings}
                    clean = (mark_of(piece) for piece in batch if piece.symbols not in hit)
                    self._clean |= dict.fromkeys(clean, self._holdings.min_score)
                yield (
                    sum(len(piece.symbols) for piece in batch),
                    Counter({f"{source.name}/symbols.bin": len(findings)}),
                    [finding.to_overlap() for finding in findings[:OVERLAPS_SHOWN]],
                )

    def _not_cleared(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if self._clean and self._clean.get(mark_of(piece), math.inf) <= self._holdings.min_score:
                self._done += len(piece.symbols)
            else:
                yield piece


def _size(split: Path) -> int:
    return sum(
        sum(map(size_of, files_of(split, source).files))
        if source.kind == "files"
        else (split / source.name / "symbols.bin").stat().st_size
        for source in read_index(split).sources
    )


def _work(folders: workload.Folders) -> None:
    gc.set_threshold(500_000)  # Rows come and go by the million, and hold no cycles.
    request = folders.request(AuditRequest)
    try:
        data, held_out = folders.inputs / "data", folders.inputs / "heldout"
        if data.exists():
            result = audit(request, data, held_out, folders.report_progress)
        else:
            result = audit_versions(request, folders.inputs, held_out, folders.report_progress)
    except FileNotFoundError as error:
        raise BadInputError(f"{error.filename} is missing. Give the audit two built corpora.") from error
    folders.report_result(result)


if __name__ == "__main__":
    workload.run(_work)
