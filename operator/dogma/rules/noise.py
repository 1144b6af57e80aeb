"""Tells a gain in J from luck: the paired difference with its noise, and the level of each look at a test split.

Nothing here is drawn at random. Results keep nine digits, so that no processor's last bits reach a verdict.
The constants were chosen on simulations like those of `benchmarks/luck.py`. To change one is to change the rules.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from dogma.api.rounds import Interval
from dogma.rules.objective import cost, objective
from dogma_protocol.contract import Contract, Metric
from dogma_protocol.messages import ChallengeResult
from dogma_protocol.records import exact

if TYPE_CHECKING:  # NumPy is imported where it is used, since most commands never need it.
    import numpy as np
    from numpy.typing import NDArray

Doubles: TypeAlias = "NDArray[np.float64]"

DEFAULT_CONFIDENCE = 0.95
_EARLY_LOOKS, _EARLY_SHARE = 20, 0.5
_AGREEMENT = 1e-4
_LARGEST_LOG = 250
_SMALLEST_STRATUM = 5
_COSINES = 256
_LONGEST_SERIES = 4096  # Beyond it neighbours are added first, which the slowest cosines hardly notice.
# A sample shows too little of its skew just when it flatters: when the rare bad block is missing from it.
_SKEW_FACTOR, _LARGEST_SKEW = 3, 0.25
_SPLITS = ("test", "validation")


@dataclass(frozen=True)
class Difference:
    """Our J minus theirs, so a gain is negative."""

    value: float
    standard_error: float
    degrees_of_freedom: float
    skew: float  # Of the estimate, beyond what symmetric errors would show by chance.
    # A metric whose noise is unknown proves nothing: `most` leaves out its gain, and `least` its loss.
    least: float
    most: float
    unmeasured: tuple[str, ...]  # Those metrics.

    def interval(self, confidence: float = DEFAULT_CONFIDENCE) -> tuple[float, float]:
        """Each end is wrong with a chance of (1 - confidence) / 2. Skew only ever widens it."""
        errors = _student(max(1 - confidence, 1e-16), self.degrees_of_freedom)
        bend = (2 * errors**2 + 1) / 6  # The first term of Cornish and Fisher's expansion.
        below, above = (
            self.standard_error * (errors + bend * min(max(_SKEW_FACTOR * skew, 0), _LARGEST_SKEW))
            for skew in (-self.skew, self.skew)
        )
        return _rounded(self.least - below), _rounded(self.most + above)


@dataclass(frozen=True)
class Unmeasured:
    """No weighted metric has blocks or scores, so the plain rule stands."""

    reason: str


@dataclass(frozen=True)
class BrokenScores:
    """The evidence is there but broken, so the gate fails."""

    reason: str


def confidence_at(look: int, confidence: float = DEFAULT_CONFIDENCE) -> float:
    """The level of look 1, 2, 3, ... at one test split.

    The chances that an upper end is too low add up, over all looks without end, to 1 - `confidence`. The
    first looks share equally, and the rest is spent so slowly that no look is ever hopeless.
    """
    if look < 1:
        raise ValueError(f"Looks are counted from 1, not from {look}.")
    share = _EARLY_SHARE / _EARLY_LOOKS
    if look > _EARLY_LOOKS:
        before, after = (math.sqrt(math.sqrt(_EARLY_LOOKS / taken)) for taken in (look - 1, look))
        share = (1 - _EARLY_SHARE) * (before - after)
    return 1 - 2 * (1 - confidence) * share


def compare(
    contract: Contract, ours: ChallengeResult, theirs: ChallengeResult
) -> Difference | Unmeasured | BrokenScores:
    """The difference in J, paired block by block. Probe penalties count as they are, without any spread."""
    mine, other = objective(contract, ours), objective(contract, theirs)
    if mine is None or other is None:
        return BrokenScores("J cannot be computed. Report a possible value for every metric of the contract")
    weighted = [metric for metric in contract.metrics if metric.weight]
    reported = {*ours.blocks, *ours.scores, *theirs.blocks, *theirs.scores}
    unmeasured = [metric for metric in weighted if metric.name not in reported]
    if unmeasured == weighted:
        return Unmeasured("the evaluator reported neither `scores` nor `blocks` for any metric in J")
    try:
        terms = [_term(metric, ours, theirs) for metric in weighted if metric.name in reported]
    except _BrokenError as error:
        return BrokenScores(str(error))

    changes = {
        metric.name: exact(metric.weight)
        * (cost(metric, ours.metrics[metric.name] or 0) - cost(metric, theirs.metrics[metric.name] or 0))
        for metric in weighted
    }
    penalties = mine - other - sum(changes.values())
    # From the blocks themselves, or the rounding of a reported metric could pass for a gain.
    shown = [float(penalties), *(term.change for term in terms)]
    unproven = [float(changes[metric.name]) for metric in unmeasured]
    value, noise = float(mine - other), _noise(terms)
    return Difference(
        value=_rounded(value),
        standard_error=_rounded(noise.error),
        degrees_of_freedom=_rounded(noise.freedom),
        skew=round(noise.skew, 9),
        least=_rounded(min(value, math.fsum([*shown, *(min(change, 0) for change in unproven)]))),
        most=_rounded(max(value, math.fsum([*shown, *(max(change, 0) for change in unproven)]))),
        unmeasured=tuple(metric.name for metric in unmeasured),
    )


def interval_of(
    difference: Difference | Unmeasured | BrokenScores, against: str, confidence: float = DEFAULT_CONFIDENCE
) -> Interval | None:
    if not isinstance(difference, Difference):
        return None
    low, high = difference.interval(confidence)
    return Interval(against=against, difference=difference.value, low=low, high=high, confidence=confidence)


class _BrokenError(Exception):
    pass


class _Blocks(NamedTuple):
    """One model's, for one metric. A score is a block of size 1."""

    field: str
    value: float
    sizes: Doubles
    influence: Doubles  # How far each block moves the value, to first order.
    strata: list[int]
    are_counts: bool


class _Term(NamedTuple):
    """One metric's part in the difference in J."""

    split: str  # Empty unless the metric's name tells.
    change: float
    residuals: Doubles
    edges: tuple[int, ...]  # Of the strata.
    counts: list[float]  # How many equal blocks each stratum is worth.
    step: float  # For a count of right answers, what one more is worth.


class _Noise(NamedTuple):
    error: float
    freedom: float
    skew: float = 0


def _read(metric: Metric, result: ChallengeResult) -> _Blocks:
    import numpy as np

    name, strata = metric.name, []
    if blocks := result.blocks.get(name):
        field, totals, sizes = "blocks", np.array(blocks.totals, float), np.array(blocks.sizes, float)
        strata = blocks.strata
    elif name in result.scores:
        field, totals = "scores", np.array(result.scores[name], float)
        sizes = np.ones(len(totals))
    else:
        raise _BrokenError(
            f"only one of the two models has `scores` or `blocks` for {name}. Always report them"
        )
    subject = f"the `{field}` of {name}"
    if not np.isfinite(totals).all():
        place = np.isfinite(totals).argmin() + 1
        raise _BrokenError(f"number {place} of {subject} is not finite. Give a finite number for each")
    if len(totals) != len(sizes) or not (sizes >= 1).all():
        raise _BrokenError(f"{subject} have a total without a size. Give each a size of at least 1")
    if len(totals) < 2:
        raise _BrokenError(
            f"{subject} number {len(totals)}, and noise shows only in 2 or more. Hold out more"
        )
    if strata and sum(strata) != len(totals):
        raise _BrokenError(
            f"the `strata` of {name} count {sum(strata)} of its {len(totals)} blocks. Count each once"
        )

    size, claimed = float(sizes.sum()), result.metrics[name] or 0
    mean = float(totals.sum()) / size
    value, slope, slack = mean, 1.0, _AGREEMENT * float(abs(totals).sum()) / size + 1e-9
    if metric.is_perplexity and not (field == "scores" and abs(mean - claimed) <= slack):
        value = slope = math.exp(min(mean, _LARGEST_LOG))
        slack = _AGREEMENT * value
    if abs(value - claimed) > slack:
        rule = f"{'e to the power of ' * metric.is_perplexity}their mean"
        raise _BrokenError(
            f"{subject} add up to {value:.6g}, not to {claimed:.6g}. Report {rule} as the metric"
        )
    are_counts = not metric.is_perplexity and bool((totals == totals.round()).all())
    return _Blocks(field, value, sizes, (totals - mean * sizes) * (slope / size), strata, are_counts)


def _term(metric: Metric, ours: ChallengeResult, theirs: ChallengeResult) -> _Term:
    import numpy as np

    mine, other = _read(metric, ours), _read(metric, theirs)
    sizes, strata = mine.sizes, mine.strata or other.strata
    if not np.array_equal(sizes, other.sizes) or (other.strata and other.strata != strata):
        raise _BrokenError(
            f"the two models' `{mine.field}` of {metric.name} differ in number, size or strata "
            f"({len(sizes)} and {len(other.sizes)}). Score every model on the same examples, in the same order"
        )
    weight = metric.weight if metric.better == "lower" else -metric.weight
    residuals, edges, counts = weight * (mine.influence - other.influence), _edges(strata, len(sizes)), []
    for start, end in pairwise(edges):
        shares, part = sizes[start:end] / sizes[start:end].sum(), residuals[start:end]
        part -= shares * part.sum()
        # A large block pulls the mean toward itself, which hides some of its own error.
        part *= (1 - 1 / len(part)) / np.maximum(1 - shares, 1e-9)
        counts.append(1 / float(shares @ shares))
    return _Term(
        split=next(filter(metric.name.lower().startswith, _SPLITS), ""),
        change=weight * (mine.value - other.value),
        residuals=residuals,
        edges=edges,
        counts=counts,
        step=metric.weight / float(sizes.sum()) if mine.are_counts and other.are_counts else 0,
    )


def _edges(strata: Sequence[int], count: int) -> tuple[int, ...]:
    """A stratum that is too short to show its own noise joins a neighbour."""
    edges = [0]
    for end in accumulate(strata):
        if min(end - edges[-1], count - end) >= _SMALLEST_STRATUM:
            edges.append(end)
    return (*edges, count)


def _noise(terms: Sequence[_Term]) -> _Noise:
    """Metrics of one shape are added block by block, which shows how they err together.

    Of the others nothing is known, so the worst is assumed, unless their names put them in different splits.
    """
    alike = defaultdict(list)
    for term in terms:
        alike[term.split, term.edges].append(term)
    by_split = defaultdict(list)
    for (split, _), group in alike.items():
        by_split[split].append(_noise_of_sum(group))
    anywhere = by_split.pop("", [])
    return _in_step([*anywhere, _independent([_in_step(parts) for parts in by_split.values()])])


def _noise_of_sum(terms: Sequence[_Term]) -> _Noise:
    residuals = sum((term.residuals for term in terms[1:]), terms[0].residuals)
    counts = [min(each) for each in zip(*(term.counts for term in terms), strict=True)]
    parts = [
        _noise_of_series(residuals[start:end], count)
        for (start, end), count in zip(pairwise(terms[0].edges), counts, strict=True)
    ]
    # A few blocks can agree by chance. So allow for one more that goes the other way, and with counts for
    # one more answer that each model alone gets right. Neither matters in a large sample.
    count = sum(counts)
    contrary = 2 * sum(term.change for term in terms) / count
    unseen = math.hypot(contrary, math.sqrt(2) * sum(term.step for term in terms))
    noise = _independent([*parts, _Noise(unseen, max(count - 1, 1))])
    return noise._replace(freedom=min(noise.freedom, max(count - 1, 1)))


def _noise_of_series(residuals: Doubles, count: float) -> _Noise:
    """The noise of a sum whose neighbours may err together.

    Its variance is the height of the series' spectrum at frequency zero. Each shape of spectrum gives a height,
    and is weighted by how well it fits the slowest cosines. Disagreement among them costs degrees of freedom.
    """
    import numpy as np

    length, scale = min(len(residuals), _LONGEST_SERIES), float(abs(residuals).max())
    if not scale:
        return _Noise(0, 1)
    series = residuals / scale
    turns, flatteners, priors = _spectra(length)
    runs = np.add.reduceat(series, np.arange(length) * len(series) // length)
    powers = (np.fft.rfft(runs, 2 * length)[1 : len(turns) + 1] * turns).real ** 2
    heights = np.log(flatteners @ powers + 1e-30)
    fits = priors - len(turns) / 2 * heights
    weights = np.exp(fits - fits.max())
    weights /= weights.sum()
    height = float(weights @ heights)
    doubt = float(weights @ (heights - height) ** 2)
    cubes, spread = series * series * series, float(series @ series) ** 1.5
    skew, by_chance = float(cubes.sum()) / spread, math.sqrt(cubes @ cubes) / spread
    return _Noise(
        error=scale * math.exp(height / 2),
        freedom=1 / (1 / min(len(turns), max(count - 1, 1)) + doubt / 2),
        skew=math.copysign(max(abs(skew) - by_chance, 0), skew),
    )


@lru_cache(64)
def _spectra(length: int) -> tuple["NDArray[np.complex128]", Doubles, Doubles]:
    """What turns a Fourier transform into cosines; for each shape, what averages them to a height; its log prior."""
    import numpy as np

    angles = np.arange(1, min(length - 1, _COSINES) + 1) * (np.pi / 2 / length)
    speeds = (np.sin(angles) / np.sin(angles[0])) ** 2
    # Each bend is twice as far out as the last. The first leaves room for about two independent stretches.
    bends = np.array([speeds / 2**step for step in range(2, 20) if 2**step < 4 * speeds[-1]] or [0 * speeds])
    families = [
        (3, np.ones((1, len(speeds)))),  # Independent blocks.
        (1, (1 + bends / 1.1) ** -1.1),  # A correlation that fades, as in an autoregression.
        # Records of several blocks, with some noise that is each block's own.
        *((0.075, own + (1 - own) * (1 + bends / 4) ** -4) for own in (0.02, 0.06, 0.2, 0.5)),
    ]
    shapes = np.vstack([family for _, family in families])
    priors = np.concatenate([np.full(len(family), weight / len(family)) for weight, family in families])
    return np.exp(-1j * angles), 2 / len(angles) / shapes, np.log(priors) - np.log(shapes).sum(1) / 2


def _independent(parts: Sequence[_Noise]) -> _Noise:
    """With Welch and Satterthwaite's degrees of freedom."""
    if not (error := math.hypot(*(part.error for part in parts))):
        return _Noise(0, 1)
    return _Noise(
        error,
        1 / math.fsum((part.error / error) ** 4 / part.freedom for part in parts),
        math.fsum((part.error / error) ** 3 * part.skew for part in parts),
    )


def _in_step(parts: Sequence[_Noise]) -> _Noise:
    if not (error := math.fsum(part.error for part in parts)):
        return _Noise(0, 1)
    return _Noise(
        error,
        1 / math.fsum(part.error / error / part.freedom for part in parts),
        math.fsum(part.error / error * part.skew for part in parts),
    )


def _student(tails: float, freedom: float) -> float:
    """The value that Student's t exceeds in size with a chance of `tails`, by Hill's Algorithm 396."""
    if freedom < 2:
        return 1 / math.tan(math.pi / 2 * tails)
    a = 1 / (freedom - 0.5)
    b = 48 / a**2
    c = ((20700 * a / b - 98) * a - 16) * a + 96.36
    d = ((94.5 / (b + c) - 3) / b + 1) * math.sqrt(a * math.pi / 2) * freedom
    y = math.pow(d * tails, 2 / freedom)
    if y <= 0.05 + a:
        inner = 1 / (((freedom + 6) / (freedom * y) - 0.089 * d - 0.822) * (freedom + 2) * 3)
        return math.sqrt(
            freedom * (((inner + 0.5 / (freedom + 4)) * y - 1) * (freedom + 1) / (freedom + 2) + 1 / y)
        )
    x = NormalDist().inv_cdf(tails / 2)
    if freedom < 5:
        c += 0.3 * (freedom - 4.5) * (x + 0.6)
    c += (((0.05 * d * x - 5) * x - 7) * x - 2) * x + b
    y = (((((0.4 * x**2 + 6.3) * x**2 + 36) * x**2 + 94.5) / c - x**2 - 3) / b + 1) * x
    return math.sqrt(freedom * math.expm1(a * y**2))


def _rounded(number: float) -> float:
    return float(f"{number:.9g}")
