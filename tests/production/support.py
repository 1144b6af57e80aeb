"""The engine in memory with its followers, and a web server that keeps what it is sent."""

import json
import threading
from contextlib import contextmanager
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dogma.followers.delivery import DeliveryFollower
from dogma.status.pointer import pointer_status
from tests.support.world import Runner, World, scores

OWN = {"name": "own", "workload": {"command": ["deliver"]}, "settings": {"to": "there"}}
PODS = {"name": "pods", "rollout": {"name": "server"}}


class Couriers(Runner):
    def has_rival(self, task):
        return any(other.subject == task.subject and other.id != task.id for other in self.running)


class Production(World):
    def __init__(self, **spec):
        self.couriers, self.rollout, self.delivered, self.outcome = Couriers(), None, [], None
        super().__init__()
        self.pointer |= spec

    def restart(self):
        super().restart()
        self.deliveries = DeliveryFollower(self.ledger(), self.couriers, self._roll_out, lambda: self.now)

    def _roll_out(self, rollout, *_):
        return self.rollout[rollout.name] if isinstance(self.rollout, dict) else self.rollout

    @property
    def spec(self):
        return self.specs().pointer.spec

    @property
    def shown(self):
        return pointer_status(self.reconcile())

    def improve(self, rounds=1):
        for _ in range(rounds):
            self.play(scores(100 - self.cycle["rounds"]))

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def deliver(self, *, finish=True):
        for _ in range(2):  # The first may only cancel an older delivery.
            self.deliveries.deliver(self.reconcile().view, self.spec.deliver)
        for task in self.couriers.running if finish else ():
            self.runner, runner = self.couriers, self.runner
            self.finish(task)
            self.runner = runner
            self.deliveries.deliver(self.view, self.spec.deliver)

    def _deliver(self, task):
        request = task.job.request
        self.delivered += (
            [] if self.outcome else [(request["target"], request["revision"], request["candidate"])]
        )
        return self.outcome or {"reference": f"there/{request['candidate']}"}, {}


@contextmanager
def web_server(address="127.0.0.1"):
    """`status` and `headers` are what it answers. `received` has each request's path, headers and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.received.append((self.path, dict(self.headers), body))
            self.send_response(server.status)
            for header in (server.headers | {"Content-Length": len(server.answer)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(server.answer)

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        server.received, server.status, server.headers, server.answer, server.page = [], 200, {}, b"ok", ""
        server.host = f"{address}:{server.server_port}"
        server.bodies = lambda: [json.loads(body) for _, _, body in server.received]
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
