"""The GPU path beside its peers, the GPU's peak and the CPU. Rewrites its table in docs/reference/speed.md."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import click
import numpy as np
import torch
import yaml
from Bio import SeqIO

from benchmarks.models import peers, report, setting
from benchmarks.models.report import Row
from dogma_compare.results import bits_per_byte
from dogma_corpus.shards import open_shards
from dogma_evaluator import scoring
from dogma_model.backend import Backend
from dogma_model.families import unallocated
from dogma_model.fastest import fastest_backend
from dogma_model.sampling import Prompt, generate
from dogma_protocol.builtin import Architecture, Budget
from dogma_trainer.run import STRETCH, Run
from tests.model.support import write_split

QUICK_START = Path(__file__).parents[2] / "examples/quickstart"
_GIB = 1 << 30


def shaped(width: int, layers: int) -> Architecture:
    return Architecture(family=peers.FAMILY, width=width, layers=layers)


@dataclass(frozen=True)
class Sizes:
    small: Architecture = shaped(256, 8)  # noqa: RUF009  # 5 M parameters.
    large: Architecture = shaped(1312, 6)  # noqa: RUF009  # 99 M.
    huge: Architecture = shaped(2048, 25)  # noqa: RUF009  # 1 B.
    step: int = 131_072  # Bytes.
    short: int = 2048
    long: int = 32_768
    longest: int = 1_048_576
    generated: int = 1000
    seconds: float = 2  # For which anything is timed.


class Bench:
    def __init__(self, corpus: Path, device: torch.device, sizes: Sizes, peak_flops: float) -> None:
        self._corpus, self._device, self._sizes, self._peak_flops = corpus, device, sizes, peak_flops
        for split, names in (("train", ("ecoli", "saureus")), ("test", ("mtuberculosis",))):
            dna = [bytes(SeqIO.read(QUICK_START / f"genomes/{name}.fa", "fasta").seq) for name in names]
            write_split(corpus / split, dict.fromkeys(("dna", "text"), ("dna", "real", dna)))

    def parts(self) -> list[Callable[[], Iterator[Row]]]:
        return [
            self.training,
            self.hgrn,
            self.long_training,
            self.one_sequence,
            self.memory,
            self.scoring,
            self.generation,
            self.baseline,
            self.start_up,
        ]

    def training(self) -> Iterator[Row]:
        flops = self._our_rate * unallocated(self._sizes.large).training_flops_per_byte(1)
        yield report.at_least("training at 99 M, of peak FLOPs", [flops / self._peak_flops], 0.55, "{:.0%}")
        what = f"the same ({self._our_rate / 1e6:.2f} MB/s), over a compiled transformer"
        yield report.at_least(what, [self._our_rate / self._transformer_rate], 1.25)

    def hgrn(self) -> Iterator[Row]:
        theirs = self._peer_rate(peers.HGRN, self._sizes.short)
        yield report.at_least("the same, over flash-linear-attention's HGRN", [self._our_rate / theirs], 2)

    def long_training(self) -> Iterator[Row]:
        length = self._sizes.long
        ratio = self._rate(self._sizes.large, length) / self._peer_rate(peers.TRANSFORMER, length)
        yield report.at_least(f"the same at length {length:,}, over that transformer", [ratio], 3)

    def one_sequence(self) -> Iterator[Row]:
        long, short = (self._rate(self._sizes.small, n) for n in (self._sizes.step, self._sizes.short))
        yield report.at_least("5 M: 1 × 131,072, of the rate at 64 × 2,048", [long / short], 0.8, "{:.0%}")

    def memory(self) -> Iterator[Row]:
        sizes, cuda = self._sizes, self._device.type == "cuda"
        whole = torch.cuda.get_device_properties(self._device).total_memory / _GIB if cuda else 80
        for what, architecture, sequences, length, target in (
            ("GiB to train 5 M on 1 M bases", sizes.small, 1, sizes.longest, 20),
            ("GiB to train 1 B on 8 × 8,192", sizes.huge, 8, sizes.step // 16, whole),
        ):
            _release()
            self._trainer(architecture, sequences, length).advance()
            peak = torch.cuda.max_memory_reserved() / _GIB if cuda else float("nan")
            yield report.at_most(what, peak, target, "{:.1f}")

    def scoring(self) -> Iterator[Row]:
        """Of a model that has learnt something, since an untrained one rounds nothing."""
        run = self._trainer(self._sizes.large, self._sizes.step // self._sizes.short, self._sizes.short)
        for _ in range(10):
            run.advance()
        shard, fast = open_shards(self._corpus / "test")[0], fastest_backend(run.model)

        def scored(backend: Backend) -> tuple[np.ndarray, np.ndarray]:
            groups = list(scoring.score(backend, shard))
            return np.concatenate([g.nats for g in groups]), np.concatenate([g.sizes for g in groups])

        rate = len(shard.symbols) / self._seconds(partial(scored, fast))
        yield report.at_least("scoring at 99 M, over training", [rate / self._our_rate], 2.5)
        (nats, sizes), (again, _), (exact, _) = map(
            scored, (fast, fastest_backend(run.model), Backend(run.model))
        )
        # The narrow interval that a gate sees: that of the difference from the same model, a little later.
        run.advance()
        paired = bits_per_byte(scored(Backend(run.model))[0] - exact, sizes.astype(float))
        error = abs(bits_per_byte(nats - exact, sizes.astype(float)).value)
        width = (paired.high or 0) - (paired.low or 0)
        yield report.at_most("its error, of the interval's width", error / width, 0.1, "{:.1%}")
        yield report.at_most(
            "blocks that score differently a second time", (nats != again).sum(), 0, "{:.0f}"
        )

    def generation(self) -> Iterator[Row]:
        for architecture in (shaped(64, 2), self._sizes.large):
            model, count = self._trainer(architecture, 1, 8).model, self._sizes.generated
            ours = self._seconds(partial(generate, model, [Prompt(b"A", count, 1, count)], 0.7)) / count
            tokens_b, state = torch.zeros(1, dtype=torch.int64, device=self._device), model.initial_state(1)
            with torch.inference_mode():
                eager = self._seconds(lambda: model.step(tokens_b, state)[0].cpu())  # noqa: B023
            what = f"a byte at width {architecture.width} ({ours * 1e3:.2f} ms), over a step without a graph"
            yield report.at_most(what, ours / eager, 1 / 3)

    def baseline(self) -> Iterator[Row]:
        width = peers.width_for(peers.OUR_TRANSFORMER, self._parameters, self._sizes.large.layers)
        ours = self._rate(self._sizes.large.replace(family="transformer", width=width), self._sizes.short)
        what = "the `transformer` family, of the compiled one's rate"
        yield report.at_least(what, [ours / self._transformer_rate], 0.8, "{:.0%}")

    def start_up(self) -> Iterator[Row]:
        _release()
        on_two_cores = {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "2"}
        _demo_round(on_two_cores)  # Compiles what an image ships compiled.
        ours = _demo_round({})
        what = f"a round of the demo ({ours:.1f} s), over its time on two cores"
        yield report.at_most(what, ours / _demo_round(on_two_cores), 1)

    @cached_property
    def _our_rate(self) -> float:
        return self._rate(self._sizes.large, self._sizes.short)

    @cached_property
    def _transformer_rate(self) -> float:
        return self._peer_rate(peers.TRANSFORMER, self._sizes.short)

    @property
    def _parameters(self) -> int:
        return unallocated(self._sizes.large).parameter_count()

    def _trainer(self, architecture: Architecture, sequences: int, length: int) -> Run:
        budget = Budget(bytes=10**12, batch_size=sequences, sequence_length=length)
        return setting.trainer(self._corpus, architecture, budget, device=self._device, learningRate=0.002)

    def _rate(self, architecture: Architecture, length: int) -> float:
        """Bytes per second through the real trainer."""
        _release()
        run = self._trainer(architecture, self._sizes.step // length, length)
        return STRETCH * run.step_bytes / self._seconds(run.advance)

    def _peer_rate(self, name: str, length: int) -> float:
        _release()
        layers = self._sizes.large.layers
        with self._device:
            model = peers.ON_A_GPU[name](peers.width_for(name, self._parameters, layers), layers)
        peers.keep_stream_in_bf16(model)
        batch_bt = torch.randint(256, (self._sizes.step // length, length + 1), device=self._device)
        return self._sizes.step / self._seconds(partial(peers.Learner(model, torch.bfloat16).step, batch_bt))

    def _seconds(self, work: Callable[[], object]) -> float:
        def finished() -> None:
            work()
            torch.get_device_module(self._device).synchronize()

        return setting.seconds_per_call(finished, self._sizes.seconds)


def _release() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def _demo_round(environment: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(QUICK_START, Path(folder, "project")))
        pointer, cycle = yaml.safe_load_all((project / "loop.yaml").read_text())
        cycle["spec"]["rounds"] = 1
        (project / "loop.yaml").write_text(yaml.safe_dump_all([pointer, cycle]))
        dogma = partial(
            subprocess.run, cwd=project, env=os.environ | environment, check=True, capture_output=True
        )
        program = Path(sys.executable).with_name("dogma")
        dogma([program, "data", "build", "corpus.yaml"])
        start = time.perf_counter()
        dogma([program, "run", "loop.yaml"])
        return time.perf_counter() - start


def measure(bench: Bench) -> Iterator[Row]:
    """A part that fails, for want of memory or of a peer, says so and costs no other part."""
    for part in bench.parts():
        try:
            yield from part()
        except Exception as error:
            yield (
                part.__name__,
                f"{type(error).__name__}: {str(error).partition(chr(10))[0][:120]}",
                "",
                "**failed**",
            )


@click.command(help=__doc__)
@click.option("--peak-tflops", default=989.0, help="The GPU's dense bf16 peak. Default: an H100 SXM's.")
def main(peak_tflops: float) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("torch finds no CUDA device.")
    heading = f"{torch.cuda.get_device_name()}, peak {peak_tflops:g} TFLOP/s; torch {torch.__version__}."
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for row in measure(Bench(Path(folder), torch.device("cuda", 0), Sizes(), peak_tflops * 1e12)):
            print(*row, sep="; ", file=sys.stderr, flush=True)
            rows.append(row)
    report.publish("gpu", [heading, report.table(report.TARGET_HEADINGS, rows)])
    sys.exit(any(row[-1] == "**failed**" for row in rows))


if __name__ == "__main__":
    main()
