"""Tiny untrained models with the tokenizers and the interfaces of the method's three baselines.

`python stand_ins.py FOLDER` saves them, with this file as their own code, under transformers 4 or 5.
"""

import json
import shutil
import sys
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, models, processors
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput

TOKENS = ["[CLS]", "[SEP]", "[BOS]", "[MASK]", "[PAD]", "[RESERVED]", "[UNK]", *"ACGTN"]


class CharacterTokenizer(transformers.PreTrainedTokenizer):
    """HyenaDNA's and Caduceus's: a base a token, a closing [SEP], and no attention mask."""

    model_input_names = ["input_ids"]
    vocab_size = len(TOKENS)

    def __init__(self, **settings):
        roles = {f"{role}_token": f"[{role.upper()}]" for role in ("bos", "sep", "cls", "pad", "mask", "unk")}
        super().__init__(**roles | settings)

    def get_vocab(self):
        return {token: number for number, token in enumerate(TOKENS)}

    def build_inputs_with_special_tokens(self, first, second=None):
        return [*first, self.sep_token_id]

    def convert_tokens_to_string(self, tokens):
        return "".join(tokens)

    def _tokenize(self, text):
        return list(text)

    def _convert_token_to_id(self, token):
        return TOKENS.index(token if token in TOKENS else "[UNK]")

    def _convert_id_to_token(self, index):
        return TOKENS[index]


class Config(transformers.PretrainedConfig):
    model_type = "stand-in"


class Backbone(transformers.PreTrainedModel):
    """Like Caduceus's, it takes no attention mask."""

    config_class, base_model_prefix = Config, "backbone"

    def __init__(self, config):
        super().__init__(config)
        print("A model's code may print what it likes.")
        self.table = torch.nn.Embedding(16, 8)
        self.post_init()

    def forward(self, input_ids):
        return BaseModelOutput(last_hidden_state=self.table(input_ids).cumsum(1).tanh())


class Causal(transformers.PreTrainedModel):
    """Like HyenaDNA's, it has more logits than tokens, and calls its longest input `max_seq_len`."""

    config_class, base_model_prefix = Config, "backbone"

    def __init__(self, config):
        super().__init__(config)
        self.backbone = Backbone(config)
        self.post_init()

    def forward(self, input_ids):
        assert input_ids.shape[1] <= self.config.max_seq_len
        return CausalLMOutput(logits=self.backbone(input_ids)[0].new_zeros(*input_ids.shape, 16))


class Pooling(Backbone):
    """Like DNABERT-2's, it returns a plain pair."""

    def forward(self, input_ids):
        states = super().forward(input_ids)[0]
        return states, states[:, 0]


def save_pairs_tokenizer(folder):
    """DNABERT-2's: byte pairs between [CLS] and [SEP], which decode with spaces."""
    words = ["[UNK]", "[CLS]", "[SEP]", *"ACGT", "AA", "GC", "TT", "AAGC"]
    merges = [("A", "A"), ("G", "C"), ("T", "T"), ("AA", "GC")]
    pairs = Tokenizer(models.BPE({word: n for n, word in enumerate(words)}, merges, unk_token="[UNK]"))
    pairs.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    roles = {"unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=pairs, **roles).save_pretrained(folder)


def save(root):
    for name, kind, auto in (
        ("hyenadna", Causal, "AutoModelForCausalLM"),
        ("caduceus", Backbone, "AutoModel"),
        ("dnabert2", Pooling, "AutoModel"),
    ):
        torch.manual_seed(0)
        classes = {"AutoConfig": "own.Config", auto: f"own.{kind.__name__}"}
        kind(Config(auto_map=classes, max_seq_len=66)).save_pretrained(root / name)
        shutil.copy(__file__, root / name / "own.py")
        if name == "dnabert2":
            save_pairs_tokenizer(root / name)
        else:
            own = {
                "auto_map": {"AutoTokenizer": ["own.CharacterTokenizer", None]},
                "tokenizer_class": "CharacterTokenizer",
            }
            (root / name / "tokenizer_config.json").write_text(json.dumps(own))


if __name__ == "__main__":
    save(Path(sys.argv[1]))
