"""What becomes of a server's traces: counts for the store and, if asked, lines for a file."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import BinaryIO

from dogma.client import Pointer
from dogma.observing.traces import Trace, diagnose
from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import FailureClass
from dogma_protocol.wording import counted


class Tracer:
    """No failure of the file or of the store ever fails a request."""

    def __init__(
        self,
        tell: Callable[[str], None],
        pointer: Pointer | None,
        file: BinaryIO | None = None,
        *,
        keep_text: bool = False,
    ) -> None:
        """Without a `pointer`, nothing is counted."""
        self._tell, self._pointer, self._file, self._keep_text = tell, pointer, file, keep_text
        self._lock = threading.Lock()
        self._traces: Counter[str] = Counter()
        self._failures: dict[str, Counter[FailureClass]] = defaultdict(Counter)
        self._file_is_failing = False

    def add(self, trace: Trace) -> None:
        failures = diagnose(trace)
        if self._pointer and trace.checkpoint:
            self._count(trace.checkpoint, 1, Counter(failures))
        if self._file:
            # The output goes with the prompt, since a model may repeat what it was asked.
            kept = trace if self._keep_text else trace.replace(prompt=None, output=None)
            self._write(self._file, kept.replace(failures=failures, counted=self._pointer is not None))

    def flush(self, *, everything: bool) -> None:
        """Each flush is an object in the store, so counts with no failure among them wait for `everything`."""
        if self._pointer is None:
            return
        with self._lock:
            due = [checkpoint for checkpoint in self._traces if everything or self._failures[checkpoint]]
            batches = [(each, self._traces.pop(each), self._failures.pop(each)) for each in due]
        for checkpoint, traces, failures in batches:
            try:
                self._pointer.record(checkpoint, traces, dict(failures))
            except DogmaError as error:
                self._count(checkpoint, traces, failures)
                self._tell(f"Cannot store the counts of {counted(traces, 'trace')}. {error}")

    def _count(self, checkpoint: str, traces: int, failures: Counter[FailureClass]) -> None:
        with self._lock:
            self._traces[checkpoint] += traces
            self._failures[checkpoint].update(failures)

    def _write(self, file: BinaryIO, trace: Trace) -> None:
        try:
            file.write(trace.to_bytes() + b"\n")
            self._file_is_failing = False
        except OSError as error:
            if not self._file_is_failing:
                self._tell(
                    f"Cannot write traces to {file.name}: {error.strerror}. Serving goes on without them."
                )
            self._file_is_failing = True
