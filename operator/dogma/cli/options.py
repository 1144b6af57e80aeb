"""Options that many commands share. Commands import what is slow inside their bodies, to keep `--help` quick."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from dogma_protocol.store import Store

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class CommandLine:
    """What was given before or after the command's name."""

    store: str | None = None
    namespace: str | None = None
    context: str | None = None
    through_cluster: bool = False


def settings() -> CommandLine:
    return click.get_current_context().find_root().ensure_object(CommandLine)


def _remember(_: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value is not None:
        setattr(settings(), str(parameter.name), value)


def store_option(command: F) -> F:
    help_text = "A folder or s3://bucket/prefix. Default: $DOGMA_STORE, or .dogma."
    return click.option("--store", metavar="PATH", callback=_remember, expose_value=False, help=help_text)(
        command
    )


def output_with(*more: str) -> Callable[[F], F]:
    formats = click.Choice(["text", "json", *more], case_sensitive=False)
    return click.option("-o", "--output", type=formats, default="text", help="Output format.")


def output_option(command: F) -> F:
    return output_with()(command)


def selected_store() -> "Store":
    from dogma_protocol.store import open_store

    return open_store(settings().store)


def selected_namespace() -> str:
    import re

    from dogma_protocol.errors import BadInputError

    namespace = settings().namespace or "default"
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]{0,62}", namespace):
        raise BadInputError(f"{namespace!r} is not a namespace. Use lower-case letters, digits and -.")
    return namespace


def place_options(command: F) -> F:
    """Where a pointer is: the store, the namespace and, through kubectl, the context."""
    for names, help_text in (
        (["--context"], "With `kubectl dogma`: the kubeconfig context."),
        (["-n", "--namespace"], "Default: `default`, or with `kubectl dogma` the context's."),
    ):
        command = click.option(
            *names, metavar="NAME", callback=_remember, expose_value=False, help=help_text
        )(command)
    return store_option(command)
