import math

import pytest
import torch

from dogma_model import checkpoint
from dogma_model.base import BOUNDARY
from dogma_model.gated_recurrence import GatedRecurrence
from dogma_model.sampling import Prompt, frame, generate, generate_text
from dogma_protocol.errors import BadInputError, DogmaError
from tests.model.support import SMALL, random_model


class Table(GatedRecurrence):
    """Predicts from the last byte alone."""

    def __init__(self, odds):
        super().__init__(SMALL)
        self.odds = odds

    def step(self, tokens_b, state):
        logits = torch.full((len(tokens_b), 256), -1e4)
        for row, token in enumerate(tokens_b.tolist()):
            for following, odds in self.odds(token).items():
                logits[row, following] = math.log(odds)
        return logits, state


@pytest.mark.parametrize(("temperature", "share"), [(1, 0.75), (0.5, 0.9), (0, 1)])
def test_bytes_are_drawn_from_the_tempered_distribution(temperature, share):
    [output] = generate(Table(lambda _: {65: 3, 67: 1}), [Prompt(b"", 4000, 1)], temperature)
    assert output.count(b"A") / 4000 == pytest.approx(share, abs=0.02)


def test_generation_goes_on_from_the_prompt_until_the_record_ends_or_the_limit_is_reached():
    alphabet = Table(lambda token: {token + 1 if token < ord("f") else BOUNDARY: 1})
    prompts = [Prompt(b"xa", 99, 1), Prompt(b"c", 2, 1), Prompt(b"c", 0, 1)]
    assert generate(alphabet, prompts, 1) == [b"bcdef", b"de", b""]


def test_a_seed_gives_the_same_text_alone_as_in_a_batch(tmp_path):
    checkpoint.save(random_model(), tmp_path)
    prompts = [Prompt(b"ACGT", 30, 11), Prompt(b"ACGT", 30, 29), Prompt(b"a longer prompt", 20, -1)]
    alone = [
        generate_text(tmp_path, p.text, max_bytes=p.max_bytes, temperature=0.7, seed=p.seed) for p in prompts
    ]
    assert generate(random_model(), prompts, 0.7) == alone
    assert alone[0] != alone[1]


@pytest.mark.parametrize("temperature", [-1, math.nan, math.inf])
def test_an_impossible_temperature_is_refused(temperature):
    with pytest.raises(BadInputError, match="temperature"):
        generate(random_model(), [Prompt(b"", 1, 1)], temperature)


def test_a_diverged_model_is_not_sampled():
    with pytest.raises(DogmaError, match="not finite"):
        generate(Table(lambda _: {65: math.nan}), [Prompt(b"", 1, 1)], 1)


@pytest.mark.parametrize(
    ("typed", "framed"),
    [
        ("What is DNA?", b"Q: What is DNA?\nA:"),
        (" Qu'est-ce qu'un gène ?\n", "Q: Qu'est-ce qu'un gène ?\nA:".encode()),
        ("cat", b"Q: cat\nA:"),
        ("Q: What is DNA?", b"Q: What is DNA?\nA:"),
        ("Q: What is DNA?\nA:", b"Q: What is DNA?\nA:"),
        ("Q: What is DNA?\nA: DNA is", b"Q: What is DNA?\nA: DNA is"),
        ("ATG", b"ATG"),
        ("atggct\r\nagtccg\n", b"ATGGCTAGTCCG"),
        ("", b""),
    ],
)
def test_a_prompt_is_framed_as_the_training_data_is(typed, framed):
    assert frame(typed) == framed


def test_a_record_may_not_end_before_min_bytes():
    ending = Table(lambda _: {BOUNDARY: 99, 65: 1})
    assert generate(ending, [Prompt(b"C", 9, 1, min_bytes=3), Prompt(b"C", 9, 1)], 0) == [b"AAA", b""]
