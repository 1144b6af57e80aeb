"""`kubectl dogma import`, which writes to the store and so shows in no watch."""

from dogma.kube.runtime.objects import condition_of
from tests.support.resources import eventually, pointer


def test_an_import_does_what_it_says_without_waiting_for_the_next_full_list(dogma, tmp_path):
    def bring(name, level):
        (tmp_path / name).mkdir()
        (tmp_path / name / "level").write_text(level)
        return dogma.kubectl_dogma("import", "dna", str(tmp_path / name), f"--name={name}")

    dogma.cluster.apply(pointer(inline=True, heldOut="absent:1"))
    stall = eventually(lambda: condition_of({"status": dogma.pointer()}, "Stalled"))
    assert f"once the LivePointer's stall, {stall['reason']}, is over" in bring("old", "900")
    dogma.cluster.apply(pointer(inline=True))
    eventually(lambda: dogma.live() == "old")

    said = " ".join(bring("better", "800").split())
    assert (
        "within seconds, challenges it. It must beat old at every gate, and then needs `dogma approve`"
        in said
    )
    eventually(lambda: "better" in dogma.node.started("challenge"), 30)  # The full list comes every 120 s.
