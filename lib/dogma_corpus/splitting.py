"""Sends each unit (a record, a block of a long one, a group, a row or a file) to a split: by its hash, or its day."""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.blocks import block_ends
from dogma_corpus.pieces import Advance, read_pieces
from dogma_corpus.shards import ShardWriter
from dogma_corpus.spec import SplitSpec
from dogma_corpus.staging import Staged
from dogma_corpus.suite.tables import plain_value
from dogma_protocol.corpora import Split
from dogma_protocol.wording import counted

SPLITS: tuple[Split, ...] = ("train", "test", "validation", "sealed")
_TRAIN, _TEST, _VALIDATION, _SEALED, _SET_ASIDE = range(5)
_WHOLE_UP_TO = {"dna": 2, "text": 16}  # In blocks. Documents stay whole longer: their parts share a topic.
_FINER_BLOCKS = (256, 32, 1)
_FEWEST_UNITS = 3
_ENOUGH_BLOCKS = 10
_FEWEST_LONG_BLOCKS = 20  # With fewer, one in each held-out split is already more than the usual share.


@dataclass
class Units:
    """A source's units in order, each with three draws: for test or validation, for sealed, for the cap."""

    source: Staged
    sizes: NDArray[np.int64]
    draws: NDArray[np.uint32]
    fates: NDArray[np.int64]

    def symbols(self, fate: int) -> int:
        return int(self.sizes[self.fates == fate].sum())

    @property
    def set_aside(self) -> int:
        return self.symbols(_SET_ASIDE)

    def splits(self) -> list[Split | None]:
        return [None if fate == _SET_ASIDE else SPLITS[fate] for fate in self.fates]


def assign(
    sources: Sequence[Staged], spec: SplitSpec, never_held: Container[str], advance: Advance
) -> tuple[dict[str, Units], list[str]]:
    """The units of each source, and warnings. What a source in `never_held` has in held-out groups is not used."""
    spellings = group_spellings(sources)
    divided = [_units(source, spec, spellings, advance) for source in sources]
    pools: dict[str, list[Units]] = defaultdict(list)
    for units in (units for units in divided if not (units.source.places or units.source.spec.time_column)):
        own = units.source.spec
        pools["the groups" if own.group or own.group_by else f"the source {own.name}"].append(units)
    warnings = [warning for name, pool in pools.items() for warning in _fill_empty_splits(name, pool, spec)]
    warnings += _by_day([units for units in divided if units.source.spec.time_column], spec, never_held)
    for units in divided:
        if units.source.spec.name in never_held:
            units.fates[units.fates != _TRAIN] = _SET_ASIDE
    if readable := [units for units in divided if units.source.spec.kind != "files"]:
        warnings += [
            warning for fate in (_TEST, _VALIDATION, _SEALED) for warning in _cap(readable, fate, spec)
        ]
    return {units.source.spec.name: units for units in divided}, warnings


def group_spellings(sources: Sequence[Staged]) -> dict[str, str]:
    """One spelling for each group that is written in several ways, such as `7` and `7.0`, or in either case."""
    written = {
        group for source in sources for group in (*source.groups, source.spec.group) if group is not None
    }
    shortest: dict[str, str] = {}
    chosen = {
        group: shortest.setdefault(plain_value(group), group)
        for group in sorted(written, key=lambda g: (len(g), g))
    }
    return {group: spelling for group, spelling in chosen.items() if group != spelling}


def route(units: Units, drafts: Path) -> None:
    """Writes a shard for each split. Neighbouring blocks with one fate stay one record."""
    ends = np.cumsum(units.sizes)
    last = np.flatnonzero(np.append(np.diff(units.fates) != 0, True))
    stretches = zip(ends[last], units.fates[last], strict=True)
    with ExitStack() as stack:
        writers = {
            fate: stack.enter_context(ShardWriter(drafts / split / units.source.spec.name))
            for fate, split in enumerate(SPLITS)
            if units.symbols(fate)
        }
        origin = end = fate = 0
        for piece in read_pieces(units.source.folder):
            done, size = 0, len(piece.symbols)
            while done < size:
                if origin + done == end:
                    end, fate = map(int, next(stretches))
                stop = min(end - origin, size)
                if fate in writers:
                    writers[fate].add(*piece.part(done, stop))
                done = stop
            origin += size


def _units(source: Staged, spec: SplitSpec, spellings: Mapping[str, str], advance: Advance) -> Units:
    if source.rows:
        return _drawn(source, spec, spellings, source.rows.units())
    if source.spec.kind == "files":
        files = ((report.size, report.digest.encode(), source.spec.group) for report in source.reports)
        return _drawn(source, spec, spellings, files)
    whole = _WHOLE_UP_TO[source.spec.kind]
    units = _drawn(source, spec, spellings, _blocks(source, spec.block, whole * spec.block, advance))
    if (usual := spec.block_symbols) < spec.block and len(units.sizes) < _FEWEST_LONG_BLOCKS:
        units = _drawn(source, spec, spellings, _blocks(source, usual, whole * usual, lambda _: None))
    if source.places:
        sizes, splits = zip(*source.places, strict=True)
        pieces = np.searchsorted(np.cumsum(sizes), np.cumsum(units.sizes))
        units.fates = np.array(list(map(SPLITS.index, splits)))[pieces]
    elif _distinct(units.draws) < _FEWEST_UNITS and not (source.spec.group or source.spec.group_by):
        for block in _FINER_BLOCKS:
            if _distinct(units.draws) < _ENOUGH_BLOCKS:
                units = _drawn(source, spec, spellings, _blocks(source, block, 0, lambda _: None))
    return units


def _blocks(
    source: Staged, block: int, longest: int, advance: Advance
) -> Iterator[tuple[int, bytes, str | None]]:
    for number, (_, _, symbols) in enumerate(read_pieces(source.folder)):
        group = source.groups[number] if source.groups else source.spec.group
        ends = block_ends(symbols, block) if len(symbols) > longest else [len(symbols)]
        for start, end in pairwise([0, *ends]):
            yield end - start, symbols[start:end], group
        advance(len(symbols))


def _drawn(
    source: Staged,
    spec: SplitSpec,
    spellings: Mapping[str, str],
    units: Iterator[tuple[int, bytes, str | None]],
) -> Units:
    salt = f"{spec.seed}:".encode()
    sizes, digests = array("q"), bytearray()
    for size, content, group in units:
        own = hashlib.sha256(salt + content).digest()
        name = None if group is None else spellings.get(group, group).encode(errors="replace")
        shared = own if name is None else hashlib.sha256(salt + name).digest()
        sizes.append(size)
        digests += shared[:8] + own[8:12]
    draws = np.frombuffer(digests, ">u4").reshape(-1, 3).astype(np.uint32)
    fates = np.full(len(sizes), _TRAIN)
    for fate, share in _shares(spec).items():
        fates[_distances(draws, fate) < share * 2**32] = fate
    return Units(source, np.array(sizes, np.int64), draws, fates)


def _shares(spec: SplitSpec) -> dict[int, float]:
    """Sealed has a draw of its own and comes last, so it takes its share of the others."""
    rest = 1 - spec.sealed or 1
    return {_TEST: spec.test / rest, _VALIDATION: spec.validation / rest, _SEALED: spec.sealed}


def _distances(draws: NDArray[np.uint32], fate: int) -> NDArray[np.uint32]:
    """Test grows from one end and validation from the other, so raising a share takes only from training."""
    return {_TEST: draws[:, 0], _VALIDATION: ~draws[:, 0], _SEALED: draws[:, 1]}[fate]


def _distinct(draws: NDArray[np.uint32]) -> int:
    return len(np.unique(draws[:, 0]))


def _by_day(pool: list[Units], spec: SplitSpec, never_held: Container[str]) -> Iterator[str]:
    """Days count only if they have rows, and are the same for all sources. Sealed rows stay as they were drawn."""
    days = {units.source.spec.name: np.array(units.source.rows.days) for units in pool if units.source.rows}
    if not days:
        return
    judged = [each for name, each in days.items() if name not in never_held] or list(days.values())
    newest_first = np.unique(np.concatenate(judged))[::-1]
    test = min(spec.test_days, len(newest_first))
    held = test + max(min(spec.validation_days, len(newest_first) - test - 1), 0)
    for units in pool:
        own, is_sealed = days[units.source.spec.name], units.fates == _SEALED
        units.fates = np.select(
            [own >= newest_first[test - 1], own >= newest_first[held - 1]], [_TEST, _VALIDATION]
        )
        if spec.train_days and held + spec.train_days < len(newest_first):
            units.fates[own <= newest_first[held + spec.train_days]] = _SET_ASIDE
        units.fates[is_sealed] = _SEALED
    if len(newest_first) <= (wanted := spec.test_days + spec.validation_days):
        had = counted(len(newest_first), "day")
        yield f"The rows are of {had}, and the splits need {wanted + 1}. Wait for more."


def _fill_empty_splits(name: str, pool: list[Units], spec: SplitSpec) -> Iterator[str]:
    """With few units, chance leaves a split empty. It then gets the unit that came nearest to it."""
    shares = {fate: share for fate, share in _shares(spec).items() if share}
    wanted = [*shares, _TRAIN] if spec.test + spec.validation + spec.sealed < 1 else [*shares]
    draws, fates = np.concatenate([u.draws for u in pool]), np.concatenate([u.fates for u in pool])
    if not (empty := [fate for fate in wanted if not (fates == fate).any()]):
        return
    if _distinct(draws) < len(wanted):
        fates[:] = wanted[-1]
        is_whole = pool[0].source.spec.kind == "files" and not pool[0].source.rows
        hint = " To part a table, set `splitBy: row`, `groupBy` or `timeColumn`." * is_whole
        yield f"Too few records, files or groups to split {name}: all went to {SPLITS[wanted[-1]]}.{hint}"
    else:
        for fate in empty:
            donor = max(wanted, key=lambda other: (_distinct(draws[fates == other]), other == _TRAIN))
            offered = draws[fates == donor]
            nearest = _distances(offered, fate).argmin() if fate else _distances(offered, donor).argmax()
            fates[draws[:, 0] == offered[nearest, 0]] = fate
        yield (
            f"Hashing left {' and '.join(SPLITS[fate] for fate in empty)} empty for {name}, so the nearest "
            "unit was moved there. A version with more data may move it back: name this one in its `exclude`."
        )
    _hand_back(pool, fates)


def _cap(pool: list[Units], fate: int, spec: SplitSpec) -> Iterator[str]:
    """The surplus is not trained on: it may be what an earlier, smaller version held out."""
    if sum(units.symbols(fate) for units in pool) <= spec.max_symbols:
        return
    fates = np.concatenate([units.fates for units in pool])
    chosen = np.flatnonzero(fates == fate)
    chosen = chosen[np.argsort(np.concatenate([u.draws[:, 2] for u in pool])[chosen], kind="stable")]
    # Each source's first unit leads, so that the cap crowds out no small source.
    owners = np.repeat(np.arange(len(pool)), [len(units.fates) for units in pool])[chosen]
    leaders = np.sort(np.unique(owners, return_index=True)[1])
    chosen = np.append(chosen[leaders], np.delete(chosen, leaders))
    sizes = np.concatenate([units.sizes for units in pool])[chosen]
    kept = max(int(np.searchsorted(np.cumsum(sizes), spec.max_symbols, "right")), 1)
    fates[chosen[kept:]] = _SET_ASIDE
    _hand_back(pool, fates)
    yield (
        f"The {SPLITS[fate]} split is capped at {spec.max_symbols:,} symbols, so {sizes[kept:].sum():,} "
        f"more were set aside, unused. To train on them, lower `split.{SPLITS[fate]}`; "
        "to keep them, raise `split.maxSymbols`."
    )


def _hand_back(pool: list[Units], fates: NDArray[np.int64]) -> None:
    done = 0
    for units in pool:
        units.fates = fates[done : done + len(units.fates)]
        done += len(units.fates)
