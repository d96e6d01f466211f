"""`keras-transformer promote`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, load_quietly, versions_option
from keras_transformer.cli.versions import (
    find_registry,
    say_if_ctranslate2_is_lost,
)


@click.command(cls=Command)
@versions_option
def promote(model: Path) -> None:
    """Serve the canary, as the next version. Nothing is deleted."""
    registry = find_registry(model)
    number, canary = registry.promote(check=load_quietly)
    click.echo(f"Version {number} is now served. It is a copy of canary {canary.number}.")
    say_if_ctranslate2_is_lost(registry)
