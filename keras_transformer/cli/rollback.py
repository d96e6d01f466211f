"""`keras-transformer rollback`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, load_quietly, versions_option
from keras_transformer.cli.versions import find_releases, warn_if_ctranslate2_stays_behind
from serving.canary import read_canaries
from serving.versions import choose_rollback, read_history, republish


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
    versions = find_releases(model)
    earlier = choose_rollback(versions, version)
    load_quietly(earlier.path)  # If the highest version is broken, no server starts.
    click.echo(
        f"Version {republish(earlier)} is now served. It is a copy of version {earlier.version}."
    )
    warn_if_ctranslate2_stays_behind(versions)
    withdrawn = {each.version for each in read_history(versions) if each.state == "withdrawn"}
    if (canaries := read_canaries(versions)) and canaries[-1].promoted_as in withdrawn:
        click.echo(
            f"Servers still answer with the withdrawn model as canary {canaries[-1].number}, "
            "so send no traffic to the canary."
        )
