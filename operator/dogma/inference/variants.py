"""From a variant as it is written to the change that a model reads, and to its effect."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dogma.inference.reference import Contig, Reference
from dogma_model.effects import Change, log_likelihood_ratios
from dogma_model.reading import Advance, Reader
from dogma_protocol import bases
from dogma_protocol.errors import BadInputError

_GROUP_BASES = 1 << 18
_SHOWN = 20
_STRUCTURAL = {
    "symbolic allele": re.compile(r"[A-Za-z]*<.+>[A-Za-z]*"),
    "breakend": re.compile(r"[A-Za-z.]*[\[\]][^\[\]]+[\[\]][A-Za-z.]*|\.[A-Za-z]+|[A-Za-z]+\."),
}


class Variant(NamedTuple):
    """One ALT allele, as in VCF: `pos` counts from 1."""

    chrom: str
    pos: int
    ref: str
    alt: str
    id: str | None = None


class Effect(NamedTuple):
    """The ratio is the mean of the two strands', in nats. If there is none, `note` says why."""

    chrom: str
    pos: int
    id: str | None
    ref: str
    alt: str
    log_likelihood_ratio: float | None
    forward: float | None
    reverse: float | None
    note: str | None


def effects(
    reader: Reader, variants: Iterable[Variant], reference: Reference, flank: int, advance: Advance
) -> Iterator[Effect]:
    # pandas reads Ensembl's names as numbers.
    remaining = (variant._replace(chrom=str(variant.chrom)) for variant in variants)
    while group := list(itertools.islice(remaining, max(_GROUP_BASES // (2 * flank + 1), 1))):
        found = [change_of(variant, reference, flank) for variant in group]
        changes = [each for each in found if isinstance(each, Change)]
        ratios = iter(log_likelihood_ratios(lambda forks: reader.forks(forks, advance), changes).tolist())
        for variant, each in zip(group, found, strict=True):
            named = variant.chrom, variant.pos, variant.id, variant.ref, variant.alt
            if isinstance(each, str):
                yield Effect(*named, None, None, None, each)
            else:
                forward, reverse = next(ratios)
                yield Effect(*named, (forward + reverse) / 2, forward, reverse, None)


def change_of(variant: Variant, reference: Reference, flank: int) -> Change | str:
    """Or why it cannot be scored. Raises if the variant is not one of this reference."""
    contig, start = reference.contig(variant.chrom), variant.pos - 1
    ref = _allele(variant, "REF", variant.ref)
    structural = next((note for note, form in _STRUCTURAL.items() if form.fullmatch(variant.alt)), None)
    if structural and start in (-1, contig.length):  # At a telomere.
        return structural
    actual = _agreeing(variant, ref, reference, contig)
    if structural:
        return structural
    if variant.alt in ("*", "."):
        return "spanning deletion" if variant.alt == "*" else "no allele"
    alt = _allele(variant, "ALT", variant.alt)
    if (ref + actual + alt).translate(None, bases.BASES):
        return "ambiguous base"
    start, ref, alt = _leftmost(reference, contig, start, ref, alt)
    end = start + len(ref)
    return Change(
        reference.letters(contig, start - flank, start), ref, alt, reference.letters(contig, end, end + flank)
    )


def _allele(variant: Variant, column: str, text: str) -> bytes:
    letters = text.encode(errors="replace").translate(bases.UPPER_DNA)
    if not letters or not letters.isalpha() or bases.strange(letters):
        raise BadInputError(
            f"{_place(variant)} has the {column} {text[:_SHOWN]!a}, which is not bases. "
            "Write it as VCF does: an insertion or a deletion begins with the base before it."
        )
    return letters


def _agreeing(variant: Variant, ref: bytes, reference: Reference, contig: Contig) -> bytes:
    """What the reference has there. An ambiguity code on either side agrees with anything."""
    start = variant.pos - 1
    remedy = "Give the reference that the variants were called against, with positions from 1."
    if start < 0 or start + len(ref) > contig.length:
        raise BadInputError(
            f"{_place(variant)} lies outside {contig.name}, of {contig.length:,} bases. {remedy}"
        )
    actual = reference.letters(contig, start, start + len(ref))
    pairs = enumerate(zip(ref, actual, strict=True) if ref != actual else ())
    for at in (at for at, (said, has) in pairs if said != has and said in bases.BASES and has in bases.BASES):
        shown = slice(max(at + 1 - _SHOWN, 0), max(at + 1, _SHOWN))
        raise BadInputError(
            f"{_place(variant)} has the REF {ref[shown].decode()}, "
            f"but the reference has {actual[shown].decode()}. {remedy}"
        )
    return actual


def _leftmost(
    reference: Reference, contig: Contig, start: int, ref: bytes, alt: bytes
) -> tuple[int, bytes, bytes]:
    """One change can be written in many ways, which must all score the same."""
    shared = _shared(ref[::-1], alt[::-1])
    ref, alt = ref[: len(ref) - shared], alt[: len(alt) - shared]
    shared = _shared(ref, alt)
    start, ref, alt = start + shared, ref[shared:], alt[shared:]
    if bool(ref) == bool(alt):
        return start, ref, alt
    moved = ref or alt
    steps = _repeated_before(reference, contig, start, moved)
    turn = -steps % len(moved)
    moved = moved[turn:] + moved[:turn]
    return (start - steps, moved, b"") if ref else (start - steps, b"", moved)


def _repeated_before(reference: Reference, contig: Contig, end: int, unit: bytes) -> int:
    """How many of the bases before `end` continue `unit` backwards. A satellite may have millions."""
    copies = 1
    while True:
        before = reference.letters(contig, end - copies * len(unit), end)
        if (steps := _shared(before[::-1], unit[::-1] * copies)) < copies * len(unit):
            return steps
        copies *= 4


def _shared(first: bytes, second: bytes) -> int:
    """The length of their common beginning."""
    length = min(len(first), len(second))
    if first[:length] == second[:length]:
        return length
    if first[0] != second[0]:
        return 0
    return int(np.argmax(np.frombuffer(first, np.uint8, length) != np.frombuffer(second, np.uint8, length)))


def _place(variant: Variant) -> str:
    return f"{variant.chrom[:80]}:{variant.pos}"
