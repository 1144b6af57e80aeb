"""Snapshots that hold links, such as `last.ckpt`."""

import pytest

from dogma_protocol import transfer
from dogma_protocol.jobs import Job
from dogma_protocol.trees import File, Tree
from tests.support.memory_store import MemoryStore

JOB = Job(stage="train", scope="", request={}, inputs={})


def resumed(tmp_path, links):
    snapshot, store = tmp_path / "out/resume/1", MemoryStore()
    (snapshot / "epochs").mkdir(parents=True)
    (snapshot / "epochs/3.ckpt").write_text("weights")
    (tmp_path / "out/secret").write_text("secret")
    for name, target in links.items():
        (snapshot / name).symlink_to(target.format(snapshot))
    transfer.Follower(store, JOB, tmp_path / "out").catch_up()
    transfer.fetch(store, JOB, tmp_path / "in")
    return tmp_path / "in/resume"


def test_links_that_stay_inside_are_kept(tmp_path):
    links = {
        "last": "epochs/3.ckpt",
        "best": "last",
        "whole": "{}/last",
        "all": "epochs",
        "epochs/up": "../best",
    }
    folder = resumed(tmp_path, links)
    for name in ("last", "best", "whole", "all/3.ckpt", "epochs/up"):
        assert (folder / name).resolve() == folder / "epochs/3.ckpt"
    assert (folder / "last").read_text() == "weights"


@pytest.mark.parametrize("target", ["../../secret", "{}/../../secret", "..", "last", "missing"])
def test_a_snapshot_with_any_other_link_is_dropped_with_the_cause(tmp_path, capsys, target):
    assert not resumed(tmp_path, {"last": target}).exists()
    assert "resume/1/last is a link to nothing in resume/1/" in capsys.readouterr().err


@pytest.mark.parametrize("links", [{"x": "../y"}, {"a": "b"}, {"x": "a", "x/y": "a"}])
def test_a_stored_tree_cannot_have_a_link_lead_out(links):
    with pytest.raises(ValueError, match=r"leaves its folder|stands in the place"):
        Tree(files={"a/b": File(digest="sha256:" + "0" * 64, size=0)}, links=links)
