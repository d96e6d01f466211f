"""`keras-transformer import`"""

from pathlib import Path

import click

from keras_transformer.cli.options import INPUT_NAME, OUTPUT, Command, quantize_option
from keras_transformer.cli.screen import silenced
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.storage.atomic import require_unused
from keras_transformer.text.user_text import printable


@click.command("import", cls=Command)
@click.argument("name", metavar="hf://OWNER/NAME|FOLDER", type=INPUT_NAME)
@click.option("--source", metavar="CODE", required=True, help="The source language, as in en.")
@click.option("--target", metavar="CODE", required=True, help="The target language, as in de.")
@click.option("--output", metavar="DIR", required=True, type=OUTPUT, help="A new folder.")
@quantize_option
def import_(name: str, source: str, target: str, output: Path, quantize: str | None) -> None:
    """Write a SavedModel of a pretrained Marian (OPUS-MT) or T5 model."""
    require_unused(output)
    pretrained = Pretrained(name, source, target)
    pretrained.repository.weights_files()  # Now, while their progress can show.
    click.echo("Writing the SavedModel...", err=True)
    with silenced():
        pretrained.export(output, DecodeSettings(), quantize)
    licence = pretrained.manifest["pretrained"]["license"] or "not stated"
    origin = pretrained.repository.pinned_name
    if prefix := pretrained.manifest["pretrained"]["prefix"]:
        click.echo(printable(f"Each source gets the prefix {prefix!r}."))
    click.echo(printable(f"Imported {origin} to {output}. Its licence is {licence}."))
