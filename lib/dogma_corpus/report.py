"""What a build read, cleaned, removed and set aside. It is no part of a corpus's digest."""

from datetime import datetime

from dogma_protocol.contract import Detector
from dogma_protocol.corpora import Split
from dogma_protocol.messages import Overlap
from dogma_protocol.records import Digest, Record, Stored


class FileReport(Record):
    name: str
    digest: Digest
    size: int


class Removal(Record):
    """What one source lost from one split."""

    split: Split
    symbols: int
    of: int
    findings: int
    rows: int = 0  # Of `kind: files`.
    overlaps: list[Overlap]  # The first few.


class SourceReport(Record):
    name: str
    files: list[FileReport]
    records: int
    symbols: int
    ambiguous: int
    fragments: int
    outside: int = 0
    empty: int = 0
    set_aside: int
    checkpoints: list[Digest]
    removed: list[Removal]
    rows: dict[Split, int] | None = None  # That were kept, of tables that were split.


class BuildReport(Stored):
    detectors: dict[Detector, int]
    thresholds: dict[str, float]
    excluded: dict[str, Digest]
    sources: list[SourceReport]
    warnings: list[str]
    input: Digest | None = None  # Of corpus.yaml's settings and of every file that it names.
    newest: datetime | None = None  # Of the rows that were split by time.
