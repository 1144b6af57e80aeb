"""How long to wait before trying again."""

from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class Backoff:
    first: timedelta = timedelta(seconds=2)
    longest: timedelta = timedelta(minutes=5)

    def after(self, failures: int) -> timedelta:
        """It doubles with each failure in a row."""
        return self.first * min(1 << max(failures - 1, 0), self.longest / self.first)
