"""A server's life: listen, follow the pointer, store the counts, and finish its requests before it ends."""

import asyncio
import ipaddress
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from aiohttp import web

from dogma.serving.api import Api
from dogma.serving.following import ModelKeeper
from dogma.serving.limits import Limits
from dogma.serving.tracing import Tracer
from dogma_protocol.errors import BadInputError

# Generation mostly holds the interpreter's lock. A second thread only keeps a long request from blocking all.
_WORKERS = 2
_DRAIN_SECONDS = 60
_IDLE_SECONDS = 75


@dataclass(frozen=True)
class ServerOptions:
    host: str
    port: int
    poll_seconds: float
    budget_seconds: float
    flush_seconds: float = 30
    limits: Limits = field(default_factory=Limits)


def serve(keeper: ModelKeeper, tracer: Tracer, options: ServerOptions, tell: Callable[[str], None]) -> None:
    """Returns after SIGTERM or SIGINT."""

    async def until_stopped() -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with listening(keeper, tracer, options, tell):
            await stopped.wait()

    asyncio.run(until_stopped())


@asynccontextmanager
async def listening(
    keeper: ModelKeeper, tracer: Tracer, options: ServerOptions, tell: Callable[[str], None]
) -> AsyncIterator[str]:
    """Yields the server's URL."""
    # aiohttp would log a malformed request with a traceback, and with its bytes, which may be a prompt's.
    silent = logging.getLogger(f"{__name__}.http")
    silent.disabled = True
    with ThreadPoolExecutor(_WORKERS) as workers:
        api = Api(keeper, tracer, options.limits, workers, options.budget_seconds, tell)
        runner = web.AppRunner(
            api.application(),
            access_log=None,
            logger=silent,
            auto_decompress=False,
            shutdown_timeout=_DRAIN_SECONDS,
            keepalive_timeout=_IDLE_SECONDS,
        )
        await runner.setup()
        stopping, chores = asyncio.Event(), []
        try:
            url = await _bind(runner, options, tell)
            chores = [
                asyncio.create_task(_repeat(keeper.poll, options.poll_seconds, stopping)),
                asyncio.create_task(
                    _repeat(lambda: tracer.flush(everything=False), options.flush_seconds, stopping)
                ),
            ]
            yield url
        finally:
            stopping.set()
            await runner.cleanup()
            await asyncio.gather(*chores)
            tracer.flush(everything=True)


async def _bind(runner: web.AppRunner, options: ServerOptions, tell: Callable[[str], None]) -> str:
    try:
        await web.TCPSite(runner, None if options.host == "*" else options.host, options.port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "it is no address of this machine"
        raise BadInputError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Give another --host or --port."
        ) from error
    host, port = runner.addresses[0][:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    warning = "" if ipaddress.ip_address(host).is_loopback else " Anyone who can reach it can use it."
    tell(f"Listening on {url}{warning}")
    return url


async def _repeat(chore: Callable[[], None], seconds: float, stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        await asyncio.to_thread(chore)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)
