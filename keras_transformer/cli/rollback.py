"""`keras-transformer rollback`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, load_quietly, versions_option
from keras_transformer.inference.loading import find_versions
from serving.versions import choose_rollback, republish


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
    load_quietly(earlier.path)  # If the highest version is broken, no server starts.
    click.echo(
        f"Version {republish(earlier)} is now served. It is a copy of version {earlier.version}."
    )
