"""Imports a built-in workload once, and forks a supervisor for each of its Jobs, which then start at once.

    python -P -m dogma.local.forking MODULE MODULE_TO_IMPORT...

Standard input is a socket from the runner, and its end is this process's. Each message is a Job's folder, with the
supervisor's standard input, its standard output and the pointer's lock. It runs nothing itself, so it has no state
that one Job could leave to the next.
"""

import gc
import importlib
import os
import runpy
import signal
import socket
import sys
import traceback
from contextlib import suppress
from functools import partial
from typing import NoReturn

from dogma.local import supervisor

_LONGEST_PATH = 1 << 16


def main(module: str, imports: list[str]) -> None:
    gc.disable()
    for name in imports:
        with suppress(Exception):  # A Job that needs it meets the same error, and has a log to show it in.
            importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # So none is left as a zombie.
    requests = socket.socket(fileno=0)
    while (request := socket.recv_fds(requests, _LONGEST_PATH, 3))[0]:
        folder, descriptors = os.fsdecode(request[0]), request[1]
        if not os.fork():
            try:
                _supervise(module, folder, *descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


def _supervise(module: str, folder: str, stdin: int, stdout: int, lock: int) -> None:
    os.setsid()
    for target, descriptor in enumerate([stdin, stdout]):
        os.dup2(descriptor, target)
        os.close(descriptor)
    supervisor.main(folder, lock, partial(_become, module, lock))


def _become(module: str, lock: int) -> NoReturn:
    """As `python -m MODULE` would run, so it first undoes what an exec would."""
    os.close(lock)
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()
    status = 0
    try:
        runpy.run_module(module, run_name="__main__")
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
