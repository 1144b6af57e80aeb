"""Somebody else's model, from the Hugging Face Hub or a folder.

As a script, it answers for that model in another Python environment. So it imports nothing of ours, and keeps to
what Python 3.10 and transformers 4 have.
"""

import base64
import itertools
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

Rows = Iterator[tuple[int, NDArray[np.float32]]]  # Each with the number of the text that it is about.

_BATCH_TOKENS = 1024  # Logits take 200 kB a token in a vocabulary of 50,000.
_LEAK_TOLERANCE = 1e-3
_TRUST_HINT = "If it has code of its own, read that code, then add --trust-remote-code."
_ENVIRONMENT_HINT = "If its code needs other libraries, install them apart and give that --hf-python."


class RefusalError(Exception):
    """The model cannot be loaded, or a measurement would be wrong for it."""


class Adapter:
    """`name` is a folder, or a name on the Hub with an optional `@revision`."""

    def __init__(self, name: str, trust_remote_code: bool) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        place, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
        options: dict[str, Any] = {"trust_remote_code": trust_remote_code, "revision": revision or "main"}
        hint = "Check the name or the folder. " + (_ENVIRONMENT_HINT if trust_remote_code else _TRUST_HINT)
        try:
            config = transformers.AutoConfig.from_pretrained(place, **options)
            if config.is_encoder_decoder:
                raise ValueError("it is an encoder and a decoder, neither a causal nor a masked model")
            self._causal = _is_causal(config)
            loader = transformers.AutoModelForCausalLM if self._causal else transformers.AutoModel
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(place, **options)
            model, loading = loader.from_pretrained(place, output_loading_info=True, **options)
        except Exception as error:  # The Hub's client, tokenizers and a model's own code each have their own.
            cause = str(error).strip().partition("\n")[0].rstrip(". ")
            raise RefusalError(f"{name} cannot be loaded: {cause}. {hint}") from error
        # transformers fills a gap with random numbers. A pooler is never used here.
        if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
            raise RefusalError(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. {hint}")
        self._model: Any = model.float().to("cuda" if torch.cuda.is_available() else "cpu").eval()
        limits = [getattr(config, key, None) for key in ("max_position_embeddings", "max_seq_len")]
        self._longest = int(min(filter(None, [*limits, self._tokenizer.model_max_length])))
        self.parameters: int = sum(parameter.numel() for parameter in model.parameters())

    @torch.no_grad()
    def nats(self, kind: str, texts: Sequence[str]) -> Rows:
        """The loss of each piece of each text, in its usual tokens. Other spellings could only lower it."""
        if not self._causal:
            raise RefusalError("it is not a causal language model, so it has no likelihood")
        opening, pieces, owners = self._opening(), [], []
        for owner, tokens in enumerate(self._tokens(kind, texts)):
            for start in range(0, len(tokens), self._longest - 1):
                pieces.append([opening, *tokens[start : start + self._longest - 1]])
                owners.append(owner)
        self._require_causal(max(pieces, key=len))
        for rows, tokens_bt in self._batches(pieces):
            logits_btv = self._logits(tokens_bt[:, :-1])
            losses = cross_entropy(logits_btv.flatten(0, 1), tokens_bt[:, 1:].flatten(), reduction="none")
            yield from zip(
                (owners[row] for row in rows), losses.view(len(rows), -1).cpu().numpy(), strict=True
            )

    @torch.no_grad()
    def states(self, kind: str, texts: Sequence[str]) -> Rows:
        """The last layer's, at each text's own tokens."""
        self._tokens(kind, texts)
        encoded = self._tokenizer(list(texts))["input_ids"]
        if (longest := max(map(len, encoded))) > self._longest:
            raise RefusalError(f"a sequence has {longest} tokens, and it reads at most {self._longest}")
        # By id, since a tokenizer with code of its own may mark other places than those that it fills.
        special = self._tokenizer.all_special_ids
        for rows, tokens_bt in self._batches(encoded):
            found = self._model.base_model(input_ids=tokens_bt)
            states_btc = (found if isinstance(found, Tensor) else found[0]).cpu().numpy()
            for row, states_tc in zip(rows, states_btc, strict=True):
                yield row, states_tc[~np.isin(encoded[row], special)]

    def _tokens(self, kind: str, texts: Sequence[str]) -> list[list[int]]:
        """A tokenizer that drops what it does not know would make a model look better than it is."""
        tokens: list[list[int]] = self._tokenizer(list(texts), add_special_tokens=False)["input_ids"]
        for text, ids in zip(texts, tokens, strict=True):
            restored = self._tokenizer.decode(ids, clean_up_tokenization_spaces=False)
            if text != ("".join(restored.split()).upper() if kind == "dna" else restored):
                raise RefusalError(f"its tokenizer loses part of the {'DNA' if kind == 'dna' else 'text'}")
        return tokens

    def _opening(self) -> int:
        for role in ("bos", "eos", "cls", "sep"):
            if (token := getattr(self._tokenizer, f"{role}_token_id")) is not None:
                return int(token)
        raise RefusalError("its tokenizer has no token to open a sequence with")

    def _require_causal(self, tokens: list[int]) -> None:
        """By what it does: an encoder can be loaded under a causal model's name."""
        half = len(tokens) // 2
        changed = tokens[:half] + tokens[:1] * (len(tokens) - half)
        first, second = self._logits(torch.tensor([tokens, changed], device=self._model.device))[:, :half]
        if (first - second).abs().max() > _LEAK_TOLERANCE * first.abs().max():
            raise RefusalError("its predictions depend on later tokens, so it has no likelihood")

    def _logits(self, tokens_bt: Tensor) -> Tensor:
        logits_btv: Tensor = self._model(input_ids=tokens_bt).logits
        return logits_btv

    def _batches(self, rows: Sequence[list[int]]) -> Iterator[tuple[list[int], Tensor]]:
        """Rows of one length share a batch, since some genomic models take no mask for padding."""
        order = sorted(range(len(rows)), key=lambda row: len(rows[row]))
        for length, group in itertools.groupby(order, lambda row: len(rows[row])):
            equal, size = list(group), max(1, _BATCH_TOKENS // length)
            for start in range(0, len(equal), size):
                batch = equal[start : start + size]
                yield batch, torch.tensor([rows[row] for row in batch], device=self._model.device)


def _is_causal(config: Any) -> bool:
    if own_classes := getattr(config, "auto_map", None):
        return "AutoModelForCausalLM" in own_classes
    return not set(config.architectures or ()).isdisjoint(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values())


def main() -> None:
    """One JSON object a line each way. A request gets its rows, and then a line without one."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever the model's code prints.

    def reply(**fields: object) -> None:
        print(json.dumps(fields), file=replies, flush=True)

    try:
        adapter = Adapter(**json.loads(sys.stdin.readline()))
    except RefusalError as error:
        reply(refusal=str(error))
        return
    reply(parameters=adapter.parameters)
    for request in map(json.loads, sys.stdin):
        try:
            for row, values in getattr(adapter, request["call"])(request["kind"], request["texts"]):
                reply(row=row, shape=values.shape, values=base64.b64encode(values.tobytes()).decode())
            reply()
        except RefusalError as error:
            reply(refusal=str(error))


if __name__ == "__main__":
    main()
