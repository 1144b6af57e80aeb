"""Commands that start things: `init`, `run` and `operator`."""

from pathlib import Path

import click

from dogma.cli.options import place_options, selected_namespace, selected_store, settings, store_option
from dogma_protocol.errors import BadInputError


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Write the quick start into a folder."""
    import importlib.resources
    import shlex

    from dogma.cli.views.terminal import notice

    source = Path(str(importlib.resources.files("dogma_quickstart") / "corpus.yaml")).parent
    files = {
        folder / path.relative_to(source): path.read_bytes() for path in source.rglob("*") if path.is_file()
    }
    try:
        for target, content in files.items():
            if target.exists() and target.read_bytes() != content:
                raise BadInputError(f"{target} exists and differs from the quick start's. Give a new folder.")
        for target, content in files.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    except OSError as error:
        raise BadInputError(
            f"Cannot write {error.filename}: {error.strerror}. Give another folder."
        ) from error
    notice(
        f"Wrote the quick start. Next:\n  cd {shlex.quote(str(folder))}\n  dogma run corpus.yaml loop.yaml"
    )


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@place_options
def run(files: tuple[Path, ...]) -> None:
    """Run resources on this machine. Run again, it resumes.

    A FILE may be a folder of YAML files. A corpus.yaml among them is built first.
    """
    from dogma.cli.views import run as run_display
    from dogma.cli.views.terminal import notice
    from dogma.local import loop, manifests

    if settings().through_cluster:
        raise BadInputError("`run` is for this machine. On a cluster, use `kubectl apply -f`.")
    store, written = selected_store(), manifests.read(files, selected_namespace())
    if written.corpora:
        from dogma.cli.views import corpora as corpus_views
        from dogma_corpus import build, spec

        declared = [spec.load(document.file)[0] for document in written.corpora]
        written.require_corpora(
            store, [f"{c.name}:{version}" for c in declared for version in (c.version, "latest")]
        )
        for document in written.corpora:
            with corpus_views.steps() as step:
                built = build.build(document.file, store, step)
            corpus_views.show_corpus(built.registration, built.corpus, built.report, "text")
    written.require_corpora(store)
    store.require_create_only()
    for message in written.notices:
        notice(f"Note: {message}", "dim")

    def announce_wait() -> None:
        notice("Another `dogma run` is working on this pointer. Waiting for it to end.")

    if not all([run_display.follow(loop.run(store, each, announce_wait)) for each in written.loops]):  # noqa: C419 - runs every one
        raise click.exceptions.Exit(1)


@click.command()
@store_option
def operator() -> None:
    """Run the Kubernetes operator. The Helm chart does this for you."""
    try:
        from dogma.kube.operator import serve
    except ModuleNotFoundError as error:
        raise BadInputError("The operator needs dogma-operator's [cluster] extra. Install it.") from error
    serve(selected_store())
