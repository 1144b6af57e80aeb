"""A server's life: listen, follow the pointer, store the counts, and finish its requests before it ends."""

import asyncio
import ipaddress
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial

from aiohttp import web

from dogma.serving.api import Api, ServerOptions
from dogma.serving.connections import BACKLOG
from dogma.serving.following import ModelKeeper
from dogma.serving.tracing import Tracer
from dogma_protocol.errors import BadInputError

_DRAIN_SECONDS = 60
_IDLE_SECONDS = 75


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
    with ThreadPoolExecutor(options.limits.concurrent + 1) as workers:  # One more, for all generation.
        api = Api(keeper, tracer, options, workers, tell)
        runner = web.AppRunner(
            api.application(),
            access_log=None,
            logger=silent,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=_DRAIN_SECONDS,
            keepalive_timeout=_IDLE_SECONDS,
        )
        await runner.setup()
        assert runner.server
        stopping, chores, listener = asyncio.Event(), [], None
        try:
            listener, url = await _bind(partial(api.connections.admit, runner.server), options, tell)
            chores = [
                asyncio.create_task(_repeat(keeper.poll, options.poll_seconds, stopping)),
                asyncio.create_task(
                    _repeat(lambda: tracer.flush(everything=False), options.flush_seconds, stopping)
                ),
            ]
            yield url
        finally:
            stopping.set()
            if listener:
                listener.close()
            await runner.cleanup()
            await asyncio.gather(*chores)
            tracer.flush(everything=True)


async def _bind(
    admit: Callable[[], asyncio.BaseProtocol], options: ServerOptions, tell: Callable[[str], None]
) -> tuple[asyncio.Server, str]:
    host = None if options.host == "*" else options.host
    try:
        listener = await asyncio.get_running_loop().create_server(admit, host, options.port, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "it is no address of this machine"
        raise BadInputError(
            f"Cannot listen on {options.host}, port {options.port}: {cause}. Give another --host or --port."
        ) from error
    host, port = listener.sockets[0].getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    warning = "" if ipaddress.ip_address(host).is_loopback else " Anyone who can reach it can use it."
    tell(f"Listening on {url}{warning}")
    return listener, url


async def _repeat(chore: Callable[[], None], seconds: float, stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        await asyncio.to_thread(chore)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), seconds)
