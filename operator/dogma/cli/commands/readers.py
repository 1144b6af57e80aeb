"""Commands that change nothing in the store."""

import re
import time
from pathlib import Path

import click

from dogma.cli import sources
from dogma.cli.options import output_option, output_with, place_options
from dogma_protocol.errors import DogmaError
from dogma_protocol.extras import needing

_WATCH_SECONDS = 1
pointer_option = click.option(
    "--pointer", metavar="NAME", help="Its pointer, if several have such a candidate."
)


@click.command()
@click.argument("pointer")
@click.option("-w", "--watch", is_flag=True, help="Keep showing it as it changes.")
@place_options
@output_option
def status(pointer: str, watch: bool, output: str) -> None:
    """Show the live model, the archive and recent rounds."""
    from dogma.cli.views import pointers as views
    from dogma.cli.views.terminal import console, show

    source, shown = sources.authority(), None
    while True:
        if (current := source.status(pointer)) != shown:
            if watch and output == "text":
                console().clear()
            show(output, lambda: current.model_dump(mode="json"), lambda: [views.status(pointer, current)])
            shown = current
        if not watch:
            return
        time.sleep(_WATCH_SECONDS)


@click.command()
@click.argument("pointer")
@place_options
@output_with("csv")
def candidates(pointer: str, output: str) -> None:
    """List every candidate, oldest first."""
    from dogma.cli.views import pointers as views
    from dogma.cli.views.terminal import show

    found = sources.records().candidates(pointer)
    if output == "csv":
        from dogma.cli.views.rows import flat_csv

        records = (
            views.candidate_json(v) | {"gates": {g.name: g.passed for g in v.status.gates}} for v in found
        )
        click.echo("\n".join(flat_csv(records, without={"trials", "probes", "suite"})))
        return
    show(output, lambda: [views.candidate_json(view) for view in found], lambda: [views.candidates(found)])


@click.command()
@click.argument("candidate")
@pointer_option
@place_options
@output_option
def explain(candidate: str, pointer: str | None, output: str) -> None:
    """Show why a candidate was proposed and how it was judged."""
    from dogma.cli.views import pointers as views
    from dogma.cli.views.terminal import show

    view = sources.records().candidate(candidate, pointer)
    show(output, lambda: views.candidate_json(view), lambda: views.explanation(view))


@click.command()
@click.argument("pointer")
@place_options
@output_option
def history(pointer: str, output: str) -> None:
    """Show what was live when, and why."""
    from dogma.cli.views import pointers as views
    from dogma.cli.views.terminal import notice, show

    moves = sources.records().history(pointer)
    show(output, lambda: [move.model_dump(mode="json") for move in moves], lambda: [views.history(moves)])
    if moves and moves[0].revision > 1:
        notice("A LivePointer's status holds only its latest revisions. Give --store to read them all.")


@click.command()
@click.argument("candidate", metavar="CANDIDATE|TRIAL|JOB")
@pointer_option
@place_options
def logs(candidate: str, pointer: str | None) -> None:
    """Print what a candidate's or trial's trainer and evaluator wrote, or the Job with this digest."""
    from dogma.cli.views.terminal import notice, text
    from dogma.ledger.history import logs_of
    from dogma.search import arms
    from dogma.tools.trial_logs import trial_logs
    from dogma_protocol import jobs

    found = []
    if re.fullmatch("sha256:[0-9a-f]{64}", candidate):
        found = list(jobs.logs(sources.stored(pointer).store, candidate))
        if not found:
            raise DogmaError(
                "The store has no log of this Job. On a cluster it arrives once the pod is removed."
            )
    elif arms.may_be_named(candidate):
        found = list(trial_logs(sources.stored(pointer), candidate, pointer))
    if not found:
        reader = sources.stored(pointer or sources.records().candidate(candidate, None).spec.live_pointer)
        found = list(logs_of(*reader.find(candidate, pointer)))
    for title, log in found:
        notice(f"== {title}", "bold")
        click.echo(text(log.replace("\r\n", "\n").expandtabs()).plain.rstrip())


@click.command()
@click.argument("pointer")
@click.argument("prompt")
@click.option(
    "--max-bytes", type=click.IntRange(1, 10**7), default=400, show_default=True, help="At most this long."
)
@click.option(
    "--temperature", type=click.FloatRange(0, 100), default=0.7, show_default=True, help="0 is greedy."
)
@click.option("--seed", type=click.IntRange(0, 2**53), default=1, show_default=True, help="Fixes the sample.")
@click.option(
    "--save", type=click.Path(path_type=Path), help="Also add it to this synthetic JSON Lines source."
)
@place_options
@output_option
def generate(
    pointer: str, prompt: str, max_bytes: int, temperature: float, seed: int, save: Path | None, output: str
) -> None:
    """Sample from the live model: ask a question, or give DNA to continue.

    Without a FASTA title, lower case needs 4 letters to count as DNA, and ambiguity codes other than N need
    8, mostly bases.
    """
    import tempfile

    from dogma.cli.views.terminal import show, text

    consumed = sources.consumed(pointer)
    live = consumed.live()
    with needing("train", "Generating"):
        from dogma_model.sampling import frame, generate_text
    with tempfile.TemporaryDirectory() as folder:
        consumed.pull(folder, live)
        sample = generate_text(
            Path(folder), frame(prompt), max_bytes=max_bytes, temperature=temperature, seed=seed
        )
    answer = sample.decode(errors="backslashreplace").strip()
    if save:
        from dogma_corpus.generated import write_samples

        write_samples(
            sources.stored(pointer).store,
            save,
            [answer],
            checkpoint=live.checkpoint,
            prompt=prompt,
            seed=seed,
            temperature=temperature,
        )
    described = {
        "candidate": live.candidate,
        "checkpoint": live.checkpoint,
        "prompt": prompt,
        "output": answer,
    }
    show(output, lambda: described, lambda: [text(answer)])
