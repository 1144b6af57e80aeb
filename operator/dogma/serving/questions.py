"""What a request may ask of the model, and the answers about sequences."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from dogma import inference
from dogma.inference import Model, Record, Reference, sequences
from dogma.inference.model import MOST_SEGMENTS
from dogma.serving.limits import Limits
from dogma_model.effects import FLANK
from dogma_model.reading import Advance
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Report
from dogma_protocol.records import Json

_MOST_RECORDS, _MOST_NUMBERS = 2000, 1 << 20


class TooLargeError(BadInputError):
    """The request is sound, but over a limit."""


class Question(Report):
    model_config = ConfigDict(extra="forbid")


class Generation(Question):
    prompt: str
    max_bytes: int | None = Field(None, ge=1)
    temperature: float = Field(0.7, ge=0, le=100)
    seed: int | None = Field(None, ge=0, le=2**53)


class Means(NamedTuple):
    """What an answer is made with."""

    model: Model
    limits: Limits
    reference: Reference | None
    advance: Advance


class AboutDna(Question):
    @abstractmethod
    def answer(self, means: Means) -> Json: ...


class _AboutRecords(AboutDna):
    sequences: str | Annotated[list[str], Field(fail_fast=True)] | dict[str, str]

    def _records(self, limits: Limits) -> list[Record]:
        found = list(sequences.records(self.sequences))
        if len(found) > _MOST_RECORDS:
            raise TooLargeError(f"The request has over {_MOST_RECORDS:,} sequences. Send fewer at once.")
        _require_bases(sum(len(record.letters) for record in found), limits)
        return found


class Scoring(_AboutRecords):
    both_strands: bool = False
    bin: int | None = Field(None, ge=1, le=1 << 40)

    def answer(self, means: Means) -> Json:
        model, records, both = means.model, self._records(means.limits), self.both_strands
        if self.bin:
            bins = model.track(records, bin_size=self.bin, both_strands=both, advance=means.advance)
            return {"track": _rows(bins)}
        return {"scores": _rows(model.score(records, both_strands=both, advance=means.advance))}


class Embedding(_AboutRecords):
    both_strands: bool | None = None
    segments: int = Field(1, ge=1, le=MOST_SEGMENTS)

    def answer(self, means: Means) -> Json:
        model, records = means.model, self._records(means.limits)
        if len(records) * model.embedding_size(self.segments, self.both_strands) > _MOST_NUMBERS:
            raise TooLargeError(f"The reply would hold over {_MOST_NUMBERS:,} numbers. Ask for less at once.")
        found = model.embed(
            records, segments=self.segments, both_strands=self.both_strands, advance=means.advance
        )
        rows = (
            {"id": name, "embedding": np.where(np.isnan(vector), np.array(None), vector).tolist()}
            for name, vector in found
        )
        return {"embeddings": list(rows)}


class Allele(Question):
    chrom: str
    pos: int = Field(ge=0, le=2**53)
    ref: str
    alt: str
    id: str | None = None


class Variants(AboutDna):
    variants: list[Allele] = Field(fail_fast=True)
    reference: str | dict[str, str] | None = None
    flank: int = Field(FLANK, ge=1, le=1 << 24)

    def answer(self, means: Means) -> Json:
        genome = means.reference if self.reference is None else Reference(self.reference)
        if genome is None:
            raise BadInputError(
                "There is no reference. Send `reference`, or start the server with --reference."
            )
        variants = [
            inference.Variant(each.chrom, each.pos, each.ref, alt, each.id)
            for each in self.variants
            for alt in each.alt.split(",")
        ]
        _require_bases(sum(2 * self.flank + len(each.ref) + len(each.alt) for each in variants), means.limits)
        return {
            "variants": _rows(means.model.variants(variants, genome, flank=self.flank, advance=means.advance))
        }


def _require_bases(count: int, limits: Limits) -> None:
    if count > limits.bases:
        raise TooLargeError(
            f"The request is about {count:,} bases, and the limit is {limits.bases:,}. Send less at once."
        )


def _rows(found: Iterable[NamedTuple]) -> list[Json]:
    rows = list(found)
    names = [to_camel(name) for row in rows[:1] for name in row._fields]
    return [dict(zip(names, row, strict=True)) for row in rows]
