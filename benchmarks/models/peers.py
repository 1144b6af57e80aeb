"""Other people's byte models, each mapping tokens to logits, and the step that trains them."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu, scaled_dot_product_attention

from dogma_model.base import BYTE_VALUES
from dogma_model.families import FAMILIES
from dogma_protocol.builtin import Architecture, Family

OURS, LSTM, MAMBA_2 = "DOGMA", "nn.LSTM", "transformers' Mamba-2"
TRANSFORMER, HGRN, OUR_TRANSFORMER = "compiled transformer", "HGRN", "the transformer family"
_HEAD = 64
FAMILY: Family = "turning-recurrence"


class Wrapped(nn.Module):
    """An embedding and a head around a body, whose output `pick` finds."""

    def __init__(self, body: nn.Module, given: int, width: int, pick: Callable[[Any], Tensor]) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(BYTE_VALUES, given), nn.Linear(width, BYTE_VALUES)
        self.body, self._pick = body, pick

    def forward(self, tokens_bt: Tensor) -> Any:
        return self.head(self._pick(self.body(self.embedding(tokens_bt))))


def lstm(width: int, layers: int, embedding: int | None = None) -> nn.Module:
    body = nn.LSTM(embedding or width, width, layers, batch_first=True)
    return Wrapped(body, embedding or width, width, lambda outputs: outputs[0])


def min_gru(width: int, layers: int) -> nn.Module:
    from minGRU_pytorch.minLM import minLM

    # The scan is its slowest part, so it is not widened.
    return minLM(num_tokens=BYTE_VALUES, dim=width, depth=layers, expansion=1)


def mambapy(width: int, layers: int) -> nn.Module:
    from mambapy.mamba import Mamba, MambaConfig

    return Wrapped(Mamba(MambaConfig(width, layers)), width, width, lambda outputs: outputs)


def mamba_2(width: int, layers: int) -> nn.Module:
    from transformers import Mamba2Config, Mamba2ForCausalLM, logging

    logging.set_verbosity_error()
    # A small state, few heads and short chunks suit its PyTorch path.
    shape = {"state_size": 16, "num_heads": 4, "head_dim": width // 2, "n_groups": 1, "chunk_size": 32}
    config = Mamba2Config(vocab_size=BYTE_VALUES, hidden_size=width, num_hidden_layers=layers, **shape)
    config.use_cache = False
    return Mamba2ForCausalLM(config)


class Block(nn.Module):
    """A GPT block with rotary positions and heads of 64 channels, as fused attention likes them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList([nn.RMSNorm(width), nn.RMSNorm(width)])
        self.attend, self.merge = nn.Linear(width, 3 * width, False), nn.Linear(width, width, False)
        self.up, self.down = nn.Linear(width, 4 * width, False), nn.Linear(4 * width, width, False)

    def forward(self, stream_btc: Tensor) -> Any:
        sequences, length, _ = stream_btc.shape
        parts = self.attend(self.norms[0](stream_btc)).view(sequences, length, 3, -1, _HEAD)
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        speeds = 10_000 ** -torch.linspace(0, 1, _HEAD // 2, device=parts.device)
        angles = torch.arange(length, device=parts.device)[:, None] * speeds

        def turned(vectors: Tensor) -> Tensor:
            (x, y), cos, sin = vectors.chunk(2, -1), angles.cos(), angles.sin()
            return torch.cat([x * cos - y * sin, x * sin + y * cos], -1).to(vectors.dtype)

        heads = scaled_dot_product_attention(turned(query), turned(key), value, is_causal=True)
        stream_btc = stream_btc + self.merge(heads.transpose(1, 2).flatten(2))
        return stream_btc + self.down(gelu(self.up(self.norms[1](stream_btc))))


def compiled_transformer(width: int, layers: int) -> nn.Module:
    blocks = [*(Block(width) for _ in range(layers)), nn.RMSNorm(width)]
    for block in blocks:
        block.compile(dynamic=False)
    return Wrapped(nn.Sequential(*blocks), width, width, lambda outputs: outputs)


def hgrn(width: int, layers: int) -> nn.Module:
    fla = importlib.import_module("fla.models")  # It installs only beside a CUDA build of torch.

    config = fla.HGRNConfig(
        vocab_size=BYTE_VALUES, hidden_size=width, num_hidden_layers=layers, use_cache=False
    )
    model: nn.Module = fla.HGRNForCausalLM(config)
    return model


def keep_stream_in_bf16(model: nn.Module) -> None:
    """As ours does. Under autocast alone, the embedding would make it float32."""
    for module in model.modules():
        if isinstance(module, nn.Embedding):
            module.register_forward_hook(lambda _module, _given, stream: stream.bfloat16())


def ours(width: int, layers: int, family: Family = FAMILY) -> nn.Module:
    return FAMILIES[family](Architecture(family=family, width=width, layers=layers))


MODELS: dict[str, Callable[[int, int], nn.Module]] = {
    OURS: ours,
    LSTM: lstm,
    "minGRU-pytorch": min_gru,
    "mambapy": mambapy,
    MAMBA_2: mamba_2,
}
ON_A_GPU: dict[str, Callable[[int, int], nn.Module]] = {
    TRANSFORMER: compiled_transformer,
    HGRN: hgrn,
    OUR_TRANSFORMER: partial(ours, family="transformer"),
}


def parameter_count(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


@cache
def width_for(name: str, parameters: int, layers: int) -> int:
    """The width that comes nearest to `parameters`: a multiple of 16, of 8 if that is too coarse, or of a head."""

    def excess(width: int) -> int:
        with torch.device("meta"):
            return parameter_count((MODELS | ON_A_GPU)[name](width, layers)) - parameters

    width, unit = 64, _HEAD if name in ON_A_GPU else 16 if parameters > 10**6 else 8
    for _ in range(4):  # Parameters grow about as the square of the width.
        width = unit * round(width * (parameters / (excess(width) + parameters)) ** 0.5 / unit)
    return min((width - unit, width, width + unit), key=lambda candidate: abs(excess(candidate)))


class Learner:
    """Clipped, fused AdamW, with matrix products in `precision`."""

    def __init__(self, model: nn.Module, precision: torch.dtype) -> None:
        self.model, self._precision = model, precision
        self._optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.99), fused=True)

    def step(self, batch_bt: Tensor, rate: float = 1e-3) -> None:
        self._optimizer.param_groups[0]["lr"] = rate
        with torch.autocast(batch_bt.device.type, self._precision, self._precision != torch.float32):
            output = self.model(batch_bt[:, :-1])
        logits_btv = getattr(output, "logits", output).float()
        cross_entropy(logits_btv.flatten(0, 1), batch_bt[:, 1:].flatten()).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1)
        self._optimizer.step()
        self._optimizer.zero_grad()
