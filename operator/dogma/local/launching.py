"""Starts a Job's supervisor: as a new process, or as a fork of one that has imported the workload already."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from dogma.local import supervisor


class ForkServer:
    """The runner's end of `forking`."""

    def __init__(self, modules: Sequence[str], env: dict[str, str], cwd: Path) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "dogma.local.forking", *modules],
                cwd=cwd,
                env=env,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self, folder: Path, descriptors: Sequence[int]) -> bool:
        """False if it has died."""
        try:
            socket.send_fds(self._requests, [bytes(folder)], descriptors)
        except ConnectionError:
            return False
        return True

    def close(self) -> None:
        self._requests.close()
        self._process.kill()
        self._process.wait()


@dataclass(frozen=True)
class Launch:
    command: list[str]
    env: dict[str, str]
    cwd: Path
    lock: int
    server: ForkServer | None = None  # It runs the same command, with the same environment.

    @contextmanager
    def supervised(self, folder: Path) -> Iterator[tuple[FileIO, FileIO]]:
        """The supervisor's standard input and output. Leaving stops it, and waits until it has gone."""
        (stdin, orders), (ending, stdout) = os.pipe(), os.pipe()
        with FileIO(orders, "w") as ours, FileIO(ending) as theirs:
            try:
                is_forked = self.server and self.server.fork(folder, [stdin, stdout, self.lock])
                process = None if is_forked else self._start(folder, stdin, stdout)
            finally:
                os.close(stdin)
                os.close(stdout)
            try:
                yield ours, theirs
            finally:
                ours.close()
                theirs.read()
                if process:
                    process.wait()

    def _start(self, folder: Path, stdin: int, stdout: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, folder, str(self.lock), *self.command],
            cwd=self.cwd,
            env=self.env,
            stdin=stdin,
            stdout=stdout,
            pass_fds=[self.lock],
            start_new_session=True,
        )
