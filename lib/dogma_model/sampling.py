"""Generation, a byte at a time, at a cost that does not depend on what came before."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dogma_model.base import BOUNDARY, SequenceModel
from dogma_model.checkpoint import load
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


@torch.inference_mode()
def generate(
    model: SequenceModel,
    prompts: Sequence[Prompt],
    temperature: float,
    between_steps: Callable[[], None] = lambda: None,
) -> list[bytes]:
    """Continues all prompts in one batch, each until the model ends the record or `max_bytes` is reached.

    Each prompt has a random stream of its own, on the CPU, so neither its neighbours nor the device
    change what it draws. A temperature of 0 always takes the likeliest byte.
    """
    if not 0 <= temperature < float("inf"):
        raise BadInputError(f"The temperature is {temperature}. Give a number from 0 up, such as 0.7.")
    streams = [np.random.default_rng(prompt.seed % 2**64) for prompt in prompts]
    outputs = [bytearray() for _ in prompts]
    unfinished = {row for row, prompt in enumerate(prompts) if prompt.max_bytes > 0}
    tokens, state, position = [BOUNDARY] * len(prompts), model.initial_state(len(prompts)), 0
    device = model.device
    while unfinished:
        between_steps()
        logits_bv, state = model.step(torch.tensor(tokens, device=device), state)
        scores_bv = logits_bv.cpu().numpy()
        if not np.isfinite(scores_bv).all():
            raise DogmaError("The model's predictions are not finite, so nothing can be sampled from it.")
        for row in sorted(unfinished):
            prompt = prompts[row]
            if position < len(prompt.text):
                tokens[row] = prompt.text[position]
                continue
            # The largest score after adding Gumbel noise is a draw from the softmax.
            noise_v = streams[row].gumbel(size=scores_bv.shape[1])
            if len(outputs[row]) < prompt.min_bytes:
                scores_bv[row, BOUNDARY] = -np.inf
            tokens[row] = int((scores_bv[row] + temperature * noise_v).argmax())
            if tokens[row] != BOUNDARY:
                outputs[row].append(tokens[row])
            if tokens[row] == BOUNDARY or len(outputs[row]) == prompt.max_bytes:
                unfinished.remove(row)
        position += 1
    return [bytes(output) for output in outputs]


def generate_text(checkpoint: Path, prompt: bytes, *, max_bytes: int, temperature: float, seed: int) -> bytes:
    """What the checkpoint writes after `prompt`, without the prompt. It need not be valid UTF-8."""
    return generate(load(checkpoint), [Prompt(prompt, max_bytes, seed)], temperature)[0]
