"""The two named detectors. Raise a version in `DETECTOR_VERSIONS` whenever its findings can change."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dogma_corpus.blocks import block_ends
from dogma_corpus.overlap import homology
from dogma_corpus.overlap.homology import Homology
from dogma_corpus.overlap.phrases import Phrases
from dogma_corpus.overlap.views import Match, Places, Span, View, Views
from dogma_corpus.pieces import BLOCK, Piece, batches
from dogma_protocol.contract import Detector
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Overlap

T = TypeVar("T")

MAX_HELD_OUT = 100_000_000
GRAM_WORDS = 13
GRAM_LETTERS = 40  # A gram of short words, such as a row of digits, grows until it has this many.
RECORD_LETTERS = 24  # A record shorter than this overlaps only its equal.
PROMPT_LETTERS = 8
VERBATIM_BYTES = 32
_FRAME = re.compile(rb"(?:\s*\w+:\s)?(.*?)(?:\s\w+:\s*)?", re.DOTALL)

_THRESHOLDS: dict[Detector, dict[str, float]] = {
    "homology": {
        "seedWeight": homology.SEED.count("1"),
        "seedSpan": len(homology.SEED),
        "wordSize": homology.WORD,
        "minFlankMatches": homology.MIN_FLANK_MATCHES,
        "maxRareBases": homology.MAX_RARE_BASES,
        "minUnevenMatches": homology.MIN_UNEVEN_MATCHES,
        "unevenScore": homology.UNEVEN_SCORE,
        "match": homology.MATCH,
        "mismatch": -homology.MISMATCH,
        "gapOpen": -homology.GAP_OPEN,
        "gapExtend": -homology.GAP_EXTEND,
        "firstXDrop": homology.FIRST_X_DROP,
        "firstScore": homology.FIRST_SCORE,
        "xDrop": homology.X_DROP,
        "chanceFindings": homology.CHANCE_FINDINGS,
        "maxRepeatPeriod": homology.MAX_PERIOD,
        "minRepeatScore": homology.MIN_REPEAT_SCORE,
        "gramWords": GRAM_WORDS,
        "gramLetters": GRAM_LETTERS,
        "recordLetters": RECORD_LETTERS,
        "promptLetters": PROMPT_LETTERS,
    },
    "exact": {"verbatimBytes": VERBATIM_BYTES, "blockBytes": BLOCK, "promptBytes": PROMPT_LETTERS},
}


def thresholds(detector: Detector, min_score: int = homology.LOWEST_SCORE) -> dict[str, float]:
    return _THRESHOLDS[detector] | ({"minScore": min_score} if detector == "homology" else {})


class Finding(NamedTuple):
    held: Piece
    train: Piece
    match: Match

    def to_overlap(self) -> Overlap:
        return Overlap(
            eval_id=self.held.id,
            train_id=self.train.id,
            eval_start=self.held.start + self.match.held.start,
            eval_end=self.held.start + self.match.held.end,
            train_start=self.train.start + self.match.train.start,
            train_end=self.train.start + self.match.train.end,
            identity_share=round(self.match.identity, 4),
            strand="-" if self.match.reverse else "+",
        )


class Reference:
    """Held-out pieces and prompts, indexed for the given detectors. Threads may share it.

    Nothing here reads a declared kind, so the same bases are found as `dna` and inside `text`.
    """

    def __init__(
        self, pieces: Iterable[Piece], detectors: Sequence[Detector], prompts: Mapping[str, str] = {}
    ) -> None:
        asked = [Piece(name, 0, prompt.encode()) for name, prompt in prompts.items() if prompt]
        self._pieces = [*asked, *_within_limit(pieces)]
        self.has_records = len(self._pieces) > len(asked)
        views = Views(self._pieces)
        self._equal: dict[bytes, list[int]] = defaultdict(list)
        for number, piece in enumerate(self._pieces):
            self._equal[piece.symbols].append(number)
        raw = views.raw
        self._in_bytes = [Phrases(raw, *_whole_runs(raw, PROMPT_LETTERS, len(asked)))]
        self._in_bases = self._homology = self._wording = None
        self._all_dna = views.all_dna
        if "exact" in detectors:
            self._in_bytes.append(Phrases(raw, *_blocks(raw, self._pieces)))
            self._in_bases = Phrases(views.bases, *_whole_runs(views.bases, VERBATIM_BYTES))
        if "homology" in detectors:
            self._homology = Homology(views.bases)
            self._wording = None if views.all_dna else _Wording(views.letters(), self._pieces, len(asked))

    def find(
        self, batch: Sequence[Piece], min_score: int = homology.LOWEST_SCORE, *, every: bool = False
    ) -> list[Finding]:
        """Enough findings to cover what overlaps in the batch. With `every`, on the held-out side too."""
        if not self._pieces:
            return []
        views = Views(batch)
        matches = []
        for number, piece in enumerate(batch):
            if equals := self._equal.get(piece.symbols):
                size = len(piece.symbols)
                matches += [Match(Span(n, 0, size), Span(number, 0, size)) for n in _some(equals, every)]
        for phrases in self._in_bytes:
            matches += phrases.find(views.raw, every=every)
        if self._in_bases and not (self._all_dna and views.all_dna):
            matches += self._in_bases.find(views.bases, every=every)
        if self._homology:
            matches += self._homology.find(views.bases, min_score, every=every)
        if self._wording and not views.all_dna:
            matches += self._wording.find(views.letters(), every)
        return [Finding(self._pieces[m.held.piece], batch[m.train.piece], m) for m in _distinct(matches)]

    def find_in(
        self, pieces: Iterable[Piece], min_score: int = homology.LOWEST_SCORE, *, every: bool = False
    ) -> Iterator[Finding]:
        for batch in batches(pieces):
            yield from self.find(batch, min_score, every=every)


class _Wording:
    """Near-duplicate text: shared grams, short records and prompts, by their letters alone."""

    def __init__(self, view: View, pieces: Sequence[Piece], prompts: int) -> None:
        self._equal: dict[bytes, list[Span]] = defaultdict(list)
        for letters, span in _short_runs(view):
            self._equal[letters].append(span)
        self._phrases = [Phrases(view, *_grams(view))]
        questions = [_question(view, pieces[number], number) for number in range(prompts)]
        starts, ends = (
            np.array([q for q in questions if q[1] - q[0] >= PROMPT_LETTERS], np.int64).reshape(-1, 2).T
        )
        self._phrases.append(Phrases(view, starts.copy(), ends.copy(), whole_words=True))

    def find(self, train: View, every: bool) -> list[Match]:
        matches = [match for phrases in self._phrases for match in phrases.find(train, every=every)]
        for letters, span in _short_runs(train):
            matches += [Match(held, span) for held in _some(self._equal.get(letters, []), every)]
        return matches


def _some(items: list[T], every: bool) -> list[T]:
    return items if every else items[:1]


def _within_limit(pieces: Iterable[Piece]) -> list[Piece]:
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece.symbols)) > MAX_HELD_OUT:
            raise BadInputError(
                f"The held-out data passes {MAX_HELD_OUT:,} symbols at {piece.id}, "
                "which is more than the detector indexes. Hold out less."
            )
    return kept


def _distinct(matches: list[Match]) -> list[Match]:
    """In training order, without those that another search has reported as part of a longer one."""
    matches.sort(key=lambda m: (m.train.piece, m.train.start, -m.train.end, m.held.piece, m.held.start))
    kept, latest = [], dict[tuple[int, int], Match]()
    for match in matches:
        wider = latest.get(pair := (match.train.piece, match.held.piece))
        if not (
            wider
            and match.train.end <= wider.train.end
            and wider.held.start <= match.held.start
            and match.held.end <= wider.held.end
        ):
            kept.append(match)
            latest[pair] = match
    return kept


def _whole_runs(view: View, shortest: int, count: int | None = None) -> tuple[Places, Places]:
    starts, ends = view.bounds[:-1][:count], view.bounds[1:][:count]
    return starts[ends - starts >= shortest], ends[ends - starts >= shortest]


def _blocks(raw: View, pieces: Sequence[Piece]) -> tuple[Places, Places]:
    """Whole records, and long ones block by block, as a split may have parted them."""
    bounds = [0]
    for piece in pieces:
        origin, size = bounds[-1], len(piece.symbols)
        bounds += [origin + end for end in (block_ends(piece.symbols) if size > 2 * BLOCK else [size])]
    return _whole_runs(View(raw.values, np.array(bounds, np.int64), raw.piece_bounds), VERBATIM_BYTES)


def _grams(view: View) -> tuple[Places, Places]:
    """Every gram, and the whole of each record that is too short to have one."""
    assert view.word_starts is not None
    words = np.flatnonzero(view.word_starts)
    starts = words[:-GRAM_WORDS]
    last = np.minimum(np.searchsorted(words, starts + GRAM_LETTERS), len(words) - 1)
    ends = np.maximum(words[GRAM_WORDS:], words[last])
    runs = np.searchsorted(view.bounds, starts, "right")
    fits = (ends <= view.bounds[runs]) & (ends - starts >= GRAM_LETTERS)
    short = np.diff(view.bounds) >= RECORD_LETTERS
    short[runs[fits] - 1] = False
    return np.append(starts[fits], view.bounds[:-1][short]), np.append(ends[fits], view.bounds[1:][short])


def _short_runs(view: View) -> Iterable[tuple[bytes, Span]]:
    lengths = np.diff(view.bounds)
    runs = np.flatnonzero((lengths > 0) & (lengths < RECORD_LETTERS))
    starts, ends = view.bounds[runs], view.bounds[runs + 1]
    letters = (view.values[start:end].tobytes() for start, end in zip(starts, ends, strict=True))
    return zip(letters, view.spans(starts, ends), strict=True)


def _question(view: View, prompt: Piece, number: int) -> tuple[int, int]:
    """A prompt's letters without its `Q:` and `A:`, since it leaks in any other frame too."""
    assert view.starts is not None
    bare = _FRAME.fullmatch(prompt.symbols)
    assert bare is not None
    start, end = np.searchsorted(view.starts, view.piece_bounds[number] + np.array(bare.span(1)))
    return int(start), int(end)
