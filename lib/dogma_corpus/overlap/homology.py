"""Local homology between nucleotide sequences: spaced seeds, a one-word filter, then gapped extension.

At a given score, whether a training run has a finding depends on that run and one held-out run, never on
what else is indexed or batched. That is why data that a build has cleaned passes every later audit.
"""

import math
import re

import numpy as np
from numpy.typing import NDArray

from dogma_corpus.jit import count_bits, helper, kernel
from dogma_corpus.overlap.views import Bytes, Match, Places, View

Keys = NDArray[np.int32]
Words = NDArray[np.int64]

SEED = "111010110100110111"  # Twelve bases that must match, spaced to survive substitutions.
WORD = 11  # A second, unbroken seed, for matches that are short or full of indels.
MIN_FLANK_MATCHES = 15  # Of the 31 bases in and around a seed that are no part of it.
MATCH, MISMATCH, GAP_OPEN, GAP_EXTEND = 2, 3, 5, 2  # As `blastn -task blastn` scores.
FIRST_X_DROP, FIRST_SCORE = 12, 36  # A narrow extension comes first, and ends most chance hits cheaply.
X_DROP = 30
LOWEST_SCORE = 48  # 24 identical bases. A build removes down to this, so it passes an audit of any size.
CHANCE_FINDINGS = 0.02  # Expected in one whole comparison of unrelated sequence.
# Where A and T, or C and G, fill a seed's flanks, they agree by chance. Such a seed must show more.
MAX_RARE_BASES = 10  # Of the 31, in flanks that count as uneven.
MIN_UNEVEN_MATCHES = 17  # A rare base counts twice.
COMMON_MATCH, RARE_MATCH, UNEVEN_MISMATCH, UNEVEN_GAP = 1, 5, 2, 7  # Log odds, at 90% A and T.
UNEVEN_X_DROP, UNEVEN_FIRST_SCORE, UNEVEN_SCORE = 14, 24, 32
MAX_PERIOD, MIN_REPEAT_SCORE = 12, 11  # What counts as a tandem repeat.
_NATS_PER_POINT, _K = (
    0.625,
    0.41,
)  # Karlin and Altschul's lambda and K for these scores, as blastn prints them.
_SAMPLING_NATS = 4  # The unevenness that one in twenty stretches of even composition shows by chance.

_SPAN = len(SEED)
_KEY_RUNS = tuple((2 * run.start(), 2 * len(run[0])) for run in re.finditer("1+", SEED[::-1]))
_GAP_RUNS = tuple((2 * run.start(), 2 * len(run[0])) for run in re.finditer("0+", SEED[::-1]))
_WORD_KEYS = 4 ** SEED.count("1")  # Where the keys of words begin, after those of spaced seeds.
_BEFORE, _AFTER = 12, 13  # The flanks of a spaced seed. With its six gaps, 31 bases.
_WORD_BEFORE, _WORD_AFTER = 15, 16
_FLANK_BASES, _LOW_BITS = 31, 0x1555555555555555
_MASKED = 4  # Set on a held-out base in a tandem repeat.
_CROWDED = 16  # Seeds with one key.
_AHEAD = 1024  # Seeds that are looked up together.
_REACH = 1 << 19  # Of one extension, so that its counts fit their fields.

# A cell of the alignment packs its score, matches and gap columns, so that no traceback is needed.
_POINT, _ONE_MATCH, _ONE_GAP = 1 << 40, 1 << 20, 1
_DEAD = -(1 << 61)


def significant_score(held_out: int, train: int) -> int:
    """The score that chance hardly reaches anywhere between two sets of these sizes, on either strand."""
    chances = _K * 2 * max(held_out * train, 1) / CHANCE_FINDINGS
    return max(round(math.log(chances) / _NATS_PER_POINT), LOWEST_SCORE)


class Homology:
    """An index of both strands of the held-out bases."""

    def __init__(self, view: View) -> None:
        self._view, size = view, len(view.values)
        if not size:
            return
        forward = view.values | _repeats(view.values, view.bounds)
        self._bases = np.concatenate([forward, forward[::-1] ^ 3], dtype=np.uint8)
        self._bounds = np.concatenate([view.bounds, 2 * size - view.bounds[-2::-1]])
        seeds, flanks = _seeds(self._bases, self._bounds, sparse=True)
        seeds.sort()
        # A run's last slot is empty. One such stays in front, since a bucket of 0 means "no seed".
        seeds = seeds[np.searchsorted(seeds, 1 << 32) - 1 :]
        self._buckets = np.zeros(_WORD_KEYS + 4**WORD + 1, np.int32)
        self._places = np.zeros(len(seeds), np.int32)
        _fill(seeds, flanks, self._buckets, self._places)
        self._flanks = seeds

    def find(self, train: View, min_score: int, *, every: bool) -> list[Match]:
        """Covers the homologous training bases. With `every`, it covers the held-out ones too."""
        size = len(self._view.values)
        if not size or not len(train.values):
            return []
        keys, flanks = _seeds(train.values, train.bounds, sparse=False)
        covered = np.zeros(size if every else 0, np.uint8)
        spent = np.zeros(len(self._places) // _CROWDED + 1 if every else 0, np.uint8)
        index = self._bases, self._bounds, self._buckets, self._places, self._flanks
        found = _scan(train.values, train.bounds, keys, flanks, index, min_score, covered, spent)
        start, end, held_start, held_end, matches, columns = np.array(found, np.int64).reshape(-1, 6).T
        reverse = held_start >= size
        held = self._view.spans(
            np.where(reverse, 2 * size - held_end, held_start),
            np.where(reverse, 2 * size - held_start, held_end),
        )
        return list(map(Match, held, train.spans(start, end), (matches / columns).tolist(), reverse.tolist()))


@kernel
def _repeats(bases: Bytes, bounds: Places) -> Bytes:
    """Masks each stretch that agrees well with itself a few bases on."""
    mask = np.zeros(len(bases), np.uint8)
    for run in range(len(bounds) - 1):
        for period in range(1, MAX_PERIOD + 1):
            score, best, unmasked = 0, 0, bounds[run]
            for at in range(bounds[run] + period, bounds[run + 1]):
                score += 3 * (bases[at] == bases[at - period]) - 2
                restart = score <= 0
                unmasked = at + 1 - period if restart else unmasked
                score, best = (0, 0) if restart else (score, best)
                if score >= MIN_REPEAT_SCORE and score > best:
                    for masked in range(unmasked, at + 1):
                        mask[masked] = _MASKED
                    # Capped, or a long repeat's credit would bridge real sequence to the next one.
                    score = min(score, MIN_REPEAT_SCORE)
                    unmasked, best = at + 1, score
    return mask


@helper
def _is_two_letters(packed: int, length: int) -> bool:
    """Whether the last bases agree in their high bit, their low bit, or the two bits' difference."""
    changes, low_bits = packed ^ (packed >> 2), 0x5555555555555555 >> (66 - 2 * length)
    return not (changes & low_bits and changes >> 1 & low_bits and (changes ^ changes >> 1) & low_bits)


def _seeds(bases: Bytes, bounds: Places, *, sparse: bool) -> tuple[Words, Words]:
    """Two slots a place: for each seed that starts there, `key << 32 | slot`, or 0, and its flanks.

    `sparse` drops every second word, and seeds of only two letters: they give many chance hits, and few
    true ones that no other seed gives.
    """
    keys, flanks = np.zeros(2 * len(bases), np.int64), np.empty(2 * len(bases), np.int64)
    _write_seeds(bases, bounds, keys, flanks, sparse)
    return keys, flanks


@kernel
def _write_seeds(bases: Bytes, bounds: Places, keys: Words, flanks: Words, sparse: bool) -> None:
    """The arrays come from NumPy, which asks for huge pages. Numba does not."""
    for run in range(len(bounds) - 1):
        start, end = bounds[run], bounds[run + 1]
        behind, ahead, clear = 0, 0, 0
        for at in range(start, end + _WORD_AFTER):
            ahead = (ahead << 2 | (bases[at] & 3 if at < end else 0)) & (4**_WORD_AFTER - 1)
            last = at - _WORD_AFTER
            if last < start:
                continue
            behind = behind << 2 | bases[last] & 3
            clear = 0 if bases[last] & _MASKED else clear + 1
            if clear >= WORD and not (sparse and ((last - start) & 1 or _is_two_letters(behind, WORD))):
                slot = 2 * (last + 1 - WORD) + 1
                keys[slot] = (1 + _WORD_KEYS + (behind & (4**WORD - 1))) << 32 | slot
                flanks[slot] = (behind >> 2 * WORD & (4**_WORD_BEFORE - 1)) << 2 * _WORD_AFTER | ahead
            if clear >= _SPAN and not (sparse and _is_two_letters(behind, _SPAN)):
                key, around = 0, behind >> 2 * _SPAN & (4**_BEFORE - 1)
                for shift, bits in _KEY_RUNS:
                    key = key << bits | behind >> shift & ((1 << bits) - 1)
                for shift, bits in _GAP_RUNS:
                    around = around << bits | behind >> shift & ((1 << bits) - 1)
                slot = 2 * (last + 1 - _SPAN)
                keys[slot] = (1 + key) << 32 | slot
                flanks[slot] = around << 2 * _AFTER | ahead >> 2 * (_WORD_AFTER - _AFTER)


@kernel
def _fill(seeds: Words, flanks: Words, buckets: Keys, places: Keys) -> None:
    """Points each key at its first seed, and turns the seeds into their flanks. A sign bit ends a key's."""
    following = -1
    for n in range(len(seeds) - 1, 0, -1):
        key, slot = seeds[n] >> 32, seeds[n] & 0xFFFFFFFF
        buckets[key], places[n] = n, slot >> 1
        seeds[n] = flanks[slot] | np.int64(key != following) << 63
        following = key


@helper
def _equal_bases(ours: int, theirs: int) -> int:
    """A bit for each of 31 packed bases that are equal."""
    different = ours ^ theirs
    return ~(different | (different >> 1)) & _LOW_BITS


@helper
def _demands(flanks: int) -> tuple[int, int, int]:
    """How many matches a seed's flanks need, which of them count twice, and which bases are rare.

    The last is 1 for C and G, 0 for A and T, and -1 where the flanks are even.
    """
    strong = (flanks ^ flanks >> 1) & _LOW_BITS
    count = count_bits(strong)
    if count <= MAX_RARE_BASES:
        return MIN_UNEVEN_MATCHES, strong, 1
    if count >= _FLANK_BASES - MAX_RARE_BASES:
        return MIN_UNEVEN_MATCHES, strong ^ _LOW_BITS, 0
    return MIN_FLANK_MATCHES, 0, -1


@helper
def _glide(
    train: Bytes, at: int, held: Bytes, place: int, length: int, step: int, rare: int
) -> tuple[int, int]:
    """Extends without gaps, giving a match as many points as it is surprising. Returns the best score and length."""
    score = best = reach = 0
    for offset in range(length):
        base = np.int64(train[np.uint64(at + step * offset)])
        difference = np.int64(held[np.uint64(place + step * offset)]) ^ base
        gain = COMMON_MATCH + (RARE_MATCH - COMMON_MATCH) * ((base ^ base >> 1) & 1 == rare)
        score += gain * (difference == 0) - UNEVEN_MISMATCH * (difference & 3 != 0)
        reach, best = offset + 1 if score > best else reach, max(best, score)
        if score <= best - UNEVEN_X_DROP or best >= UNEVEN_SCORE:
            break
    return best, reach


@helper
def _is_telling(
    train: Bytes, at: int, run: tuple[int, int], held: Bytes, bounds: Places, place: int, rare: int
) -> bool:
    """Whether a seed scores enough without gaps, or with one on each side. Far cheaper than an alignment."""
    other, forward = _run_of(bounds, place), min(len(held), 1)
    ahead = min(run[1] - at, bounds[other + 1] - place)
    behind = min(at - run[0], place - bounds[other])
    right = _glide(train, at, held, place, ahead, forward, rare)
    left = _glide(train, at - 1, held, place - 1, behind, -forward, rare)
    total = right[0] + left[0]
    if total < UNEVEN_FIRST_SCORE:
        return False
    for step, offset, room in (
        (forward, right[1], ahead - right[1]),
        (-forward, -1 - left[1], behind - left[1]),
    ):
        if total < UNEVEN_SCORE:
            ours = _glide(train, at + offset + step, held, place + offset, room - 1, step, rare)
            theirs = _glide(train, at + offset, held, place + offset + step, room - 1, step, rare)
            total += max(ours[0], theirs[0], UNEVEN_GAP) - UNEVEN_GAP
    return total >= UNEVEN_SCORE


@helper
def _extend(
    train: Bytes,
    at: int,
    rows: int,
    held: Bytes,
    place: int,
    columns: int,
    step: int,
    x_drop: int,
    cells: Words,
) -> tuple[int, int, int]:
    """Gotoh's recurrence in one direction, dropping cells that fall `x_drop` behind the best.

    Returns the best cell and how many bases of each side it covers. A masked match scores nothing.
    """
    opening, extending, drop = GAP_OPEN * _POINT, GAP_EXTEND * _POINT - _ONE_GAP, x_drop * _POINT
    best, best_row, best_column = 0, 0, 0
    low, high = 0, min((x_drop - GAP_OPEN) // GAP_EXTEND, columns) + 1
    for column in range(high):
        cells[2 * column] = -opening - column * extending if column else 0
        cells[2 * column + 1] = _DEAD
    for row in range(1, rows + 1):
        base = np.int64(train[at + (row - 1) * step])
        diagonal, across, floor = _DEAD, _DEAD, best - drop
        column, last_alive = low, -1
        while column <= columns:
            above, down = _DEAD, _DEAD
            if column < high:
                above = cells[np.uint64(2 * column)]
                down = max(cells[np.uint64(2 * column + 1)], above - opening) - extending
            cell = max(diagonal, down, across)
            if cell >= floor:
                last_alive = column
                if cell > best:
                    best, best_row, best_column = cell, row, column
            elif column >= high:
                break
            elif column == low:
                low += 1
            cells[np.uint64(2 * column)], cells[np.uint64(2 * column + 1)] = cell, down
            across = max(across, cell - opening) - extending
            if column < columns:
                difference = np.int64(held[np.uint64(place + column * step)]) ^ base
                gain = _ONE_MATCH if difference == _MASKED else -MISMATCH * _POINT
                diagonal = above + (MATCH * _POINT + _ONE_MATCH if difference == 0 else gain)
            column += 1
        if last_alive < 0:
            break
        high = last_alive + 1
    return best, best_row, best_column


@helper
def _bias(held: Bytes, start: int, end: int, identity: float, counts: Words) -> float:
    """The points that a stretch's matches owe to its uneven composition."""
    for code in range(8):
        counts[code] = 0
    for place in range(start, end):
        counts[held[place]] += 1
    total, nats = counts[0] + counts[1] + counts[2] + counts[3], 0.0
    for code in range(4):
        if counts[code]:
            nats += counts[code] * math.log(4 * counts[code] / total)
    return identity * max(nats - _SAMPLING_NATS, 0.0) / _NATS_PER_POINT


@helper
def _run_of(bounds: Places, place: int) -> int:
    low, high = 0, len(bounds) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if bounds[middle] <= place else (low, middle)
    return low


@helper
def _align(
    train: Bytes, run: tuple[int, int], at: int, held: Bytes, bounds: Places, place: int, cells: Words
) -> tuple[float, int, int, int, int, int, int]:
    """Extends a seed both ways. Returns the score, then the six numbers of a finding."""
    other = _run_of(bounds, place)
    forward = min(len(held), 1)  # Not a literal 1, for which Numba would compile `_extend` apart.
    ahead = min(run[1] - at, _REACH), min(bounds[other + 1] - place, _REACH)
    behind = min(at - run[0], _REACH), min(place - bounds[other], _REACH)
    right = left = end = held_end = start = held_start = 0
    for x_drop in (FIRST_X_DROP, X_DROP):  # The wide extension goes on from where the narrow one ended.
        rows, columns = ahead[0] - end, ahead[1] - held_end
        more = _extend(train, at + end, rows, held, place + held_end, columns, forward, x_drop, cells)
        right, end, held_end = right + more[0], end + more[1], held_end + more[2]
        rows, columns = behind[0] - start, behind[1] - held_start
        more = _extend(
            train, at - start - 1, rows, held, place - held_start - 1, columns, -forward, x_drop, cells
        )
        left, start, held_start = left + more[0], start + more[1], held_start + more[2]
        score = float((left >> 40) + (right >> 40))
        if score < FIRST_SCORE:
            break
    matches = (left >> 20 & 0xFFFFF) + (right >> 20 & 0xFFFFF)
    columns = max((start + end + held_start + held_end + (left & 0xFFFFF) + (right & 0xFFFFF)) // 2, 1)
    if score >= LOWEST_SCORE:
        score -= _bias(held, place - held_start, place + held_end, matches / columns, cells)
    return score, at - start, at + end, place - held_start, place + held_end, matches, columns


@kernel
def _scan(
    train: Bytes,
    bounds: Places,
    keys: Words,
    flanks: Words,
    index: tuple[Bytes, Places, Keys, Keys, Words],
    min_score: int,
    covered: Bytes,
    spent: Bytes,
) -> list[int]:
    """Six numbers a finding: its training span, its held-out span, its matches and its columns.

    A seed inside a finding is skipped, so a repeat family costs its copies, not its pairs. If `covered`
    is not empty, that holds only where the held-out side is inside a finding too, and `spent` marks the
    crowded keys whose seeds all are.
    """
    held, held_bounds, buckets, places, held_flanks = index
    found = []
    cells = np.empty(2 * _REACH + 4, np.int64)
    slots, entries, firsts = (
        np.empty(_AHEAD, np.int64),
        np.empty(_AHEAD, np.int64),
        np.empty(_AHEAD, np.int64),
    )
    every, mirror = len(covered) > 0, len(held) - 1
    run = known_until = 0
    for block in range(0, len(keys), _AHEAD):
        # Fetched in loops without branches, so that the cache misses overlap.
        hits = 0
        for slot in range(block, min(block + _AHEAD, len(keys))):
            firsts[slot - block] = buckets[np.uint64(keys[slot] >> 32)]
        for slot in range(block, min(block + _AHEAD, len(keys))):
            slots[hits], entries[hits] = slot, firsts[slot - block]
            hits += firsts[slot - block] != 0
        for hit in range(hits):
            firsts[hit] = held_flanks[np.uint64(entries[hit])]
        for hit in range(hits):
            at, ours, bucket, theirs = slots[hit] >> 1, flanks[slots[hit]], entries[hit], firsts[hit]
            if at < known_until and (not every or spent[bucket // _CROWDED] == 1 + bucket % _CROWDED):
                continue
            entry = bucket
            needed, twice, rare = _demands(ours)
            while True:
                equal = _equal_bases(ours, theirs)
                if (
                    count_bits(equal | (equal & twice) << 1) >= needed
                    and count_bits(equal) >= MIN_FLANK_MATCHES
                ):
                    place = int(np.int64(places[entry]))
                    while bounds[run + 1] <= at:
                        run += 1
                    within = bounds[run], bounds[run + 1]
                    if (at >= known_until or not covered[min(place, mirror - place)]) and (
                        rare < 0 or _is_telling(train, at, within, held, held_bounds, place, rare)
                    ):
                        aligned = _align(train, within, at, held, held_bounds, place, cells)
                        if aligned[0] >= min_score:
                            for number in aligned[1:]:
                                found.append(number)
                            known_until = max(known_until, aligned[2], at + 1)
                            if not every:
                                break
                            for inside in range(aligned[3], max(aligned[4], place + 1)):
                                covered[min(inside, mirror - inside)] = 1
                if theirs < 0:
                    break
                entry += 1
                theirs = held_flanks[np.uint64(entry)]
            if every and entry - bucket >= _CROWDED:
                while entry >= bucket and covered[min(places[entry], mirror - places[entry])]:
                    entry -= 1
                if entry < bucket:
                    spent[bucket // _CROWDED] = 1 + bucket % _CROWDED
    return found
