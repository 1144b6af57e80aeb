"""One token a byte, after an opening boundary. DNA is first written as the model was trained on it."""

from typing import Any

from transformers import AddedToken, PreTrainedTokenizer

from dogma_protocol.bases import BOUNDARY, PADDING, tokens_if_dna

_SPECIAL = {BOUNDARY: "<boundary>", PADDING: "<pad>"}
_TOKENS = [_SPECIAL.get(byte, chr(byte)) for byte in range(256)]
_IDS = {token: byte for byte, token in enumerate(_TOKENS)}


class DogmaTokenizer(PreTrainedTokenizer):  # type: ignore[misc]
    model_input_names = ["input_ids", "attention_mask"]

    def __init__(self, **settings: Any) -> None:
        self._added_tokens_decoder = {byte: AddedToken(name, special=True) for byte, name in _SPECIAL.items()}
        roles = {
            "bos_token": _TOKENS[BOUNDARY],
            "eos_token": _TOKENS[BOUNDARY],
            "pad_token": _TOKENS[PADDING],
        }
        super().__init__(**roles | settings)

    @property
    def vocab_size(self) -> int:
        return len(_TOKENS)

    def get_vocab(self) -> dict[str, int]:
        return dict(_IDS)

    def build_inputs_with_special_tokens(
        self, first: list[int], second: list[int] | None = None
    ) -> list[int]:
        return [BOUNDARY, *first, *([] if second is None else [BOUNDARY, *second])]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if not already_has_special_tokens:
            token_ids_0 = self.build_inputs_with_special_tokens(token_ids_0, token_ids_1)
        return [int(token in _SPECIAL) for token in token_ids_0]

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        parts = (token.encode() if len(token) > 1 else bytes([_IDS[token]]) for token in tokens)
        return b"".join(parts).decode(errors="replace")

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[()]:
        return ()

    def _tokenize(self, text: str, **_: Any) -> list[str]:
        dna = tokens_if_dna(text)
        return [_TOKENS[byte] for byte in (text.encode() if dna is None else dna)]

    def _convert_token_to_id(self, token: str) -> int | None:
        return _IDS.get(token)

    def _convert_id_to_token(self, index: int) -> str:
        return _TOKENS[index]
