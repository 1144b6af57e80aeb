"""Commands that start things: `init`, `run` and `operator`."""

from pathlib import Path

import click

from dogma.cli.options import place_options, selected_namespace, selected_store, settings, store_option
from dogma_protocol.errors import BadInputError
from dogma_protocol.extras import needing


class _WithGenomes(click.Command):
    """Lets `--dna` take every word that follows it, as a shell expands `*.fa`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread, is_open = list[str](), False
        for word in args:
            if is_open and not word.startswith("-") and spread[-1] != "--dna":
                spread.append("--dna")
            spread.append(word)
            is_open = word.partition("=")[0] == "--dna" or (is_open and not word.startswith("-"))
        return super().parse_args(ctx, spread)


@click.command(cls=_WithGenomes)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--dna",
    "genomes",
    metavar="FILE...",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Write a project for these genomes, a source each. DIR comes first, and defaults to this folder.",
)
def init(folder: Path | None, genomes: tuple[Path, ...]) -> None:
    """Write the quick start into a folder, or a project for your own genomes."""
    import importlib.resources
    import shlex
    import tempfile

    from dogma.cli.views.terminal import notice

    if genomes:
        from dogma.local import dna_project

        folder, what = folder or Path(), "the project"
        with tempfile.TemporaryDirectory(prefix="dogma-init-") as scratch:
            files = {
                folder / n: text for n, text in dna_project.files(genomes, folder, Path(scratch)).items()
            }
    elif folder:
        source = Path(str(importlib.resources.files("dogma_quickstart") / "corpus.yaml")).parent
        found, what = filter(Path.is_file, source.rglob("*")), "the quick start"
        files = {folder / path.relative_to(source): path.read_bytes() for path in found}
    else:
        raise click.UsageError("Give a folder for the quick start, or your genomes with --dna.")
    try:
        for target, content in files.items():
            if target.exists() and target.read_bytes() != content:
                raise BadInputError(f"{target} exists and differs from {what}'s. Give a new folder.")
        for target, content in files.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    except OSError as error:
        raise BadInputError(
            f"Cannot write {error.filename}: {error.strerror}. Give another folder."
        ) from error
    change = f"  cd {shlex.quote(str(folder))}\n" * (folder != Path())
    notice(f"Wrote {what}. Next:\n{change}  dogma run corpus.yaml loop.yaml")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@place_options
def run(files: tuple[Path, ...]) -> None:
    """Run resources on this machine. Run again, it resumes.

    A FILE may be a folder of YAML files. A Corpus or a corpus.yaml among them is built first.
    """
    from dogma.cli.views import run as run_display
    from dogma.cli.views.terminal import notice
    from dogma.local import loop, manifests

    if settings().through_cluster:
        raise BadInputError("`run` is for this machine. On a cluster, use `kubectl apply -f`.")
    store, written = selected_store(), manifests.read(files, selected_namespace())
    if builds := written.builds(selected_namespace()):
        from dogma.cli.views import corpora as corpus_views

        written.require_corpora(store, builds)
        named = [reference for each in written.loops for _, _, reference in each.corpora()]
        for corpus, namespace in builds:
            with corpus_views.steps() as step:
                built = corpus.build(store, namespace, step)
            corpus_views.show_corpus(built.registration, built.corpus, built.report, "text")
            corpus_views.show_retained(corpus.retain(store, namespace, named))
    written.require_corpora(store)
    store.require_create_only()
    for message in (*written.notices, *(note for each in written.loops for note in loop.notices(each))):
        notice(f"Note: {message}", "dim")

    def announce_wait() -> None:
        notice("Another `dogma run` is working on this pointer. Waiting for it to end.")

    if not all([run_display.follow(loop.run(store, each, announce_wait)) for each in written.loops]):  # noqa: C419 - runs every one
        raise click.exceptions.Exit(1)


@click.command()
@store_option
def operator() -> None:
    """Run the Kubernetes operator. The Helm chart does this for you."""
    with needing("cluster", "The operator"):
        from dogma.kube.operator import serve
    serve(selected_store())
