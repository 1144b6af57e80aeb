from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma_corpus.shards import Shard
from dogma_protocol.builtin import Architecture, Hyperparameters
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Source
from dogma_protocol.records import exact
from dogma_trainer.batches import dropout_masks, read_sequences
from dogma_trainer.mixture import Mixture, Portion


def shard_of(records, name="s"):
    ends = np.cumsum([len(record) for record in records])
    return Shard(name, "text", "real", np.frombuffer(b"".join(records), np.uint8), ends)


def mixture_of(real, synthetic=(), temperature=1, adaptive=0):
    sources = [Source(name=f"r{i}", provenance="real", weight=w) for i, w in enumerate(real)]
    sources += [Source(name=f"s{i}", provenance="synthetic", weight=w) for i, w in enumerate(synthetic)]
    scalars = Hyperparameters(curriculum_temperature=temperature, adaptive_sampling=adaptive)
    return Mixture([shard_of([b"x" * 80], source.name) for source in sources], sources, scalars, seed=1)


def shares(mixture):
    drawn = list(mixture.drawn(1).values())
    return [amount / sum(drawn) for amount in drawn]


weights = st.lists(st.sampled_from([0.1, 0.35, 0.65, 1, 7, 13, 1e6]), max_size=3)


@given(
    real=weights.filter(bool),
    synthetic=weights,
    temperature=st.sampled_from([1e-300, 0.25, 1, 4, 1e300]),
    adaptive=st.floats(0, 1),
    counts=st.lists(st.integers(1, 50), min_size=1, max_size=5),
)
def test_the_real_share_drawn_is_the_declared_one_rounded_up(real, synthetic, temperature, adaptive, counts):
    mixture = mixture_of(real, synthetic, temperature, adaptive)
    declared = Fraction(sum(map(exact, real))) / sum(map(exact, real + synthetic))
    for count in counts:
        parts = mixture.draw(count, 0.5)
        mixture.observe(parts, parts.astype(np.float32))
        drawn = mixture.drawn(1)
        surplus = sum(n for name, n in drawn.items() if name[0] == "r") - declared * sum(drawn.values())
        assert 0 <= surplus < 1


@pytest.mark.parametrize(("temperature", "ratio"), [(1, 4), (0.5, 16), (2, 2)])
def test_temperature_sharpens_or_flattens_the_weights_within_a_class(temperature, ratio):
    mixture = mixture_of([12, 3], [5], temperature)
    mixture.draw(20_000, 0)
    heavy, light, synthetic = shares(mixture)
    assert heavy / light == pytest.approx(ratio, rel=0.02)
    assert synthetic == 0.25


@pytest.mark.parametrize(
    ("temperature", "adaptive", "progress", "hard_to_easy"),
    [(1, 0, 0, 1), (0.5, 0, 0, 1 / 4), (0.5, 0, 1, 1), (2, 0, 0, 2), (1, 1, 0.5, 4), (1, 0.5, 0.5, 2)],
)
def test_loss_steers_sampling_even_within_one_source(temperature, adaptive, progress, hard_to_easy):
    mixture = mixture_of([1], [], temperature, adaptive)
    mixture.observe(np.arange(8), np.float32([2, 2, 2, 2, 0.5, 0.5, 0.5, 0.5]))
    hard = (mixture.draw(20_000, progress) < 4).mean()
    assert hard / (1 - hard) == pytest.approx(hard_to_easy, rel=0.02)


def test_a_source_without_dna_or_text_is_refused():
    with pytest.raises(BadInputError, match="no DNA or text for images"):
        Mixture([], [Source(name="images", provenance="real", weight=1)], Hyperparameters(), 1)


@given(sizes=st.lists(st.integers(1, 60), min_size=1, max_size=4), length=st.integers(8, 40))
def test_a_sequence_holds_windows_of_single_records_and_short_ones_from_their_start(sizes, length):
    records = [bytes(range(60 * i, 60 * i + size)) for i, size in enumerate(sizes)]
    batch = read_sequences([Portion(shard_of(records), 0, sum(sizes))] * 10, length, seed=1, first_number=0)
    for sequence in batch:
        before, *windows = sequence.tobytes().split(b"\xff")
        assert before == b""
        for number, window in enumerate(windows, 1):
            if window:
                record = records[window[0] // 60]
                assert window in record
                assert len(record) >= length or record.startswith(window)
                assert number == len(windows) or record.endswith(window)


def test_every_byte_of_a_long_record_and_its_end_can_be_drawn():
    batch = read_sequences([Portion(shard_of([bytes(range(200))]), 0, 200)] * 500, 16, seed=1, first_number=0)
    assert set(batch[:, 1:].ravel()) == {*range(200), 255}


def test_dropout_silences_its_share_of_channels_anew_each_step_and_keeps_the_mean():
    masks = [dropout_masks(Architecture(), 100, 0.25, seed=1, step=step) for step in (0, 1)]
    assert (masks[0] == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert masks[0].mean() == pytest.approx(1, abs=0.02)
    assert not np.array_equal(*masks)
