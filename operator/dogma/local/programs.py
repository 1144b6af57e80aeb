"""What a workload is on a laptop: its command line, and the files that identify it."""

import ast
import hashlib
import os
import re
import sys
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

from dogma.api.workload import Workload
from dogma.loop.runner import BUILT_IN_MODULES, Task
from dogma.rules.policy import Program
from dogma_protocol.jobs import Stage
from dogma_protocol.records import canonical, digest_of
from dogma_protocol.workload import code_revision

# A file that a workload writes is no part of it.
_BEFORE_AN_OUTPUT = re.compile(
    r">+|tee|-o|--?([\w-]*[-_])?(log|out|output|save|report)([-_]?(file|path|to))?"
)
_LOGS = (".log", ".out", ".err")
_CODE = (".py", ".sh", ".bash", ".r", ".jl", ".js")
_LONGEST_SCRIPT = 1 << 20
_SLOW_IMPORTS = {
    "train": ["dogma_trainer.launch", "dogma_model.cpu.backend"],
    "challenge": ["dogma_evaluator.challenge", "dogma_model.cpu.backend"],
}


def command_of(workload: Workload, stage: Stage) -> list[str]:
    # -P, so that a file in the YAML's folder cannot stand in for one of our modules.
    return workload.command or [sys.executable, "-P", "-m", BUILT_IN_MODULES[stage]]


def shared_imports(task: Task) -> list[str]:
    """A built-in workload's module and what it imports, if this Job may be forked from a process that has them."""
    # A fork's peak memory leaves out the libraries that it has not touched yet.
    is_weighed = "peakMemoryBytes" in task.job.request.get("contract", {}).get("limits", {})
    # Elsewhere, the system's own libraries do not survive a fork.
    if task.workload.command or task.job.stage not in _SLOW_IMPORTS or is_weighed or sys.platform != "linux":
        return []
    return [BUILT_IN_MODULES[task.job.stage], *_SLOW_IMPORTS[task.job.stage]]


def identify(workload: Workload, stage: Stage, folder: Path) -> Program:
    files: str | None
    if workload.command:
        files = digest_of(
            canonical(
                {name: _digest_of(path) for name, path in _named_files(workload.command, folder).items()}
            )
        )
    else:
        # A new built-in evaluator may score differently. A new built-in trainer is no change by the user.
        files = _built_in_evaluator() if stage == "challenge" else None
    return Program(command=workload.command, env=workload.env, files=files)


@cache
def _built_in_evaluator() -> str:
    """With the libraries that do its arithmetic."""
    from importlib.metadata import version

    code = code_revision("dogma_evaluator", "dogma_model", "dogma_corpus", "dogma_protocol")
    return digest_of(canonical([code, *map(version, ("torch", "numpy", "numba"))]))


def _named_files(command: list[str], folder: Path) -> dict[str, Path]:
    """Those that it reads: what it names, and in turn what those run or import."""
    names, found = _read_by(command, folder), {}
    for name in names:  # It grows meanwhile.
        # os.access comes first, since it answers False where pathlib raises, as for a script given inline.
        if name not in found and os.access(path := folder / name, os.R_OK) and path.is_file():
            found[name] = path
            names += _read_by(_shell_lines(path, *_version(path)), folder)
            for module in _imports(path, *_version(path)) if name.endswith(".py") else ():
                names += [*_files_of(module, path.parent, folder), *_files_of(module, folder, folder)]
    return found


def _read_by(command: list[str], folder: Path) -> list[str]:
    """Also within `sh -c '…'`, `--config=FILE` and `python -m MODULE`."""
    words = [word for argument in command for word in re.findall(r""">+|[^\s=;&|'"()<>]+""", argument)]
    written = {word for flag, word in pairwise(words) if _BEFORE_AN_OUTPUT.fullmatch(flag)}
    written |= {word for word in words if word.endswith(_LOGS) and not os.access(folder / word, os.X_OK)}
    names = [name for name in (*command, *words) if name not in written]
    for flag, module in pairwise(words):
        if flag == "-m" and all(part.isidentifier() for part in module.split(".")):
            names += _files_of(module, folder, folder, is_package=True)
    return names


@lru_cache(1024)
def _shell_lines(path: Path, *version: int) -> list[str]:
    with path.open(errors="replace") as file:
        text = file.read(_LONGEST_SCRIPT)
    is_script = path.suffix in (".sh", ".bash") or re.match(r"#!.*\b(ba|da|z)?sh\b", text)
    return (
        [line for line in text.splitlines() if "\0" not in line and not line.startswith("#")]
        if is_script
        else []
    )


def _files_of(module: str, root: Path, folder: Path, *, is_package: bool = False) -> list[str]:
    path = root / module.replace(".", "/")
    # A folder of data may share its name with a library.
    within = path.rglob("*.py") if is_package or os.access(path / "__init__.py", os.R_OK) else ()
    return [os.path.relpath(file, folder) for file in (Path(f"{path}.py"), *within)]


@lru_cache(1024)
def _imports(script: Path, *version: int) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(script.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):
        return set()
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    origins = [(node.module or "", node.names) for node in nodes if isinstance(node, ast.ImportFrom)]
    within = {f"{module}.{alias.name}".lstrip(".") for module, aliases in origins for alias in aliases}
    return plain | within | {module for module, _ in origins if module}


def _digest_of(path: Path) -> str:
    """Any file but code is read once in a run. The workload may write it, which must not replace round after round."""
    is_code = path.suffix.lower() in _CODE or os.access(path, os.X_OK)
    return _digest(path, *_version(path)) if is_code else _digest(path)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(1024)
def _digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
