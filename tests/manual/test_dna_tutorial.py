"""The DNA tutorial's own commands, with a smaller model."""

import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import yaml

from tests.manual.pages import Reader, blocks

pytestmark = pytest.mark.slow


def shrink(loop):
    pointer, cycle = yaml.safe_load_all(loop.read_text())
    cycle["spec"]["architecture"] |= {"width": 16, "layers": 1}
    cycle["spec"]["budget"]["bytes"], cycle["spec"]["rounds"] = 150_000, 1
    loop.write_text(yaml.safe_dump_all([pointer, cycle]))


def install_all_but_dogma(folder):
    """In place of a download."""
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if "dogma" not in path.name:
            (site / path.name).symlink_to(path)
    missing = subprocess.run(
        [folder / "bin/python", "-c", "import dogma_model"], cwd=folder, capture_output=True
    )
    assert b"No module named 'dogma_model'" in missing.stderr


def test_two_genomes_become_a_live_model_a_ranked_vcf_and_an_export_that_needs_no_dogma(tmp_path):
    reader = Reader(tmp_path)
    said = ""
    for block in blocks("tutorials/dna.md", "sh"):
        if "pip install" in block:
            install_all_but_dogma(tmp_path / "plain")
        else:
            said += reader.types(block)
        if "--dna" in block:
            shrink(tmp_path / "loop.yaml")

    assert re.search(r"Live +evolve-1", said) and "dogma-dna-v1" in said
    ratios = [float(ratio) for ratio in re.findall(r"DOGMA_LLR=(\S+)", (tmp_path / "ranked.vcf").read_text())]
    assert len(set(ratios)) == 7 and ratios == sorted(ratios)
    exported, ours = re.search(r"logLikelihood (-\S+)", said)[1], said.splitlines()[-1].split("\t")[3]
    assert float(exported) == pytest.approx(float(ours), abs=1e-3)
    card = (tmp_path / "hf-model/README.md").read_text()
    assert all(f"testPerplexity.source.{name}" in card for name in ("ecoli", "saureus"))

    (tmp_path / "genome.fa").write_text(">chr1\nATGGCTAGTCCG\n")
    (tmp_path / "genes.bed").write_text("chr1\t0\t9\n")
    assert reader.runs(sys.executable, "-c", *blocks("tasks/using.md", "python")).startswith("chr1 ")
