"""Keeps the live model loaded. Whatever goes wrong, the one that works serves on, unless it was withdrawn."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dogma.client import Live, Pointer
from dogma.inference import Model
from dogma_protocol.errors import DogmaError

RETRY_SECONDS = 30  # A checkpoint that failed to load is not downloaded again at every poll.


@dataclass(frozen=True)
class Loaded:
    """Replaced whole, so that a reply can never name one model and come from another."""

    live: Live
    model: Model


class ModelKeeper:
    def __init__(
        self,
        pointer: Pointer,
        tell: Callable[[str], None],
        clock: Callable[[], float] = time.monotonic,
        trust: Path | None = None,
    ) -> None:
        self._pointer, self._tell, self._clock, self._trust = pointer, tell, clock, trust
        self.current: Loaded | None = None
        self.problem: str | None = None  # Why `current` may not be what is live.
        self._failure: tuple[str, float, str] | None = None  # A checkpoint, when to retry it, and the cause.

    def catch_up(self) -> None:
        """Raises if the pointer cannot be read or its model cannot be loaded."""
        live, current = self._pointer.live(), self.current
        if current and current.live.checkpoint == live.checkpoint:
            self.current = Loaded(live, current.model)
            return
        try:
            self.current = Loaded(live, self._load(live))
        except DogmaError:
            if current and current.live.checkpoint in live.record.withdrawn:
                self.current = None
            raise
        self._tell(f"Serving {live.candidate}, {live.checkpoint}, revision {live.revision}.")

    def poll(self) -> None:
        """Never raises, and tells of each problem once."""
        try:
            self.catch_up()
            self.problem = None
        except Exception as error:
            if (problem := _describe(error)) != self.problem:
                meanwhile = f"Still serving {self.current.live.candidate}." if self.current else "Waiting."
                self._tell(f"{problem} {meanwhile}")
            self.problem = problem

    def _load(self, live: Live) -> Model:
        if self._failure and self._failure[0] == live.checkpoint and self._clock() < self._failure[1]:
            raise DogmaError(self._failure[2])
        with tempfile.TemporaryDirectory(prefix="dogma-serve-") as folder:
            try:
                self._pointer.pull(folder, live, trust=self._trust)
                model = Model(Path(folder))
                # Weights can load and still predict nothing finite. That must show before any request does.
                model.generate("A", max_bytes=4, temperature=0)
                return model
            except Exception as error:
                cause = f"Cannot load {live.candidate}. {_describe(error).replace(folder, live.candidate)}"
                self._failure = (live.checkpoint, self._clock() + RETRY_SECONDS, cause)
                raise DogmaError(cause) from error


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, DogmaError) else f"{error!r}."
