"""The real servers and clients that tests run, installed from conda-forge on first use."""

import asyncio
import fcntl
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools"

_KUBERNETES = "1.34"
_PACKAGES = {
    ("kubernetes-server", _KUBERNETES): [
        "kube-apiserver",
        "kube-controller-manager",
        "kube-proxy",
        "kube-scheduler",
        "kubelet",
    ],
    ("kubernetes-client", _KUBERNETES): ["kubectl"],
    ("kubernetes-helm", "4"): ["helm"],
    ("etcd", "3"): ["etcd"],
    ("seaweedfs", "4.18"): ["weed"],
    ("cosign", "3"): ["cosign"],
    ("crane", "0"): ["crane"],
    ("oras", "1"): ["oras"],
    ("coredns", "1"): ["coredns"],
    ("prometheus", "2"): ["prometheus", "promtool"],
}


class UnavailableError(Exception):
    """conda-forge has no build of a program for this platform."""


@cache
def tool(name):
    """The path of a program. Each package gets its own folder, so a test installs only what it runs."""
    package, version = next(key for key, names in _PACKAGES.items() if name in names)
    prefix = TOOLS / f"{package}-{version}"
    with locked(prefix.name):
        if not (prefix / "installed").exists():
            asyncio.run(_install(f"{package} {version}.*", prefix))
            (prefix / "installed").touch()
    if not (prefix / "bin" / name).exists():
        raise UnavailableError(f"conda-forge's {package} has no {name} on this platform.")
    return prefix / "bin" / name


def python_tool(name, version):
    """A program from PyPI, in an environment of its own, so that it pins none of our libraries."""
    prefix = TOOLS / f"{name}-{version}"
    with locked(prefix.name):
        if not (prefix / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", prefix.resolve()], check=True)
            pip = [prefix / "bin/pip", "install", "--quiet", "--no-compile", f"{name}=={version}.*"]
            subprocess.run(pip, check=True)
            (prefix / "installed").touch()
    return prefix / "bin" / name


@contextmanager
def locked(name):
    """Keeps other processes, such as pytest-xdist's workers, out of one part of `.tools`."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


async def _install(spec, prefix):
    import rattler
    from rattler.exceptions import SolverError

    try:
        records = await rattler.solve(
            ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
        )
    except SolverError as error:
        raise UnavailableError(f"conda-forge has no {spec} for this platform: {error}") from error
    await rattler.install(records, prefix, show_progress=False)
