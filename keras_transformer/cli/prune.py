"""`keras-transformer prune`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, versions_option
from keras_transformer.cli.versions import find_registry
from keras_transformer.registry.registry import why_not_ours
from keras_transformer.text.user_text import printable


@click.command(cls=Command)
@versions_option
@click.option(
    "--keep",
    type=click.IntRange(1),
    metavar="N",
    required=True,
    help="How many versions stay: the served one, and then those that a rollback could restore.",
)
def prune(model: Path, keep: int) -> None:
    """Delete old versions and canaries. Withdrawals and the sets that they passed on stay."""
    registry = find_registry(model)
    for folder in registry.prune(keep):
        click.echo(printable(f"Deleted {folder}."))
    history = registry.history()
    for kind, releases in (("Version", history), ("Canary", registry.canaries())):
        for release in releases[:-1]:
            if cause := why_not_ours(release):
                click.echo(printable(f"{kind} {release.number} {cause}, so it stays."))
    click.echo(f"Versions left: {', '.join(str(each.number) for each in history) or 'none'}.")
