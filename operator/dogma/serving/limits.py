"""What one server accepts. It imports nothing heavy, because `--help` shows these defaults."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    prompt_bytes: int = 4096
    output_bytes: int = 2048
    concurrent: int = 16
    rate: float = 50
    bases: int = 300_000  # A thousand variants.
    upload_seconds: float = 10

    @property
    def body_bytes(self) -> int:
        """Enough for the longest prompt with every byte escaped."""
        return 6 * self.prompt_bytes + 1024

    @property
    def dna_body_bytes(self) -> int:
        """With room for line ends, ids and the fields of variants."""
        return self.bases + self.bases // 4 + (128 << 10)


class TokenBucket:
    """Admits `rate` requests a second, and a second's worth at once."""

    def __init__(self, rate: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate, self._clock = rate, clock
        self._tokens = self._capacity = max(rate, 1)
        self._filled = clock()

    def take(self) -> float:
        """Zero if the request is admitted; otherwise the seconds until one would be."""
        now = self._clock()
        self._tokens = min(self._tokens + (now - self._filled) * self._rate, self._capacity)
        self._filled = now
        if self._tokens < 1:
            return (1 - self._tokens) / self._rate
        self._tokens -= 1
        return 0
