"""Starts the one-node cluster in namespaces of its own, and reaches into them."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.e2e.harness.node import own_cgroups
from tests.infrastructure.processes import serving
from tests.infrastructure.tools import ROOT, tool

_DEBIAN_PROGRAMS = ("buildah", "busybox", "containerd", "ip", "iptables", "mmdebstrap", "openssl", "runc")


@dataclass(frozen=True)
class Sandbox:
    state: Path

    def inside(self, *command):
        """`command`, made to run with the node's network and containerd, but the machine's files."""
        return ["nsenter", f"--net=/proc/{self._pid}/ns/net", *map(str, command)]

    def pull(self, image):
        """Unpacks an image now, so that no test's pod waits for it."""
        socket = f"/proc/{self._pid}/root/run/containerd/containerd.sock"
        ctr = ["ctr", f"--address={socket}", "--namespace=k8s.io", "images", "pull", "--plain-http", image]
        subprocess.run(self.inside(*ctr), check=True, stdout=subprocess.DEVNULL)

    @property
    def is_up(self):
        with suppress(FileNotFoundError):
            command = Path(f"/proc/{self._pid}/cmdline").read_bytes()
            return os.fsencode(self.state) in command.split(b"\0")
        return False

    @property
    def _pid(self):
        return (self.state / "pid").read_text()


def require_support():
    otherwise = "Or name a cluster: make e2e E2E_CONTEXT=kind-NAME."
    if sys.platform != "linux" or os.geteuid() or "memory" not in own_cgroups():
        sys.exit(f"The built-in cluster needs Linux with cgroup v1, and root. {otherwise}")
    if missing := [name for name in _DEBIAN_PROGRAMS if not shutil.which(name)]:
        sys.exit(f"No {', '.join(missing)}. Install the packages in tests/e2e/apt-packages.txt. {otherwise}")


@contextmanager
def run_node(state):
    """Leaves only logs and settings in `state`."""
    # Now, as there is no network inside.
    for program in ("kubelet", "kubectl", "helm", "etcd", "coredns", "crane", "cosign"):
        tool(program)
    if not shutil.which("prometheus"):
        tool("prometheus")
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(mode=0o700, parents=True)
    namespaces = ["--mount", "--net", "--pid", "--cgroup", "--uts", "--fork", "--mount-proc", "--kill-child"]
    # The shell is process 1, which must reap the orphans that containerd leaves.
    node = ["sh", "-c", '"$@"; exit', "init", sys.executable, "-m", "tests.e2e.harness.node", state]
    containers = []
    try:
        with serving("unshare", *namespaces, *node, folder=state, env={"PYTHONPATH": str(ROOT)}) as server:
            (state / "pid").write_text(str(server.process.pid))
            server.wait_until((state / "ready").exists, seconds=240)
            try:
                yield Sandbox(state)
            finally:
                tasks = Path(f"/proc/{server.process.pid}/root/run/containerd").glob("*.task/k8s.io/*")
                containers = [task.name for task in tasks]
    finally:
        _remove_cgroups(containers)
        for folder in [path for path in state.iterdir() if path.is_dir() and path.name != "pod-logs"]:
            shutil.rmtree(folder, ignore_errors=True)


def _remove_cgroups(containers):
    """Containers that died with the node leave empty cgroups, once the kernel has ended them."""
    left = [
        Path("/sys/fs/cgroup", hierarchy.removeprefix("name="), place.lstrip("/"), "k8s.io", container)
        for hierarchy, place in own_cgroups().items()
        for container in containers
    ]
    deadline = time.monotonic() + 10
    while (left := [path for path in left if path.exists()]) and time.monotonic() < deadline:
        for path in left:
            with suppress(OSError):
                path.rmdir()
        time.sleep(0.1)
