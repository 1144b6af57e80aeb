"""corpus.yaml."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dogma_corpus.blocks import BLOCK
from dogma_corpus.formats import SEQUENCE_FORMATS, Format
from dogma_protocol import documents
from dogma_protocol.contract import Detector
from dogma_protocol.corpora import LATEST, NAME_PATTERN, VERSION_PATTERN, Kind, Split
from dogma_protocol.documents import Document, FieldError
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Provenance
from dogma_protocol.records import Record, exact


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value[:80]!a} cannot be used. {advice}")
        return value

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_PLAIN = "Use up to 63 letters, digits, dots, dashes or underscores, beginning with a letter or digit."
Name = Annotated[str, _shaped(NAME_PATTERN, _PLAIN.replace("letters", "lower-case letters"))]
Version = Annotated[str, _shaped(rf"(?!{LATEST}$){VERSION_PATTERN}", f"{_PLAIN} `{LATEST}` is taken.")]
SourceName = Annotated[str, _shaped(rf"(?!index\.json$){VERSION_PATTERN}", _PLAIN)]
CorpusReference = Annotated[str, _shaped(f"{NAME_PATTERN}:{VERSION_PATTERN}", "Write name:version.")]
Text = Annotated[str, Field(min_length=1, max_length=4096)]


class SplitSpec(Record):
    validation: float = Field(0.05, ge=0, le=1)
    test: float = Field(0.05, ge=0, le=1)
    sealed: float = Field(0, ge=0, le=1)
    seed: int = 1
    max_symbols: int = Field(5_000_000, ge=1)
    block_symbols: int = Field(BLOCK, ge=64, le=1 << 20)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (total := exact(self.validation) + exact(self.test) + exact(self.sealed)) > 1:
            raise ValueError(f"the shares add up to {float(total):g}. Lower them to at most 1 in all.")
        return self


def _named(value: Any) -> Any:
    """A chromosome may be called 8."""
    return [
        str(each) if type(each) is int else each for each in (value if isinstance(value, list) else [value])
    ]


Places = Annotated[list[Text], BeforeValidator(_named)]  # Records' names and BED files.


class HoldOut(Record):
    test: Places = []
    validation: Places = []
    sealed: Places = []

    def by_split(self) -> dict[Split, list[str]]:
        places: dict[Split, list[str]] = {
            "test": self.test,
            "validation": self.validation,
            "sealed": self.sealed,
        }
        return {split: named for split, named in places.items() if named}


class SourceSpec(Record):
    name: SourceName
    path: Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)]
    kind: Kind
    provenance: Provenance
    origin: Text | None = None
    licence: Text | None = None
    weight: float = Field(1, gt=0, le=1e12)
    split: Split | None = None
    group: Text | None = None
    group_by: Text | None = None
    hold_out: HoldOut = HoldOut()
    regions: Places = []
    format: Format | None = None
    fields: Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)] | None = None
    row_key: Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.provenance == "real" and not (self.origin or "").strip():
            raise FieldError(
                ("origin",), "is required for real data. Give an accession, a URL or a citation."
            )
        if self.group_by and (self.group or self.split):
            raise FieldError(("groupBy",), "has no effect beside `group` or `split`. Keep one of them.")
        if self.kind == "files" and self.group_by:
            raise FieldError(
                ("groupBy",), "cannot part a file, which goes to one split. Use `group` or `split`."
            )
        if self.hold_out.by_split() and (self.split or self.group or self.group_by):
            raise FieldError(
                ("holdOut",), "cannot stand beside `split`, `group` or `groupBy`. Keep one of them."
            )
        if self.kind != "dna" and (self.hold_out.by_split() or self.regions):
            raise FieldError(("regions" if self.regions else "holdOut",), "is for `kind: dna`. Remove it.")
        if self.kind != "files" and self.row_key:
            raise FieldError(("rowKey",), "is for `kind: files`. To keep records together, use `groupBy`.")
        usable = {
            "dna": (*SEQUENCE_FORMATS, "jsonl", "lines"),
            "text": ("jsonl", "lines", "plain"),
            "files": (),
        }[self.kind]
        if self.format and self.format not in usable:
            raise FieldError(("format",), f"{self.format} cannot be read as {self.kind}. Remove it.")
        return self


class SuiteSource(Record):
    name: SourceName
    path: Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1)]
    origin: Annotated[Text, _shaped(r"(?s).*\S.*", "Give an accession, a URL or a citation.")]
    licence: Text | None = None


class Columns(Record):
    """The headers of a task's table. Only the first two must be there."""

    sequence: Text = "sequence"
    label: Text = "label"
    group: Text = "group"
    split: Text = "split"
    id: Text = "id"


class TaskSpec(SuiteSource):
    layout: Literal["table", "folders", "coding"] = "table"
    columns: Columns = Columns()
    length: int = Field(120, ge=16, le=16_384)
    scored_share: float = Field(0.3, gt=0, lt=1)
    max_per_label: int = Field(2000, ge=10, le=1_000_000)

    @model_validator(mode="after")
    def _fits_its_layout(self) -> Self:
        for key, layout in (("columns", "table"), ("length", "coding")):
            if key in self.model_fields_set and self.layout != layout:
                raise FieldError((key,), f"has no effect without `layout: {layout}`. Remove it.")
        return self


class SuiteSpec(Record):
    tasks: list[TaskSpec] = Field([], max_length=24)
    unseen: list[SuiteSource] = Field([], max_length=32)
    cases: Annotated[list[Text], BeforeValidator(_listed)] = []

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for key, parts in (("tasks", self.tasks), ("unseen", self.unseen)):
            names = [part.name.lower() for part in parts]
            for number, name in enumerate(names):
                if name in names[:number]:
                    raise FieldError((key, number, "name"), f"{name} is used twice. Rename one.")
        return self


class CorpusSpec(Record):
    name: Name
    version: Version
    split: SplitSpec = SplitSpec()
    exclude: Annotated[list[CorpusReference], BeforeValidator(_listed)] = []
    sources: list[SourceSpec] = Field(min_length=1, max_length=10_000)
    suite: SuiteSpec = SuiteSpec()
    overlap_detector: Detector = "homology"

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        names: set[str] = set()
        splits: dict[str, Split] = {}
        for number, source in enumerate(self.sources):
            if source.name.lower() in names:
                raise FieldError(("sources", number, "name"), f"{source.name} is used twice. Rename one.")
            names.add(source.name.lower())
            if (
                source.group
                and source.split
                and splits.setdefault(source.group, source.split) != source.split
            ):
                problem = f"the group {source.group} is already in {splits[source.group]}. Give it one split."
                raise FieldError(("sources", number, "split"), problem)
        return self

    def declared_splits(self) -> dict[str, Split]:
        """By source: its own `split`, or that of another source in its group."""
        by_group = {source.group: source.split for source in self.sources if source.group and source.split}
        splits = {source.name: source.split or by_group.get(source.group or "") for source in self.sources}
        return {name: split for name, split in splits.items() if split}


def load(file: Path) -> tuple[CorpusSpec, Document]:
    found = documents.read(file)
    if len(found) != 1:
        raise BadInputError(f"{file}: holds {len(found)} YAML documents. Describe one corpus in each file.")
    return found[0].parse(CorpusSpec), found[0]
