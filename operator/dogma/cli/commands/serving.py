"""`serve` and `observe`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from dogma.cli import sources
from dogma.cli.options import F, output_option, place_options
from dogma.serving.limits import Limits
from dogma_protocol.errors import BadInputError
from dogma_protocol.extras import needing
from dogma_protocol.wording import counted


def _number(name: str, default: float, help_text: str) -> Callable[[F], F]:
    def finite(_: click.Context, __: click.Parameter, value: float) -> float:
        if math.isnan(value):
            raise click.BadParameter("nan is not a number.")
        return value

    kind = click.IntRange(1, 10**7) if isinstance(default, int) else click.FloatRange(0.001, 10**7)
    return click.option(name, type=kind, default=default, show_default=True, callback=finite, help=help_text)


@click.command()
@click.argument("pointer")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="* is every address, IPv6 too. There is no authentication.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one.")
@click.option("--wait", is_flag=True, help="Start even if there is no model to load yet.")
@click.option(
    "--trust",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="KEY",
    help="A public key. A model that it has not signed for is not served.",
)
@_number("--poll-seconds", 2.0, "How often the pointer is read.")
@_number("--max-prompt-bytes", Limits.prompt_bytes, "The longest prompt.")
@_number("--max-output-bytes", Limits.output_bytes, "The longest output.")
@_number("--max-bases", Limits.bases, "The most in one request to score, embed or vary.")
@_number("--max-concurrent", Limits.concurrent, "Requests that run or wait.")
@_number("--max-rate", float(Limits.rate), "Requests a second, from all clients.")
@_number("--budget-seconds", 5.0, "A slower answer is a resource-cost failure.")
@click.option("--reference", metavar="FASTA", help="The genome for /v1/variants, if a request brings none.")
@click.option("--allow-export", is_flag=True, help="Let every client download the weights from /v1/export.")
@click.option("--observe/--no-observe", default=True, help="Store counts of failures, for the report.")
@click.option("--traces", type=click.Path(path_type=Path), help="Append each trace to this JSON Lines file.")
@click.option("--trace-text", is_flag=True, help="Put prompts and outputs into that file.")
@place_options
def serve(
    pointer: str,
    host: str,
    port: int,
    wait: bool,
    trust: Path | None,
    poll_seconds: float,
    max_prompt_bytes: int,
    max_output_bytes: int,
    max_bases: int,
    max_concurrent: int,
    max_rate: float,
    budget_seconds: float,
    reference: str | None,
    allow_export: bool,
    observe: bool,
    traces: Path | None,
    trace_text: bool,
) -> None:
    """Serve the live model over HTTP, and follow the pointer.

    A request may have 2,000 sequences, ask for 1,048,576 numbers, and take 10 s to arrive. Past 512 idle
    connections, the quietest is closed. On SIGTERM it finishes its requests, for up to 60 s.
    """
    from dogma.cli.views.terminal import notice

    if trace_text and traces is None:
        raise BadInputError("--trace-text needs a file to write to. Add --traces FILE.")
    if not host.strip():
        raise BadInputError("--host is empty. Give 127.0.0.1 for this machine, or 0.0.0.0 for everyone.")
    followed = sources.consumed(pointer)
    if not wait:
        followed.live()  # Before torch is imported, so that a wrong name is refused at once.
    with needing("train", "Serving"):
        from dogma.inference import Reference, finding, sequences
        from dogma.serving import api, following, server, tracing
    keeper = following.ModelKeeper(followed, notice, trust=trust)
    if not wait:
        keeper.catch_up()
    file = click.get_current_context().with_resource(_appending(traces)) if traces else None
    tracer = tracing.Tracer(notice, followed if observe else None, file, keep_text=trace_text)
    options = api.ServerOptions(
        *(host, port, poll_seconds, budget_seconds),
        limits=Limits(max_prompt_bytes, max_output_bytes, max_concurrent, max_rate, max_bases),
        reference=None if reference is None else Reference(sequences.Named(reference)),
        origin_of=partial(finding.Origin.of, sources.stored(pointer), pointer) if allow_export else None,
    )
    server.serve(keeper, tracer, options, notice)


@click.command()
@click.argument("pointer")
@click.argument("file", metavar="FILE|-", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@place_options
@output_option
def observe(pointer: str, file: str, output: str) -> None:
    """Diagnose traces of the live model, for the report. Only counts are stored.

    A line may have 1,048,576 characters, and one bad line refuses the file. A trace with `counted: true` is
    left out.
    """
    from dogma.cli.views.terminal import notice, show, table, text
    from dogma.observing import trace_files

    unknown: set[str] = set()
    with click.open_file(file, encoding="utf-8-sig") as stream:
        traces = trace_files.read(stream, "standard input" if file == "-" else file, unknown)
        seen = sources.consumed(pointer).observe(traces)
    if unknown:
        notice(
            f"Ignored fields: {', '.join(sorted(unknown))}. A trace has {', '.join(trace_files.FIELDS)}.",
            "dim",
        )
    described = {
        "checkpoint": seen.checkpoint,
        "traces": seen.traces,
        "failures": dict(sorted(seen.failures.items())),
        "ofOtherCheckpoints": seen.of_other_checkpoints,
        "alreadyCounted": seen.already_counted,
    }
    summary = (
        f"Counted {counted(seen.traces, 'trace')} of {seen.checkpoint}, "
        f"with {counted(sum(seen.failures.values()), 'failure')}."
        + f" Left out {seen.of_other_checkpoints} of other checkpoints." * bool(seen.of_other_checkpoints)
        + f" Left out {seen.already_counted} that `dogma serve` counted." * bool(seen.already_counted)
    )
    rows = [table(["CLASS", "FAILURES"], sorted(seen.failures.items()))] if seen.failures else []
    show(output, lambda: described, lambda: [text(summary), *rows])


def _appending(path: Path) -> BinaryIO:
    import os

    try:
        # Private, and unbuffered so that each trace is one write.
        if path.is_file() and not path.is_symlink():  # Not /dev/stdout, which is a link.
            path.chmod(0o600)
        return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))
    except OSError as error:
        raise BadInputError(f"Cannot write {path}: {error.strerror}. Give another --traces.") from error
