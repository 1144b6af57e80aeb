"""The families at equal FLOPs, on genomes that no family was designed on, and on English. Prints `dogma compare`."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import yaml

_GENOMES = {"ecoli_mg1655": 4, "saureus_col": 3, "mtuberculosis_h37rv": 4, "human_hg19_chr3_2Mb": 2}
_OURS, _RIVALS = "turning-recurrence", ("long-convolution", "transformer")
_RUNS = {
    "small": ("dna", 64, 2, 6e11, [f"{name}+rc" for name in (_OURS, "gated-recurrence", *_RIVALS)]),
    "large": ("dna", 96, 3, 1.5e12, [f"{name}+rc" for name in (_OURS, *_RIVALS)]),
    "english": ("english", 64, 2, 6e11, [_OURS, "gated-recurrence"]),
    "gpu": ("dna", 192, 4, 4e14, [f"{name}+rc" for name in (_OURS, *_RIVALS)]),
}


def corpora(data: Path) -> dict[str, dict[str, Any]]:
    def file(name: str, path: str, **more: object) -> dict[str, object]:
        return {"name": name, "path": str(data.resolve() / path), "origin": path} | more

    genomes = [
        file(name, f"genomes/{name}.fa.gz", kind="dna", provenance="real", weight=weight)
        for name, weight in _GENOMES.items()
    ]
    coding = file("coding", "genomes/leptospira_contigs.gb.gz", layout="coding")
    suite = {
        "tasks": [coding, file("splice", "tasks/splice.tsv")],
        "unseen": [file("vcholerae", "genomes/vcholerae_n16961.fa.gz")],
    }
    prose = file("biology", "text/openstax_biology.jsonl", kind="text", provenance="real")
    return {"dna": {"sources": genomes, "suite": suite}, "english": {"sources": [prose]}}


@click.command(help=__doc__)
@click.option("--data", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", default="build/bench/families", type=click.Path(path_type=Path))
@click.option("--run", "runs", multiple=True, type=click.Choice(list(_RUNS)), default=list(_RUNS)[:3])
def main(data: Path, out: Path, runs: Sequence[str]) -> None:
    def dogma(*arguments: object) -> None:
        command = [Path(sys.executable).with_name("dogma"), "--store", out / "store", *arguments]
        subprocess.run(list(map(str, command)), check=True)

    out.mkdir(parents=True, exist_ok=True)
    for run in runs:
        corpus, width, layers, flops, families = _RUNS[run]
        (spec := out / f"{corpus}.yaml").write_text(
            yaml.safe_dump({"name": corpus, "version": "1"} | corpora(data)[corpus])
        )
        dogma("data", "build", spec)
        options = [f"--family={family}" for family in families]
        options += [f"--learning-rate={rate}" for rate in (0.003, 0.008, 0.02)] + ["--dropout=0", "--seeds=3"]
        options += ["--batch-size=64", "--sequence-length=512"] * (run == "gpu")
        dogma("compare", corpus, f"--flops={flops}", f"--width={width}", f"--layers={layers}", *options)


if __name__ == "__main__":
    main()
