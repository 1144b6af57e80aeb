"""Runs one workload, and leaves none of its processes behind, even if `dogma run` is killed.

    python -I -S supervisor.py FOLDER LOCK_DESCRIPTOR COMMAND...

Standard input is a pipe from the runner. Its end means that the runner is gone; a byte asks for a graceful
stop. Only a workload that ends by itself gets `FOLDER/exit`, which lets a later run publish finished work.
Every workload gets `FOLDER/used`: the seconds that it ran, and those of CPU that all its processes took.
It is started for every Job, so it imports next to nothing.
"""

import ctypes
import os
import select
import signal
import sys
import time
from collections.abc import Callable

_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
CANNOT_START = 127


def main(folder: str, lock: int, become: Callable[[], object]) -> None:
    """`become` turns a child of this process into the workload."""
    os.environ.update(DOGMA_IN=f"{folder}/in", DOGMA_OUT=f"{folder}/out")
    # The pointer's lock is held until the workload is dead, so a new run never meets the old one's.
    os.set_inheritable(lock, False)
    # Orphans that left the workload's process group, as torchrun's workers do, become our children.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    started = time.monotonic()
    workload = _spawn(become, f"{folder}/log")
    status = _wait(workload, signals)
    _kill_all(workload)
    seconds, times = time.monotonic() - started, os.times()
    _write(folder, "used", f"{seconds} {times.children_user + times.children_system}")
    if status is not None:
        _write(folder, "exit", f"{status} {seconds}")


def _write(folder: str, name: str, content: str) -> None:
    with open(f"{folder}/.{name}", "w") as file:
        file.write(content)
    os.replace(f"{folder}/.{name}", f"{folder}/{name}")


def _spawn(become: Callable[[], object], log: str) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setpgid(0, 0)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_CREAT | os.O_WRONLY | os.O_APPEND, 0o644), 1)
        os.dup2(1, 2)
        become()
    finally:
        os._exit(CANNOT_START)


def _execute(command: list[str]) -> None:
    try:
        os.execvp(command[0], command)
    except OSError as error:
        os.write(2, os.fsencode(f"Cannot run {command[0]}: {error.strerror}.\n"))


def _wait(workload: int, signals: int) -> int | None:
    """The workload's exit status, or None if it was stopped."""
    deadline = None
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == workload:
                return None if deadline else os.waitstatus_to_exitcode(ended[1])
        ready = select.select([0, signals], [], [], deadline and max(deadline - time.monotonic(), 0))[0]
        if not ready or (signals in ready and set(os.read(signals, 64)) != {signal.SIGCHLD}):
            return None
        if 0 in ready:
            if not os.read(0, 1):
                return None
            deadline = time.monotonic() + _GRACE_SECONDS
            os.kill(workload, signal.SIGTERM)


def _kill_all(workload: int) -> None:
    _kill(-workload)
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in _children() if sys.platform == "linux" else [workload]:
                    _kill(child)
                time.sleep(0.002)
    except ChildProcessError:
        return


def _kill(target: int) -> None:
    try:
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def _children() -> list[int]:
    children = []
    for name in os.listdir("/proc"):
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as file:
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, ValueError, IndexError):
            continue
    return children


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), lambda: _execute(sys.argv[3:]))
