"""A real Prometheus on loopback, and what the chart gives it."""

import json
import shutil
import urllib.parse
import urllib.request
from contextlib import contextmanager

import yaml

from tests.infrastructure.plugin import skipping_if_unavailable
from tests.infrastructure.processes import free_ports, serving
from tests.infrastructure.tools import ROOT, tool

FILES = ROOT / "helm/dogma/files"
DASHBOARD = json.loads((FILES / "dashboard.json").read_text())
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
}


def program(name):
    with skipping_if_unavailable():
        return shutil.which(name) or tool(name)


class Prometheus:
    def __init__(self, host, targets):
        self.url, self._targets = f"http://{host}", targets

    def scrape(self, *ports, address="127.0.0.1"):
        draft = self._targets.with_suffix(".draft")
        draft.write_text(json.dumps([{"targets": [f"{address}:{port}" for port in ports]}]))
        draft.rename(self._targets)

    def ask(self, path, **parameters):
        url = f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=30) as reply:
            return json.load(reply)["data"]

    def query(self, expression):
        return [(r["metric"], float(r["value"][1])) for r in self.ask("query", query=expression)["result"]]


@contextmanager
def run_prometheus(folder, address="127.0.0.1"):
    [port] = free_ports(1)
    prometheus = Prometheus(f"{address}:{port}", folder / "targets.json")
    prometheus.scrape()
    config = {
        "global": {"scrape_interval": "1s"},
        "scrape_configs": [
            {"job_name": "dogma", "honor_labels": True, "file_sd_configs": [{"files": ["targets.json"]}]}
        ],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(config))
    flags = [
        "--config.file=prometheus.yaml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}:{port}",
    ]
    with serving(program("prometheus"), *flags, folder=folder) as server:
        server.wait_until(lambda: prometheus.query("1 * vector(1)"))
        yield prometheus
