"""Commands for an auditor."""

from pathlib import Path

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options
from dogma_protocol.errors import BadInputError
from dogma_protocol.wording import counted

_FILE = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("pointer")
@click.argument("candidate", required=False)
@click.option("--key", type=_FILE, metavar="FILE.pem", help="A private key. Default: $DOGMA_SIGNING_KEY.")
@place_options
def attest(pointer: str, candidate: str | None, key: Path | None) -> None:
    """Print a signed in-toto statement about the live model, or one that was live."""
    from dogma.tools import attest as attesting
    from dogma.tools.proof import keys
    from dogma_protocol.records import canonical

    if (signer := keys.private_key(key) if key else keys.configured_key()) is None:
        raise BadInputError("There is no key to sign with. Give --key FILE.pem, or set DOGMA_SIGNING_KEY.")
    reader = sources.stored(pointer)
    ledger = reader.find(candidate, pointer)[0].ledger if candidate else reader.ledger(pointer)
    click.echo(canonical(attesting.attest(ledger, signer, candidate)))


@click.command()
@click.argument("pointer")
@click.option(
    "--against",
    type=_FILE,
    metavar="STATEMENT",
    multiple=True,
    help="A signed statement that was kept elsewhere. The ledger must still hold the history that it names.",
)
@click.option("--trust", type=_FILE, metavar="KEY", help="The public key that must have signed it.")
@place_options
@output_option
def verify(pointer: str, against: tuple[Path, ...], trust: Path | None, output: str) -> None:
    """Re-hash the ledger, evidence and checkpoints, and re-derive every verdict."""
    from dataclasses import asdict

    from dogma.cli.views.terminal import show, stages, text
    from dogma.tools.proof import bundles, keys
    from dogma.tools.verify import verify as verify_ledger

    if trust and not against:
        raise BadInputError("--trust checks the signature of a statement. Give one with --against.")
    key, ledger = keys.public_key(trust) if trust else None, sources.stored(pointer).ledger(pointer)
    claims = {path: bundles.read(path, key) for path in against}
    for path, claim in claims.items():
        if claim.pointer != ledger.entries.pointer:
            raise BadInputError(
                f"{path} is about {claim.pointer}, not {ledger.entries.pointer}. Check the pointer's name and -n."
            )
    with stages(announced=False) as begin:
        found = verify_ledger(ledger, begin("Verifying"), claims.values())
    vouched = max((claim.entry for claim in claims.values()), default=0)
    problems = counted(len(found.problems), "problem") if found.problems else "No problems"
    summary = text(
        f"{pointer}: {found.entries} entries, {found.verdicts} verdicts, {found.promotions} promotions and "
        f"{found.objects} stored objects checked. {problems}."
        + f" Entries 1 to {vouched} are those that were attested."
        * bool(vouched and not found.problems),
        "bold red" if found.problems else "green",
    )
    show(output, lambda: asdict(found), lambda: [*map(text, found.problems), summary])
    if found.problems:
        raise click.exceptions.Exit(1)
