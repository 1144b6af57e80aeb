"""The Hugging Face adapter, on small public models of text and on tiny ones of DNA made here."""

import json
import math
import os

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

from dogma_compare.exam import UnscorableError
from dogma_compare.published import Published
from dogma_protocol.errors import BadInputError
from tests.compare.support import save_causal, save_masked
from tests.model.support import random_dna

CAUSAL, MASKED = "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2"


def downloaded(name):
    try:
        hf_hub_download(name, "config.json")
    except Exception as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"{name} cannot be downloaded: {error}")
    return Published(name, trust_remote_code=False)


def test_a_public_causal_model_gets_the_loss_that_its_own_library_computes():
    published = downloaded(CAUSAL)
    texts = [
        "DNA is copied into RNA.",
        "Ribosomes make protein , they say.\n\nA café.",
        "ANR otni deipoc si AND.",
    ]
    nats = published.nats("text", [text.encode() for text in texts])
    model, tokenizer = published._host.adapter._model, published._host.adapter._tokenizer
    for text, found in zip(texts, nats, strict=True):
        tokens = torch.tensor([tokenizer(tokenizer.bos_token + text)["input_ids"]])
        assert found == pytest.approx(
            model(tokens, labels=tokens).loss.item() * (tokens.numel() - 1), rel=1e-4
        )
    assert nats[0] < nats[2] / 2


def test_a_public_masked_model_gives_embeddings_and_no_likelihood():
    published, sequences = downloaded(MASKED), [random_dna(n, n) for n in (60, 30, 61, 60)]
    together = published.embed(sequences)
    np.testing.assert_allclose(together[1], published.embed(sequences[1:2])[0], atol=1e-4)
    assert (together[0] == together[3]).all() and not np.allclose(together[0], together[1], atol=0.01)
    with pytest.raises(UnscorableError, match="not a causal"):
        published.nats("dna", sequences)
    with pytest.raises(UnscorableError, match="loses part of the DNA"):
        published.embed([random_dna(300)])  # To this tokenizer a word of over 100 letters is unknown.


def test_every_base_is_scored_once_even_beyond_the_models_context(tmp_path):
    published = Published(save_causal(tmp_path, uniform=True), False)
    nats = published.nats("dna", [random_dna(length) for length in (1, 63, 64, 200)])
    assert nats / math.log(6) == pytest.approx([1, 63, 64, 200], rel=1e-5)


def test_what_a_tokenizer_drops_is_not_scored_as_if_it_were_predicted(tmp_path):
    with pytest.raises(UnscorableError, match="loses part of the text"):
        Published(save_causal(tmp_path), False).nats("text", [b"A CAT sat"])


def test_a_sequence_is_not_truncated_to_embed_it(tmp_path):
    with pytest.raises(UnscorableError, match="reads at most 64"):
        Published(save_masked(tmp_path), False).embed([random_dna(65)])


def test_an_encoder_under_a_causal_name_gets_no_likelihood(tmp_path):
    published = Published(save_masked(tmp_path, transformers.BertLMHeadModel), False)
    with pytest.raises(UnscorableError, match="depend on later tokens"):
        published.nats("dna", [random_dna(40)])


def change_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def test_missing_weights_are_not_replaced_by_random_ones(tmp_path):
    save_causal(tmp_path)
    change_config(tmp_path, n_layer=2)
    with pytest.raises(BadInputError, match=r"lacks \d+ of its weights"):
        Published(str(tmp_path), False)


def test_a_folder_without_a_model_is_bad_input(tmp_path):
    with pytest.raises(BadInputError, match="cannot be loaded"):
        Published(str(tmp_path), False)


def test_a_models_own_code_runs_only_when_asked_for(tmp_path, monkeypatch):
    folder, mark = tmp_path / "model", tmp_path / "ran"
    expected = Published(save_causal(folder), False).nats("dna", [b"GATTACA"])
    (folder / "own.py").write_text(
        "import pathlib\nfrom transformers import GPT2Config, GPT2LMHeadModel\n"
        f"pathlib.Path({str(mark)!r}).touch()\n"
        "class Config(GPT2Config):\n    model_type = 'own'\n"
        "class Model(GPT2LMHeadModel):\n    config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    change_config(folder, model_type="own", architectures=["Model"], auto_map=classes)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    with pytest.raises(BadInputError, match="--trust-remote-code"):
        Published(str(folder), False)
    assert not mark.exists()
    assert Published(str(folder), True).nats("dna", [b"GATTACA"]) == pytest.approx(expected)
    assert mark.exists()
