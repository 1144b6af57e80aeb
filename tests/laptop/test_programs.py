"""Which files make a workload what it is."""

import pytest

from dogma.api.workload import Workload
from dogma.local.programs import identify

FILES = {
    "run.sh": "python train.py --config settings.yaml >> notes.txt",
    "train.py": "from parts import model",
    "parts/model.py": "import os",
    "settings.yaml": "",
    "notes.txt": "",
    "metrics.csv": "",
    "unused.py": "",
}


@pytest.mark.parametrize("name", FILES)
def test_code_counts_as_soon_as_it_changes_and_what_a_workload_may_write_does_not(tmp_path, name):
    for each, content in FILES.items():
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).write_text(content)
    workload = Workload(command=["sh", "run.sh", "--metrics", "metrics.csv"])
    before = identify(workload, "train", tmp_path)
    (tmp_path / name).write_text(FILES[name] + "\n# changed")
    assert (identify(workload, "train", tmp_path) != before) == (
        name in ("run.sh", "train.py", "parts/model.py")
    )
