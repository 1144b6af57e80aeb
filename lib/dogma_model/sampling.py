"""Generation, a byte at a time, at a cost that does not depend on what came before."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from dogma_model.base import BOUNDARY, SequenceModel
from dogma_model.checkpoint import load
from dogma_model.fastest import fastest_steps
from dogma_protocol import bases
from dogma_protocol.errors import BadInputError, DogmaError


@dataclass(frozen=True)
class Prompt:
    text: bytes
    max_bytes: int
    seed: int
    min_bytes: int = 0  # Until it has written so many, the model may not end the record.


def frame(prompt: str) -> bytes:
    """DNA as a corpus holds it, or a question in the `Q: ...` and `A:` lines that the quick start trains on."""
    if (dna := bases.tokens_if_dna(prompt)) is not None:
        return dna
    if not prompt.startswith("Q:"):
        prompt = f"Q: {prompt.strip()}\nA:"
    elif "\nA:" not in prompt:
        prompt = f"{prompt.rstrip()}\nA:"
    return prompt.encode(errors="surrogateescape")


class Sample:
    """A prompt that is being continued. A temperature of 0 always takes the likeliest byte.

    It has a random stream of its own, on the CPU, so neither its neighbours nor the device change what it draws.
    """

    def __init__(self, prompt: Prompt, temperature: float) -> None:
        if not 0 <= temperature < float("inf"):
            raise BadInputError(f"The temperature is {temperature}. Give a number from 0 up, such as 0.7.")
        self.prompt, self.output, self.token = prompt, bytearray(), BOUNDARY
        self.is_done = prompt.max_bytes <= 0  # Whoever no longer wants it may set this too.
        self._temperature, self._unread = temperature, iter(prompt.text)
        self._stream = np.random.default_rng(prompt.seed % 2**64)

    def advance(self, logits_v: NDArray[np.float32]) -> None:
        if (given := next(self._unread, None)) is not None:
            self.token = given
            return
        # The largest score after adding Gumbel noise is a draw from the softmax.
        scores_v = self._stream.gumbel(scale=self._temperature, size=len(logits_v))
        scores_v += logits_v
        if len(self.output) < self.prompt.min_bytes:
            scores_v[BOUNDARY] = -np.inf
        self.token = int(scores_v.argmax())
        if self.token != BOUNDARY:
            self.output.append(self.token)
        if self.token == BOUNDARY or len(self.output) == self.prompt.max_bytes:
            self.is_done = True


class Batch:
    """Samples that one model advances together. They may join and leave between any two steps."""

    def __init__(self, model: SequenceModel) -> None:
        self.model, self.samples = model, list[Sample]()
        self._device, self._state = model.device, model.initial_state(0)
        self._step = fastest_steps(model)

    @torch.inference_mode()
    def admit(self, samples: Sequence[Sample]) -> bool:
        """False if the model's state grows, and has done so."""
        fresh = self.model.initial_state(len(samples))
        if [part.shape[1:] for part in fresh] != [part.shape[1:] for part in self._state]:
            return False
        self._state = list(map(torch.cat, zip(self._state, fresh, strict=True)))
        self.samples += samples
        return True

    @torch.inference_mode()
    def step(self) -> bool:
        """One more byte for each that is not done. False if there was none."""
        rows = [row for row, sample in enumerate(self.samples) if not sample.is_done]
        if len(rows) < len(self.samples):
            self.samples, self._state = (
                [self.samples[row] for row in rows],
                [part[rows] for part in self._state],
            )
        if not rows:
            return False
        tokens_b = torch.tensor([sample.token for sample in self.samples], device=self._device)
        logits_bv, self._state = self._step(tokens_b, self._state)
        if not np.isfinite(scores_bv := logits_bv.cpu().numpy()).all():
            raise DogmaError("The model's predictions are not finite, so nothing can be sampled from it.")
        for sample, scores_v in zip(self.samples, scores_bv, strict=True):
            sample.advance(scores_v)
        return True


def generate(model: SequenceModel, prompts: Sequence[Prompt], temperature: float) -> list[bytes]:
    """Continues all prompts in one batch, each until the model ends the record or `max_bytes` is reached."""
    samples, batch = [Sample(prompt, temperature) for prompt in prompts], Batch(model)
    batch.admit(samples)
    while batch.step():
        pass
    return [bytes(sample.output) for sample in samples]


def generate_text(checkpoint: Path, prompt: bytes, *, max_bytes: int, temperature: float, seed: int) -> bytes:
    """What the checkpoint writes after `prompt`, without the prompt. It need not be valid UTF-8."""
    return generate(load(checkpoint), [Prompt(prompt, max_bytes, seed)], temperature)[0]
