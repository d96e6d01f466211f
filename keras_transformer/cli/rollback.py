"""`keras-transformer rollback`"""

from pathlib import Path

import click

from keras_transformer.cli.exits import Command
from keras_transformer.cli.model_option import find_versions, load_model, versions_option
from serving.history import choose_rollback, restore


@click.command(cls=Command)
@versions_option
@click.option(
    "--to",
    "version",
    type=int,
    metavar="VERSION",
    help="[default: the latest one that was not withdrawn]",
)
def rollback(model: Path, version: int | None) -> None:
    """Serve an earlier version again, under the next number. Nothing is deleted."""
    earlier = choose_rollback(find_versions(model), version)
    load_model(earlier.path)  # If the highest version is broken, no server starts.
    click.echo(
        f"Version {restore(earlier)} is now served. It is a copy of version {earlier.version}."
    )
