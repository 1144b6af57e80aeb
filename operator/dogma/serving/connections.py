"""Bounds the open connections, so that clients who never finish a request cannot use up the process's files."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

BACKLOG = 128  # Also how many are accepted at once, before any can be closed to make room.
_MOST = 512


class Connections:
    """A new one takes the place of the one that has been quiet longest, but never of one that is being answered."""

    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most = _MOST if files == resource.RLIM_INFINITY else min(_MOST, files // 2)
        self._quiet: dict[web.RequestHandler, None] = {}  # In order.

    def admit(self, server: web.Server) -> web.RequestHandler:
        if len(self._quiet) >= self._most:
            # The newest may have no transport yet. Any other without one has closed.
            closed = [each for each in list(self._quiet)[: -2 * BACKLOG] if each.transport is None]
            for each in closed:
                del self._quiet[each]
        if len(self._quiet) >= self._most:
            del self._quiet[oldest := next(iter(self._quiet))]
            if oldest.transport:
                oldest.transport.abort()
        self._quiet[new := server()] = None
        return new

    @contextmanager
    def answering(self, request: web.Request) -> Iterator[None]:
        self._quiet.pop(request.protocol, None)
        try:
            yield
        finally:
            self._quiet[request.protocol] = None
