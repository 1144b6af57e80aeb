"""A DOGMA model behind the interfaces of transformers."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput, SequenceClassifierOutput

from dogma_model.base import BOUNDARY, BYTE_VALUES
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
        **more: Any,
    ) -> CausalLMOutput:
        hidden_btc = self.model(input_ids, attention_mask).last_hidden_state
        logits_btv = self.model.network.logits(hidden_btc)
        return CausalLMOutput(
            loss=None if labels is None else self.loss_function(logits_btv, labels, BYTE_VALUES, **more),
            logits=logits_btv,
            hidden_states=(hidden_btc,) if output_hidden_states else None,
        )

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any
    ) -> dict[str, Tensor | None]:
        """Each step reads the whole sequence again: the caches of transformers hold keys and values."""
        return {"input_ids": input_ids, "attention_mask": attention_mask}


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
