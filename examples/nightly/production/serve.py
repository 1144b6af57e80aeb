"""Routes a ticket that is posted as JSON. One that names its right `team` counts towards the metrics."""

import json
import os
import signal
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

NAME, model = os.environ["MODEL"], json.loads(Path("/model/model.json").read_text())
counts = Counter(checked=0, misrouted=0)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        ticket = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        words = [ticket["channel"], *ticket["subject"].lower().split()]
        team = max(model, key=lambda t: model[t]["bias"] + sum(model[t]["weights"].get(w, 0) for w in words))
        if "team" in ticket:
            counts.update(checked=1, misrouted=int(team != ticket["team"]))
        self.answer("application/json", json.dumps({"team": team, "model": NAME}))

    def do_GET(self) -> None:
        lines = (f'tickets_{name}_total{{model="{NAME}"}} {count}\n' for name, count in counts.items())
        self.answer("text/plain; version=0.0.4", "".join(lines))

    def answer(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


signal.signal(signal.SIGTERM, lambda *_: sys.exit())
HTTPServer(("", 8000), Handler).serve_forever()
