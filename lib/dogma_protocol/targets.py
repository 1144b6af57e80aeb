"""What the built-in deliverers accept. It is here so that a spec can be checked without their libraries."""

import re
from functools import partial
from typing import Annotated

from pydantic import Field

from dogma_protocol.patterns import patterned
from dogma_protocol.records import Record

PLACEHOLDER = r"\{(checkpoint|uri|candidate|revision)\}"
_HOST = r"([-.A-Za-z0-9_]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?"
_PATH = r"[^\x00-\x20\x7f?#]"
_WEB_ADDRESS = rf"https?://{_HOST}(/{_PATH}*)?"
_NAME = r"[^\x00-\x1f\x7f]+"
_NO_SECRET = "Give credentials through `workload.env`"

_matching = partial(patterned, flags=re.ASCII, may_be_secret=True)


class Mlflow(Record):
    """Registers each live model as a version in MLflow's model registry, and moves an alias to it."""

    url: Annotated[
        str, *_matching(_WEB_ADDRESS, 1024, f"an address like https://mlflow.example.com. {_NO_SECRET}")
    ] = Field(description="The tracking server.")
    model: Annotated[str, *_matching(r"[^\x00-\x1f\x7f/:]+", 256, "a model's name. Leave out / and :")] = (
        Field(description="The registered model. It is created if need be.")
    )
    alias: Annotated[str, *_matching(r"[-\w]+", 255, "an alias. Use letters, digits, - and _")] = Field(
        "champion", description="The alias that names the live model."
    )
    experiment: Annotated[str, *_matching(_NAME, 500, "an experiment's name")] = Field(
        "dogma", description="Where the runs with the metrics and files go. It is created if need be."
    )


class Oci(Record):
    """Pushes each live model to an OCI registry as an artifact, and moves a tag to it."""

    repository: Annotated[
        str,
        *_matching(
            rf"{_HOST}(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+",
            255,
            "a repository like registry.example.com/models/dna. Use lower case, with no scheme and no tag",
        ),
    ] = Field(description="The registry's host and the repository, such as registry.example.com/models/dna.")
    tag: Annotated[str, *_matching(r"\w[-.\w]*", 100, "a tag. Use letters, digits, ., - and _")] = Field(
        "live", description="The tag that names the live model."
    )
    plain_http: bool = Field(False, description="Speak HTTP in place of HTTPS, to a registry without TLS.")


class Git(Record):
    """Commits one value in one file of a Git repository for each live model."""

    url: Annotated[
        str,
        *_matching(
            rf"{_WEB_ADDRESS}|ssh://(\w[-.\w]*@)?{_HOST}/{_PATH}+|\w[-.\w]*@\w[-.\w]*:{_PATH}+|file:///{_NAME}",
            1024,
            f"an address like https://example.com/team/apps.git or git@example.com:team/apps.git. {_NO_SECRET}",
        ),
    ] = Field(description="The remote, over HTTPS or SSH. On a laptop, also file:///path.")
    branch: Annotated[str, *_matching(r"\w[-+./\w]*", 255, "a branch's name")] = Field(
        "main", description="The branch, which must exist."
    )
    path: Annotated[
        str, *_matching(r"[^\x00-\x1f\x7f/][^\x00-\x1f\x7f]*", 1024, "a path like apps/values.yaml")
    ] = Field(description="A YAML or JSON file, from the repository's root.")
    key: Annotated[
        str, *_matching(r"([^.\\]|\\.)+(\.([^.\\]|\\.)+)*", 1024, "a key like model.checkpoint")
    ] = Field(
        description="The value to set, which must exist: steps joined by dots. In a list, or among a file's "
        "documents, a step is a position or `field=value`. `\\.` is a dot within a step."
    )
    value: Annotated[
        str,
        *_matching(
            rf"[^{{}}\x00-\x1f]*({PLACEHOLDER}[^{{}}\x00-\x1f]*)+",
            1024,
            "a template. Use at least one of {checkpoint}, {uri}, {candidate} and {revision}, and no other braces",
        ),
    ] = Field(
        "{checkpoint}",
        description="What to write. `{checkpoint}`, `{uri}`, `{candidate}` and `{revision}` are filled in.",
    )
