"""A row for somebody else's model, which runs in this process or in a Python environment of its own."""

import base64
import json
import os
import subprocess
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

import numpy as np
import torch

from dogma_compare.exam import UnscorableError
from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.genomic.tasks import pool
from dogma_model import hardware
from dogma_model.backend import Floats
from dogma_protocol.corpora import Kind
from dogma_protocol.errors import BadInputError
from dogma_protocol.records import Json

Call = Literal["nats", "states"]
Rows = Iterator[tuple[int, Floats]]


class Published:
    """`name` is a folder, or a name on the Hub with an optional `@revision`."""

    def __init__(self, name: str, trust_remote_code: bool, python: str | None = None) -> None:
        self._host = (
            _Here(name, trust_remote_code) if python is None else _Apart(name, trust_remote_code, python)
        )
        self.parameters = self._host.parameters

    def nats(self, kind: Kind, blocks: Sequence[bytes]) -> Doubles:
        """An upper bound on each block's loss."""
        nats = np.zeros(len(blocks))
        for row, losses_t in self._host.ask("nats", kind, [block.decode() for block in blocks]):
            nats[row] += losses_t.sum(dtype=np.float64)
        return nats

    def embed(self, sequences: Sequence[bytes]) -> Floats:
        """The last layer's states, pooled just as ours are."""
        rows = self._host.ask("states", "dna", [each.decode() for each in sequences])
        pooled = {row: pool(states_tc) for row, states_tc in rows}
        return np.array([pooled[row] for row in range(len(sequences))])


class _Here:
    def __init__(self, name: str, trust_remote_code: bool) -> None:
        from dogma_compare import adapter  # Only this needs transformers.

        torch.set_num_threads(hardware.thread_count())
        self._refusal = adapter.RefusalError
        try:
            self.adapter = adapter.Adapter(name, trust_remote_code)
        except self._refusal as error:
            raise BadInputError(str(error)) from error
        self.parameters = self.adapter.parameters

    def ask(self, call: Call, kind: Kind, texts: list[str]) -> Rows:
        try:
            yield from getattr(self.adapter, call)(kind, texts)
        except self._refusal as error:
            raise UnscorableError(str(error)) from error


class _Apart:
    def __init__(self, name: str, trust_remote_code: bool, python: str) -> None:
        self._name, self._python = name, python
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - closed with the process
        try:
            self._process = subprocess.Popen(
                # Isolated, so that neither PYTHONPATH nor the script's neighbours reach it.
                [python, "-I", Path(__file__).with_name("adapter.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                text=True,
                env=os.environ | {"OMP_NUM_THREADS": str(hardware.thread_count())},
            )
        except OSError as error:
            self._log.close()
            remedy = "Give an environment's interpreter, such as venv/bin/python."
            raise BadInputError(f"--hf-python {python} cannot be run: {error.strerror}. {remedy}") from error
        weakref.finalize(self, _end, self._process, self._log)
        reply = next(self._replies({"name": name, "trust_remote_code": trust_remote_code}))
        if "refusal" in reply:
            raise BadInputError(reply["refusal"])
        self.parameters: int = reply["parameters"]

    def ask(self, call: Call, kind: Kind, texts: list[str]) -> Rows:
        for reply in self._replies({"call": call, "kind": kind, "texts": texts}):
            if "refusal" in reply:
                raise UnscorableError(reply["refusal"])
            if "row" not in reply:
                return
            yield (
                reply["row"],
                np.frombuffer(base64.b64decode(reply["values"]), np.float32).reshape(reply["shape"]),
            )

    def _replies(self, request: Json) -> Iterator[Json]:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError, ValueError):  # The log says why it ended.
            print(json.dumps(request), file=self._process.stdin, flush=True)
            yield from map(json.loads, self._process.stdout)
        self._log.seek(0)
        last = "".join(self._log.read().strip().splitlines()[-1:])[:500] or "it gave no answer"
        raise BadInputError(
            f"{self._name} failed under {self._python}: {last.rstrip('.')}. That needs Python 3.10 or later, with "
            "torch, transformers and whatever the model's code imports."
        )


def _end(process: subprocess.Popen[str], log: IO[str]) -> None:
    with suppress(BrokenPipeError), log, process:
        process.kill()
