"""The entry points: `dogma`, and `kubectl dogma`."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from dogma.cli.commands import (
    checking,
    comparing,
    cost,
    curves,
    data,
    keeping,
    proving,
    pulling,
    readers,
    reporting,
    requests,
    running,
    serving,
    using,
)
from dogma.cli.options import CommandLine, place_options
from dogma_protocol.errors import DogmaError

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="dogma-operator")
@place_options
def dogma() -> None:
    """Lets a model improve itself without ever letting an unproven model go live.

    Exits 0 when done, even if candidates were rejected; 1 for a failed round, a stall, a refused request or a
    finding; 2 for bad input, which changes nothing; 130 when interrupted.
    """


for _command in (
    *(running.init, data.data, checking.check, running.run),
    *(readers.status, readers.candidates, readers.explain, readers.logs, readers.history),
    *(proving.verify, proving.attest),
    *(pulling.pull, readers.generate, reporting.report, serving.serve, serving.observe),
    *(using.score, using.variants, using.embed, using.export),
    *(requests.approve, requests.rollback, requests.release),
    *(keeping.import_, keeping.prune, cost.usage),
    *(curves.curves, comparing.compare),
    running.operator,
):
    dogma.add_command(_command)


def main() -> None:
    _run("dogma", CommandLine())


def kubectl_main() -> None:
    _run("kubectl dogma", CommandLine(through_cluster=True))


def _run(name: str, settings: CommandLine) -> NoReturn:
    # A short command mostly imports. The collector would search all of that again and again, and once more at exit.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Stopped like Ctrl-C, so that workloads get the chance to save a snapshot.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(execute(name, settings, sys.argv[1:]))


def execute(name: str, settings: CommandLine, arguments: Sequence[str]) -> int:
    """Returns the exit code. A failure is shown as a message."""
    try:
        return int(dogma(arguments, name, obj=settings, standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return _fail("Interrupted. Nothing is lost: run the same command to go on.", _INTERRUPTED)
    except DogmaError as error:
        return _fail(str(error), error.exit_code)
    except Exception as error:
        if os.environ.get("DOGMA_DEBUG"):
            raise
        # Even asking whether a path exists may raise, as when its folder is closed to this user.
        if isinstance(error, OSError) and error.filename:
            return _fail(f"Cannot use {error.filename}: {error.strerror}. Check the path.", 1)
        return _fail(
            f"dogma failed unexpectedly: {error!r}. Please report it, with the output under DOGMA_DEBUG=1.", 1
        )


def _fail(message: str, exit_code: int) -> int:
    from dogma.cli.views.terminal import notice

    notice(message, "red")
    return exit_code
