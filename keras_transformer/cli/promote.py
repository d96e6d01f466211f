"""`keras-transformer promote`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, load_quietly, versions_option
from keras_transformer.cli.versions import find_releases, warn_if_ctranslate2_stays_behind
from serving.canary import choose_promotion, promote_canary


@click.command(cls=Command)
@versions_option
def promote(model: Path) -> None:
    """Serve the canary, as the next version. Nothing is deleted."""
    versions = find_releases(model)
    canary = choose_promotion(versions)
    load_quietly(canary.path)  # If the highest version is broken, no server starts.
    version = promote_canary(canary, versions)
    click.echo(f"Version {version} is now served. It is a copy of canary {canary.number}.")
    warn_if_ctranslate2_stays_behind(versions)
