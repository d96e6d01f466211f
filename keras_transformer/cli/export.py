"""`keras-transformer export`"""

from pathlib import Path

import click

from keras_transformer.cli.options import OUTPUT, Command, model_option, quantize_option
from keras_transformer.cli.screen import silenced
from keras_transformer.errors import InputError, require_extra
from keras_transformer.inference.loading import find_saved_model
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.storage.atomic import require_unused
from keras_transformer.tasks import task_named
from keras_transformer.text.user_text import printable


@click.command(cls=Command)
@model_option
@click.option(
    "--format",
    "kind",
    required=True,
    type=click.Choice(["savedmodel", "ctranslate2", "huggingface"]),
)
@quantize_option
@click.option("--output", metavar="DIR", required=True, type=OUTPUT, help="A new folder.")
def export(model: Path, kind: str, quantize: str | None, output: Path) -> None:
    """Convert a model to int8, or for another runtime."""
    path = find_saved_model(model)
    manifest = read_manifest(path)
    if kind != "savedmodel" and (reason := task_named(manifest.task).why_not_converted):
        raise InputError(f"{path} cannot be converted. {reason}")
    require_unused(output)
    if kind == "ctranslate2":
        require_extra("ctranslate2", "ctranslate2")
    elif kind == "huggingface" and quantize:
        raise InputError("--quantize is for --format savedmodel and ctranslate2.")
    provenance = manifest.fields_for_conversion()
    with silenced():
        from keras_transformer.export.saved_model import read_saved_model
        from keras_transformer.export.trained import export_again

        if kind == "savedmodel":
            export_again(path, output, quantize)
        elif kind == "ctranslate2":
            from keras_transformer.export.ctranslate2 import export_ctranslate2

            export_ctranslate2(*read_saved_model(path), output, quantize, **provenance)
        else:
            from keras_transformer.pretrained.exporting import export_huggingface

            export_huggingface(*read_saved_model(path), output, **provenance)
    click.echo(printable(f"Exported {path} to {output}, in {quantize or 'float32'}."))
