"""A proxy on loopback, in front of a test's own server, that spoils the requests that it is told to."""

import http.client
import queue
import ssl
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_REFUSALS = {
    "fail": (500, b"<Error><Code>InternalError</Code></Error>"),
    "throttle": (429, b'{"kind":"Status","message":"Too many requests"}'),
    "disk full": (507, b"<Error><Code>StorageFull</Code><Message>No space left on device</Message></Error>"),
}
_ONLY_WRITES = ("disk full", "lose the reply")


class Proxy(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, upstream, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(upstream)
        self.tls = certificate and ssl.create_default_context(cafile=certificate)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.injected = Counter()
        self.refuses_writes_to = None  # A part of a path.
        self.watches_flow = threading.Event()
        self.watches_flow.set()
        self.armed = {True: queue.SimpleQueue(), False: queue.SimpleQueue()}  # By whether it needs a write.
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def arm(self, fault, times=1):
        """Spoils the next requests that `fault` applies to."""
        for _ in range(times):
            self.armed[fault in _ONLY_WRITES].put(fault)

    def take(self, is_write):
        for needs_write in (True, False) if is_write else (False,):
            with suppress(queue.Empty):
                fault = self.armed[needs_write].get_nowait()
                self.injected[fault] += 1
                return fault
        return None

    def disarm(self):
        self.armed = {needs_write: queue.SimpleQueue() for needs_write in self.armed}

    def calm(self):
        self.disarm()
        self.refuses_writes_to = None
        self.watches_flow.set()

    def handle_error(self, request, client_address):
        """An operator that was killed leaves broken connections, which are no news."""

    def __exit__(self, *_):
        self.calm()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy, is_watch = self.server, "watch=" in self.path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_write = self.command in ("PUT", "POST")
        fault = (
            "fail" if is_write and (proxy.refuses_writes_to or "\0") in self.path else proxy.take(is_write)
        )
        if fault in _REFUSALS:
            return self.answer(_REFUSALS[fault][0], [], _REFUSALS[fault][1])
        if fault == "delay":
            time.sleep(0.5)
        where = (proxy.upstream.hostname, proxy.upstream.port)
        connection = (
            http.client.HTTPSConnection(*where, context=proxy.tls)
            if proxy.tls
            else http.client.HTTPConnection(*where)
        )
        with closing(connection):
            connection.request(
                self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"}
            )
            response = connection.getresponse()
            if fault == "lose the reply":
                response.read()
                self.close_connection = True
            elif is_watch and response.status == 200:
                self.stream(response)
            else:
                self.answer(response.status, response.getheaders(), response.read())
        return None

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("transfer-encoding", "content-length"):
                self.send_header(name, value)
        self.send_header("Content-Length", dict(headers).get("Content-Length", len(body)))
        self.end_headers()
        self.wfile.write(body)

    def stream(self, response):
        self.close_connection = True
        self.send_response_only(200)
        self.send_header("Connection", "close")
        self.end_headers()
        while line := response.readline():
            self.server.watches_flow.wait()
            self.wfile.write(line)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = relay
