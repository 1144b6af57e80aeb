"""`dogma check`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dogma.cli.options import output_option, place_options, selected_namespace, selected_store, settings
from dogma_protocol.errors import BadInputError
from dogma_protocol.wording import counted

if TYPE_CHECKING:
    from rich.text import Text

    from dogma.local.check.rehearsal import CheckResult
    from dogma.local.manifests import Manifests
    from dogma_protocol.records import Json
    from dogma_protocol.store import Store


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--budget",
    metavar="KEY=VALUE",
    multiple=True,
    help="Replaces one key of each Cycle's `budget`, to keep the check short; repeatable.",
)
@click.option(
    "--from",
    "start",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A model to start from, as after `dogma import`. Default: initialization.",
)
@place_options
@output_option
def check(files: tuple[Path, ...], budget: tuple[str, ...], start: Path | None, output: str) -> None:
    """Try a trainer and an evaluator against the job protocol. Exits 1 on a finding.

    It takes the same files as `run`, and works in a scratch store: yours is only read, for its corpora.

    It finds broken outputs, scores that differ from run to run, a trainer that cannot go on from a parent, and
    a hyperparameter that has no effect. It does not try snapshots. With -o json it gives
    {passed, cycles: [{name, findings: [{subject, problem, remedy}], ran, notes}]}.
    """
    import tempfile

    from dogma.cli.views.terminal import notice, show
    from dogma.local import manifests
    from dogma.local.check.rehearsal import CheckOptions, Rehearsal
    from dogma.local.check.scratch import ScratchStore

    if settings().through_cluster:
        raise BadInputError("`check` runs the workloads on this machine. Use `dogma check`.")
    users, written = selected_store(), manifests.read(files, selected_namespace())
    cycles = [(loop, name) for loop in written.loops for name in loop.cycles]
    if not cycles:
        raise BadInputError("These files hold no Cycle, so there is no trainer to try. Pass its file too.")
    options = CheckOptions(_budget(budget, written), start)
    for message in written.notices:
        notice(f"Note: {message}", "dim")
    outcomes = []
    with tempfile.TemporaryDirectory(prefix="dogma-check-") as folder:
        corpora = _with_corpora(ScratchStore(Path(folder, "corpora"), users), written)
        for number, (loop, name) in enumerate(cycles):
            notice(f"Trying Cycle {name}:")
            scratch = ScratchStore(Path(folder, str(number)), corpora)
            outcomes.append(
                Rehearsal(scratch, loop, name, options, lambda what: notice(f"  {what}", "dim")).run()
            )
    passed = not any(outcome.findings for outcome in outcomes)
    show(
        output,
        lambda: {"passed": passed, "cycles": [_as_json(outcome) for outcome in outcomes]},
        lambda: [line for outcome in outcomes for line in _as_text(outcome)],
    )
    if not passed:
        raise click.exceptions.Exit(1)


def _budget(pairs: tuple[str, ...], written: "Manifests") -> "Json":
    import json

    from dogma.local.check.rehearsal import budget_of
    from dogma_protocol.documents import suggest
    from dogma_protocol.records import canonical

    specs = [cycle.spec for loop in written.loops for cycle in loop.cycles.values()]
    known = sorted({key for spec in specs for key in spec.completed("budget", spec.budget)})
    budget: Json = {}
    for pair in pairs:
        key, _, value = pair.partition("=")
        if key not in known:
            raise BadInputError(f"--budget {pair}: no Cycle's budget has {key}. {suggest(key, known)}")
        try:
            canonical(budget := budget | {key: json.loads(value)})
            for spec in specs:
                spec.completed("budget", budget_of(spec, budget))
        except (ValueError, RecursionError):
            raise BadInputError(
                f"--budget {pair}: {key} cannot take that. Give a number, as in {key}=10."
            ) from None
    return budget


def _with_corpora(scratch: "Store", written: "Manifests") -> "Store":
    if written.corpora:
        from dogma.cli.views import corpora as corpus_views

        for corpus, namespace in written.builds(selected_namespace()):
            with corpus_views.steps() as step:
                corpus.build(scratch, namespace, step)
    written.require_corpora(scratch)
    return scratch


def _as_json(outcome: "CheckResult") -> "Json":
    findings = [finding.to_json() for finding in outcome.findings]
    return {"name": outcome.cycle, "findings": findings, "ran": outcome.ran, "notes": outcome.notes}


def _as_text(outcome: "CheckResult") -> Iterator["Text"]:
    from rich.text import Text

    from dogma.cli.views.terminal import text

    for finding in outcome.findings:
        yield Text.assemble(text(f"{finding.subject}: ", "bold red"), text(finding.problem))
        if finding.remedy:
            yield text(f"  {finding.remedy}")
    for note in outcome.notes:
        yield text(f"Note: {note}", "yellow")
    if count := len(outcome.findings):
        yield text(f"Cycle {outcome.cycle}: {counted(count, 'finding')}.", "bold red")
    else:
        yield text(f"Cycle {outcome.cycle}: its trainer and evaluator follow the protocol.", "bold green")
