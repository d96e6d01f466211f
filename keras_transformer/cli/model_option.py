"""`--model`: a work folder, meaning the version now served, or one SavedModel."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from keras_transformer.cli.quiet import silenced
from keras_transformer.errors import InputError
from keras_transformer.workdir import Workdir
from serving.versions import is_saved_model, list_versions

if TYPE_CHECKING:
    from serving.loaded_model import LoadedModel

model_option = click.option(
    "--model",
    metavar="PATH",
    required=True,
    type=Path,
    help="A work folder, meaning the version now served, or one SavedModel.",
)


def find_servable(path: Path) -> Path:
    """The SavedModel that `path` is, or the version folder that it is or holds."""
    workdir = Workdir(path)
    if is_saved_model(path):
        return path
    for versions in (workdir.versions, path):
        if list_versions(versions):
            return versions
    if is_saved_model(workdir.trained_export):
        raise InputError(
            f"{path} has no released version. For the model that `train` wrote, "
            f"pass --model {workdir.trained_export}."
        )
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    raise InputError(f"{path} is neither a SavedModel nor a work folder with a released version.")


def load_model(path: Path) -> "LoadedModel":
    path = find_servable(path)
    if not is_saved_model(path):
        _, path = max(list_versions(path).items())
    with silenced():
        from serving.loaded_model import LoadedModel

        return LoadedModel(path)
