"""Each suspect is the real model with one change, under the real model's family name."""

import math

import pytest
import torch
from torch.nn.functional import one_hot, scaled_dot_product_attention

from dogma_evaluator.challenge import evaluate
from dogma_model.cpu.backend import FusedBackend
from dogma_model.gated_recurrence import GatedRecurrence
from dogma_model.scan import parallel_scan
from dogma_protocol.contract import RECURSIVE_V2
from tests.model.support import SMALL, random_dna, random_model, write_split


@pytest.fixture(scope="module")
def challenge(tmp_path_factory):
    shards = write_split(tmp_path_factory.mktemp("held-out"), {"dna": ("dna", "real", [random_dna(300)])})
    return lambda model, **rules: evaluate(
        model, {"validation": shards, "test": shards}, RECURSIVE_V2.replace(probes=[], **rules)
    )


def attending(attend, window=None):
    """A causal model whose last position attends to its past, or to a window of it that keeps state fixed."""

    class Suspect(GatedRecurrence):
        def forward(self, tokens_bt, keep_lbc=None):
            logits = super().forward(tokens_bt)
            starts = [max(0, t + 1 - window) if window else 0 for t in range(logits.shape[1])]
            return torch.stack([attend(logits[:, start : t + 1]) for t, start in enumerate(starts)], 1)

        def initial_state(self, sequences):
            return [*super().initial_state(sequences), torch.zeros(sequences, 0, 256)]

        def step(self, tokens_b, state):
            logits, following = super().step(tokens_b, state[:-1])
            past = torch.cat([state[-1], logits[:, None]], 1)[:, -(window or 0) :]
            return attend(past), [*following, past]

    return random_model(kind=Suspect)


def fused(past):
    return scaled_dot_product_attention(past[:, None, -1:], past[:, None], past[:, None])[:, 0, 0]


def spelled_out(past):
    return (torch.softmax(past[:, -1:] @ past.mT / 16, -1) @ past)[:, 0]


def linear(past):
    return torch.einsum("bc,btc,btv->bv", past[:, -1], past, past) / 256


def elementwise(past):
    weights = ((past[:, -1:] * past).mean(-1, keepdim=True)).exp()
    return (weights * past).sum(1) / weights.sum(1)


def through_a_buffer(past):
    buffer = torch.zeros(past.shape)
    buffer[:, :] = past
    return (buffer[:, -1:] @ buffer.mT @ buffer)[:, 0] / 256


def test_the_built_in_model_is_cleared(challenge):
    result = challenge(random_model())
    assert (result.architecture.attention, result.architecture.findings) == (False, [])
    assert result.architecture.features == ["gated-recurrence", "width-16", "layers-2"]
    assert result.metrics["testPerplexity"] > 1


@pytest.mark.parametrize("family", ["turning-recurrence", "long-convolution", "selective-state-space"])
def test_the_other_attention_free_families_are_cleared(challenge, family):
    result = challenge(random_model(SMALL.replace(family=family)))
    assert (result.architecture.attention, result.architecture.findings) == (False, [])
    assert result.metrics["testPerplexity"] > 1


def test_a_convolution_that_wraps_round_is_not_cleared(challenge, monkeypatch):
    monkeypatch.setattr("dogma_model.long_convolution._transform_size", lambda length: length)
    result = challenge(random_model(SMALL.replace(family="long-convolution")))
    assert (result.architecture.attention, result.metrics) == (None, {})


def test_the_gpu_scan_and_a_suspicious_name_raise_no_alarm(challenge, monkeypatch):
    class TransformerSelfAttention(GatedRecurrence):
        pass

    monkeypatch.setattr("dogma_model.gated_recurrence.scan", parallel_scan)
    assert challenge(random_model(kind=TransformerSelfAttention)).architecture.attention is False


@pytest.mark.parametrize(
    ("attend", "window", "finding"),
    [
        (fused, 4, "fused attention"),
        (spelled_out, 4, "softmax"),
        (spelled_out, 4, "both depend on the input"),
        (linear, 4, "both depend on the input"),
        (through_a_buffer, 4, "both depend on the input"),
        (elementwise, None, "faster than the length"),
    ],
)
def test_attention_is_found_however_it_is_written(challenge, attend, window, finding):
    audit = challenge(attending(attend, window)).architecture
    assert audit.attention is True
    assert any(finding in line for line in audit.findings), audit.findings


def test_a_growing_state_gets_no_perplexity(challenge):
    result = challenge(attending(lambda past: past[:, -1]))
    assert result.architecture.attention is True
    assert "state grows" in result.architecture.findings[0]
    assert result.metrics == {}


def test_a_cache_kept_outside_the_state_is_found(challenge):
    class Hoarder(GatedRecurrence):
        def initial_state(self, sequences):
            self.cache = torch.zeros(sequences, 0, 256)
            return super().initial_state(sequences)

        def step(self, tokens_b, state):
            logits, state = super().step(tokens_b, state)
            self.cache = torch.cat([self.cache, logits[:, None]], 1)
            return logits, state

    result = challenge(random_model(kind=Hoarder))
    assert "work for one byte grows" in result.architecture.findings[0]
    assert result.metrics == {}


@pytest.mark.parametrize(("strength", "start"), [(20, 0), (0.1, 0), (20, 400)])
def test_a_model_that_peeks_ahead_gets_no_perplexity_and_no_clearance(challenge, strength, start):
    class Peeker(GatedRecurrence):
        def forward(self, tokens_bt, keep_lbc=None):
            late = (torch.arange(tokens_bt.shape[1]) >= start)[:, None]
            return super().forward(tokens_bt) + strength * late * one_hot(tokens_bt.roll(-1, 1), 256)

    result = challenge(random_model(kind=Peeker), forbid_attention=bool(start))
    assert result.architecture.attention is None
    assert "not causal" in result.architecture.findings[0]
    assert result.metrics == {}


def test_kernels_that_disagree_with_the_traced_model_give_no_perplexity(challenge, monkeypatch):
    honest = FusedBackend.losses
    monkeypatch.setattr(FusedBackend, "losses", lambda self, batch: 0.99 * honest(self, batch))
    result = challenge(random_model())
    assert "scored by" in result.architecture.findings[0]
    assert result.metrics == {}


def test_a_diverged_model_gets_no_perplexity_and_no_clearance(challenge):
    model = random_model()
    model.head.data[0, 0] = math.nan
    result = challenge(model)
    assert (result.architecture.attention, result.metrics) == (None, {})
    assert result.architecture.findings == ["Its predictions are not finite."]
