"""`keras-transformer rollback`"""

from pathlib import Path

import click

from keras_transformer.cli.options import Command, load_quietly, versions_option
from keras_transformer.cli.versions import (
    find_registry,
    say_if_ctranslate2_is_lost,
)
from keras_transformer.registry.versions import (
    list_versions,
)
from keras_transformer.text.user_text import printable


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
    registry = find_registry(model)
    answering = list_versions(registry.canary_folder)
    number, restored, skipped = registry.rollback(version, check=load_quietly)
    for damage in skipped:
        click.echo(printable(f"Warning: a damaged version was passed over. {damage}"))
    click.echo(f"Version {number} is now served. It is a copy of version {restored}.")
    if withdrawn := [str(each.number) for each in registry.history() if each.state == "withdrawn"]:
        click.echo(f"Withdrawn: version {', '.join(withdrawn)}.")
    say_if_ctranslate2_is_lost(registry)
    if answering and not list_versions(registry.canary_folder):
        click.echo(f"Canary {max(answering)} holds a withdrawn model, and no longer answers.")
