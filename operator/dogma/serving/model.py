"""A built-in model, loaded and ready to answer."""

from pathlib import Path

from dogma_model import checkpoint, hardware, sampling

frame = sampling.frame


class Generator:
    """Safe to share among threads: all that changes during generation belongs to the call."""

    def __init__(self, folder: Path) -> None:
        self._model = checkpoint.load(folder).to(hardware.device()).eval()
        # Weights can load and still predict nothing finite. That must show before any request depends on it.
        self.generate(b"A", max_bytes=4, temperature=0, seed=0)

    def generate(self, prompt: bytes, *, max_bytes: int, temperature: float, seed: int) -> bytes:
        return sampling.generate(self._model, [sampling.Prompt(prompt, max_bytes, seed)], temperature)[0]
