"""A DOGMA model behind the interfaces of transformers."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput, SequenceClassifierOutput

from dogma_model.base import BOUNDARY, BYTE_VALUES, SequenceModel, State
from dogma_model.families import FAMILIES
from dogma_protocol.builtin import Architecture


class DogmaConfig(PretrainedConfig):  # type: ignore[misc]
    model_type = "dogma"

    def __init__(self, architecture: dict[str, Any] | None = None, **settings: Any) -> None:
        super().__init__(**settings)
        self.architecture = architecture or {}
        shape = Architecture(**self.architecture)
        self.vocab_size, self.hidden_size, self.num_hidden_layers = BYTE_VALUES, shape.width, shape.layers


class DogmaPreTrainedModel(PreTrainedModel):  # type: ignore[misc]
    config_class = DogmaConfig
    base_model_prefix = "model"


class DogmaModel(DogmaPreTrainedModel):
    def __init__(self, config: DogmaConfig) -> None:
        super().__init__(config)
        architecture = Architecture(**config.architecture)
        self.network = FAMILIES[architecture.family](architecture)
        if self.network.device.type != "meta":  # Otherwise weights are about to be loaded.
            self.network.initialize(torch.default_generator)
        self.post_init()

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> BaseModelOutput:
        if attention_mask is None:
            hidden_btc = self.network.hidden(input_ids)
        else:
            # Padding is moved behind each sequence, where a causal model cannot see it, and then back.
            order_bt = torch.argsort((attention_mask == 0).int(), dim=1, stable=True)
            hidden_btc = self.network.hidden(input_ids.gather(1, order_bt))
            hidden_btc = hidden_btc.take_along_dim(order_bt.argsort(1)[..., None], 1)
        return BaseModelOutput(last_hidden_state=hidden_btc)


@dataclass
class Memory:
    """The model's state during one call of `generate`. The caches of transformers hold keys and values instead.

    It knows what it has read, so it follows a beam search that reorders the rows.
    """

    read_bt: Tensor | None = None
    state: State = field(default_factory=list)

    def last_hidden(self, network: SequenceModel, tokens_bt: Tensor, mask_bt: Tensor) -> Tensor:
        if (rows_b := self._rows_before(tokens_bt)) is not None:
            hidden_btc, self.state = network.resume(tokens_bt[:, -1:], [part[rows_b] for part in self.state])
        elif mask_bt.all():
            hidden_btc, self.state = network.resume(tokens_bt, network.initial_state(len(tokens_bt)))
        else:
            prompts = (tokens[mask != 0][None] for tokens, mask in zip(tokens_bt, mask_bt, strict=True))
            hiddens, states = zip(
                *(network.resume(p, network.initial_state(1)) for p in prompts), strict=True
            )
            hidden_btc = torch.cat([each[:, -1:] for each in hiddens])
            self.state = [torch.cat(parts) for parts in zip(*states, strict=True)]
        self.read_bt = tokens_bt.clone()
        return hidden_btc[:, -1:]

    def _rows_before(self, tokens_bt: Tensor) -> Tensor | None:
        """Which row of the last step each goes on from."""
        before_bt = tokens_bt[:, :-1]
        if self.read_bt is None or self.read_bt.shape != before_bt.shape:
            return None
        if torch.equal(before_bt, self.read_bt):
            return torch.arange(len(before_bt), device=before_bt.device)
        found_b, rows_b = torch.stack([(self.read_bt == row).all(1) for row in before_bt]).max(1)
        return rows_b if found_b.all() else None


class DogmaForCausalLM(DogmaPreTrainedModel, GenerationMixin):  # type: ignore[misc]
    def __init__(self, config: DogmaConfig) -> None:
        super().__init__(config)
        self.model = DogmaModel(config)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        memory: Memory | None = None,
        **more: Any,
    ) -> CausalLMOutput:
        network = self.model.network
        mask_bt = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        # States that grow cannot share a batch once prompts differ in length.
        if memory is None or (network.state_grows and not mask_bt.all()):
            hidden_btc = self.model(input_ids, attention_mask).last_hidden_state
        else:
            hidden_btc = memory.last_hidden(network, input_ids, mask_bt)
        logits_btv = network.logits(hidden_btc)
        return CausalLMOutput(
            loss=None if labels is None else self.loss_function(logits_btv, labels, BYTE_VALUES, **more),
            logits=logits_btv,
            hidden_states=(hidden_btc,) if output_hidden_states else None,
        )

    def generate(self, *inputs: Any, **settings: Any) -> Any:
        """With `memory=None`, each step reads the whole sequence again."""
        return super().generate(*inputs, **{"memory": Memory()} | settings)

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, memory: Memory | None = None, **_: Any
    ) -> dict[str, Any]:
        return {"input_ids": input_ids, "attention_mask": attention_mask, "memory": memory}


class DogmaForSequenceClassification(DogmaPreTrainedModel):
    """A new linear layer on the mean of the last layer's output."""

    def __init__(self, config: DogmaConfig) -> None:
        super().__init__(config)
        self.model = DogmaModel(config)
        self.score = nn.Linear(config.hidden_size, config.num_labels)
        self.post_init()

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        hidden_btc = self.model(input_ids, attention_mask).last_hidden_state
        counted_bt = (input_ids != BOUNDARY) * (1 if attention_mask is None else attention_mask)
        mean_bc = (hidden_btc * counted_bt[..., None]).sum(1) / counted_bt.sum(1, keepdim=True).clamp(min=1)
        logits = self.score(mean_bc)
        loss = None if labels is None else self.loss_function(labels, logits, self.config)
        return SequenceClassifierOutput(loss=loss, logits=logits)
