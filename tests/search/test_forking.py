"""A forked workload is held as tightly as one that is started anew."""

import fcntl
import json
import os
import time
from pathlib import Path

import pytest

from dogma.local.launching import ForkServer, Launch

WORKLOAD = """
import json, os, subprocess, sys, time, slow
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
print(json.dumps([os.getpid(), child.pid, slow.IMPORTED_BY, os.environ["DOGMA_OUT"]]), flush=True)
sys.exit(3) if "quick" in os.environ["DOGMA_OUT"] else time.sleep(60)
"""


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "workload.py").write_text(WORKLOAD)
    (tmp_path / "slow.py").write_text("import os\nIMPORTED_BY = os.getpid()")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    server = ForkServer(["workload", "slow", "missing"], env, tmp_path)
    with (tmp_path / "lock").open("w") as lock:
        yield Launch(["true"], env, tmp_path, lock.fileno(), server)
    server.close()


def folder_of(launch, name):
    (launch.cwd / name).mkdir()
    return launch.cwd / name


def said(folder):
    while not ((folder / "log").exists() and (text := (folder / "log").read_text()).endswith("\n")):
        time.sleep(0.01)
    return json.loads(text)


def test_jobs_share_their_imports_and_each_has_its_own_folder_and_exit_status(launch):
    folders = [folder_of(launch, name) for name in ("quick-1", "quick-2")]
    for folder in folders:
        with launch.supervised(folder) as (_, ending):
            ending.read()
        assert (folder / "exit").read_text().startswith("3 ")
        assert said(folder)[3] == str(folder / "out")
    first, second = map(said, folders)
    assert first[0] != second[0]
    assert first[2] == second[2]


def test_once_the_runner_is_gone_no_process_is_left_and_none_holds_the_lock(launch):
    folder = folder_of(launch, "slow-1")
    with (launch.cwd / "held").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with Launch([], {}, launch.cwd, held.fileno(), launch.server).supervised(folder):
            processes = said(folder)[:2]
    assert not any(Path(f"/proc/{pid}").exists() for pid in processes)
    assert not (folder / "exit").exists()
    with (launch.cwd / "held").open("w") as again:
        fcntl.flock(again, fcntl.LOCK_EX)


def test_a_job_starts_anew_if_the_server_has_died(launch):
    launch.server._process.kill()
    launch.server._process.wait()
    with launch.supervised(folder := folder_of(launch, "job")) as (_, ending):
        ending.read()
    assert (folder / "exit").read_text().startswith("0 ")
