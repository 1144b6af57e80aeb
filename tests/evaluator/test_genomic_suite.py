"""Each measurement, on a model made to pass it and one made to fail it."""

import random
from collections import Counter

import numpy as np
import pytest
import torch

from dogma_corpus.shards import Shard
from dogma_corpus.suite.stored import LabelledTask
from dogma_evaluator.genomic import likelihood, tasks
from dogma_evaluator.genomic.estimates import estimate
from dogma_evaluator.genomic.frames import STOPS
from dogma_evaluator.genomic.suite import Material, run_suite
from dogma_evaluator.genomic.views import ModelViews
from dogma_model.base import BOUNDARY
from dogma_model.families import FAMILIES
from dogma_model.fastest import fastest_backend
from dogma_protocol.contract import GENOMIC_V1, Metric, Suite
from dogma_protocol.errors import BadInputError
from tests.model.support import SMALL, random_dna, random_model

LENGTH = 32


def shard(*records):
    symbols = np.frombuffer(b"".join(records), np.uint8)
    return Shard("dna", "dna", "real", symbols, np.cumsum([len(record) for record in records]))


def genes(count=32):
    rng = random.Random(0)
    codons = [bytes([a, b, c]) for a in b"AAACGT" for b in b"AAACGT" for c in b"AAACGT"]
    sense = [codon for codon in codons if codon not in STOPS]
    return b"".join(b"".join(rng.choices(sense, k=150)) + b"TAA" + random_dna(20, n) for n in range(count))


def sticky(length):
    """A species in which a base tends to repeat the one before it."""
    rng, bases = random.Random(1), bytearray(b"A")
    for _ in range(length):
        bases.append(bases[-1] if rng.random() < 0.3 else rng.choice(b"ACGT"))
    return bytes(bases)


GENOME = [shard(genes())]  # Half of its bases are A.


class Made:
    """A model from a rule that gives each base's odds at each position."""

    def __init__(self, odds, embed=None):
        self.odds, self.embed = odds, embed

    def predict(self, sequences):
        bases = np.array([tasks.codes(sequence) for sequence in sequences])
        odds = np.broadcast_to(self.odds(bases), (*bases.shape, 4))
        return odds / odds.sum(2, keepdims=True)

    def losses(self, sequences):
        bases = np.array([tasks.codes(sequence) for sequence in sequences])
        return -np.log(np.take_along_axis(self.predict(sequences), bases[..., None], 2)[..., 0])

    def forks(self, forks):
        """In one batch: what pads a sequence comes after all that is summed."""
        ways = [(len(fork.opening), fork.opening + way) for fork in forks for way in fork[1:]]
        longest = max(len(bases) for _, bases in ways)
        losses = self.losses([bases.ljust(longest, b"A") for _, bases in ways])
        sums = [row[start : len(bases)].sum() for row, (start, bases) in zip(losses, ways, strict=True)]
        return np.reshape(sums, (-1, 2))


def before(bases, lag):
    return np.pad(bases, ((0, 0), (lag, 0)), constant_values=-1)[:, : bases.shape[1]]


def always(*odds):
    return lambda bases: np.array(odds, float)


def copies(lag):
    return lambda bases: 1 + 1.7 * (before(bases, lag)[..., None] == np.arange(4))


def drifts(bases):
    return np.where(np.arange(bases.shape[1])[:, None] < 2 * LENGTH, 1.0, [1, 9, 1, 1])


def recites_motifs(bases):
    """Has memorised what follows each 9-mer of the genome, the held-out one included."""
    known, table = tasks.codes(GENOME[0].symbols.tobytes())[None], np.ones((4**9, 4))
    words = [sum(before(b, lag + 1).clip(0) * 4**lag for lag in range(9)) for b in (known, bases)]
    np.add.at(table, (words[0], known), 20)
    return table[words[1]]


def keeps_frames_open(bases):
    """Avoids completing a stop in a frame that has had none."""
    closes = np.zeros((*bases.shape, 4), bool)
    for stop in map(tasks.codes, STOPS):
        closes[..., stop[2]] |= (before(bases, 2) == stop[0]) & (before(bases, 1) == stop[1])
    stopped = np.take_along_axis(closes, bases[..., None], 2)[..., 0]
    earlier = np.zeros(bases.shape, int)
    for frame in range(3):
        earlier[:, frame::3] = stopped[:, frame::3].cumsum(1) - stopped[:, frame::3]
    return np.where(closes & (earlier == 0)[..., None], 0.05, 1.0)


UNIFORM = always(1, 1, 1, 1)


def measure(model, **material):
    readings, metrics, failures = run_suite(
        model, Material(GENOME, **material), Suite(training_length=LENGTH)
    )
    return {reading.name: reading for reading in readings}, metrics, failures


@pytest.mark.parametrize(
    ("name", "passing", "failing", "failure_class"),
    [
        ("unseenSpeciesPerplexity", copies(1), recites_motifs, "contamination"),
        ("strandRatio", always(2, 1, 1, 2), always(3, 1, 1, 1), "sequence-validity"),
        ("lengthRatio", copies(3), drifts, "long-range-retention"),
        ("retentionRatio", copies(LENGTH + 64), copies(LENGTH // 2), "long-range-retention"),
        ("calibration", always(3, 1, 1, 1), always(30, 1, 1, 1), "calibration"),
        ("nonsenseAuroc", keeps_frames_open, UNIFORM, "contamination"),
        ("frameRatio", keeps_frames_open, recites_motifs, "contamination"),
    ],
)
def test_a_measurement_parts_the_model_made_to_pass_from_the_one_made_to_fail(
    name, passing, failing, failure_class
):
    unseen = [shard(sticky(12_000))]
    (good, _, _), (bad, metrics, failures) = (measure(Made(m), unseen=unseen) for m in (passing, failing))
    assert (good[name].passed, bad[name].passed) == (True, False)
    assert metrics[name] == bad[name].value
    assert good[name].low <= good[name].value <= good[name].high
    assert failures[failure_class] >= 1
    assert failures.total() == sum(not reading.passed for reading in bad.values())


def test_memorised_motifs_give_a_fine_perplexity_and_exactly_nothing_on_the_rule():
    model = Made(recites_motifs)
    assert likelihood.perplexity(model.losses, likelihood.windows(GENOME, 512, 8)).value < 1.6
    assert measure(model)[0]["frameRatio"].value == pytest.approx(1, abs=1e-9)


def test_a_model_that_knows_nothing_sits_on_the_baselines():
    metrics = measure(Made(UNIFORM), unseen=[shard(random_dna(12_000))])[1]
    del metrics["calibration"]
    ratios = dict.fromkeys(("strandRatio", "lengthRatio", "retentionRatio", "frameRatio"), 1)
    assert metrics == pytest.approx(ratios | {"unseenSpeciesPerplexity": 4, "nonsenseAuroc": 0.5})


def test_a_model_that_blows_up_on_long_inputs_has_no_value_there():
    model = Made(lambda bases: np.where(np.arange(bases.shape[1])[:, None] < 400, 1.0, np.nan))
    readings, metrics, _ = measure(model)
    assert (metrics["lengthRatio"], readings["lengthRatio"].passed) == (None, False)
    assert metrics["retentionRatio"] == pytest.approx(1)


def task_of(label, count=400, name="task"):
    sequences = [random_dna(60, seed) for seed in range(count)]
    numbers = np.arange(count)
    return LabelledTask(
        name, sequences, np.array([int(label(s)) for s in sequences]), numbers // 2, numbers % 8 < 2
    )


def one_hot(sequences):
    return np.array([np.eye(4)[tasks.codes(sequence)].ravel() for sequence in sequences])


def test_a_task_is_passed_by_embeddings_that_hold_its_signal_and_failed_by_noise():
    task = task_of(lambda bases: bases[30] in b"AG")
    noise = np.random.default_rng(0).normal(size=(400, 500))  # Enough to fit any labels perfectly.
    (good, metrics, fine), (bad, _, failures) = (
        measure(Made(UNIFORM, embed), tasks=[task]) for embed in (one_hot, lambda _: noise)
    )
    good, bad = good["taskAccuracy/task"], bad["taskAccuracy/task"]
    assert (good.passed, good.value, metrics["taskAccuracy"]) == (True, 1, 1)
    assert not bad.passed and bad.low < 0.5 < bad.high
    assert failures - fine == Counter(factuality=1)


def test_each_baseline_solves_the_task_that_is_made_for_it():
    rich = task_of(lambda bases: bases.count(b"G") + bases.count(b"C") > 30)
    motif = task_of(lambda bases: b"GAT" in bases[:30], 1200)
    assert tasks.accuracy(rich, tasks.gc_content).value > 0.95
    assert tasks.accuracy(motif, tasks.gc_content).value < 0.65
    assert tasks.accuracy(motif, tasks.kmer_frequencies).value > 0.9


def test_always_naming_the_commonest_label_scores_as_guessing_does():
    task = task_of(lambda bases: bases[:2] == b"AA", 800)
    assert tasks.accuracy(task, lambda sequences: np.ones((len(sequences), 3))).value == 0.5


def test_one_task_without_a_value_leaves_the_mean_without_one():
    def embed(sequences):
        return one_hot(sequences) * (1 if len(sequences) == 400 else np.nan)

    both = [task_of(lambda bases: bases[0] in b"AG", count, str(count)) for count in (400, 200)]
    metrics = measure(Made(UNIFORM, embed), tasks=both)[1]
    assert [metrics[f"taskAccuracy{part}"] for part in ("/400", "/200", "")] == [1, None, None]


def test_windows_are_spread_over_the_records_and_cross_the_end_of_none():
    shards = [shard(b"AAAAA", b"CC"), shard(b"T", b"CCCCGGTT")]
    assert likelihood.windows(shards, 4, 9) == [b"AAAA", b"CCCC", b"GGTT"]
    assert likelihood.windows(shards, 4, 2) == [b"AAAA", b"GGTT"]
    assert likelihood.windows(shards, 9, 2) == []


def test_short_records_give_every_measurement_but_that_of_length():
    bases = genes(40)
    material = Material([shard(*(bases[at : at + 200] for at in range(0, 18_000, 200)))])
    suite = Suite(training_length=256)
    metrics = run_suite(Made(UNIFORM), material, suite)[1]
    assert metrics.keys() == {"strandRatio", "retentionRatio", "calibration", "frameRatio"}
    assert None not in metrics.values()
    with pytest.raises(BadInputError, match="record of 4,096 bases, and the longest has 200"):
        material.require_enough(GENOMIC_V1.replace(metrics=[Metric(name="lengthRatio")]), suite)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_views_of_every_family_agree_with_its_logits(family):
    model = random_model(SMALL.replace(family=family)).eval()
    views, sequences = ModelViews(fastest_backend(model)), [random_dna(40, 1), b"AC", random_dna(40, 2)]
    with torch.no_grad():
        logits = model(torch.tensor([[BOUNDARY, *sequences[2]]]))[0]
    mean_state = views.embed(sequences)[2, : SMALL.width]
    assert model.head.detach().numpy() @ mean_state == pytest.approx(logits[1:].mean(0).numpy(), abs=1e-4)
    shares = views.predict(sequences[::2])[1, range(40), tasks.codes(sequences[2])]
    assert -np.log(shares) == pytest.approx(views.losses(sequences[::2])[1], abs=1e-4)


@pytest.mark.parametrize(("groups", "labels"), [(1, 2), (19, 2), (24, 24)])
def test_a_task_with_too_few_groups_to_resample_has_a_value_but_no_interval(groups, labels):
    rows = np.eye(labels)[np.arange(240) % labels]
    found = estimate(
        np.hstack([rows, rows]), lambda s: (s[:labels] / s[labels:]).mean(), np.arange(240) % groups
    )
    assert (found.value, found.least, found.most) == (1, 1, 1)
    assert np.isnan([found.low, found.high]).all()
