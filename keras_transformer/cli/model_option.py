"""`--model`: a work folder, meaning the version now served, or one exported model."""

from pathlib import Path

import click

from keras_transformer.cli.quiet import silenced
from keras_transformer.errors import InputError, require_extra
from keras_transformer.workdir import Workdir
from serving.signature import Signatures
from serving.versions import is_saved_model, list_versions

MODEL_HELP = "A work folder, meaning the version now served, or one exported model."
model_option = click.option("--model", metavar="PATH", required=True, type=Path, help=MODEL_HELP)
versions_option = click.option(
    "--model",
    "--workdir",
    "model",
    metavar="PATH",
    required=True,
    type=Path,
    help="A work folder, or its version folder.",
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
    if _is_ctranslate2(path):
        raise InputError(f"{path} is a CTranslate2 model, and this command needs a SavedModel.")
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    raise InputError(f"{path} is neither a SavedModel nor a work folder with a released version.")


def find_versions(path: Path) -> Path:
    if is_saved_model(path):
        raise InputError(f"{path} is one SavedModel. Pass the work folder, or its version folder.")
    return find_servable(path)


def find_saved_model(path: Path) -> Path:
    path = find_servable(path)
    return path if is_saved_model(path) else max(list_versions(path).items())[1]


def find_model(path: Path) -> Path:
    """A SavedModel or a CTranslate2 model."""
    return path if _is_ctranslate2(path) else find_saved_model(path)


def load_model(path: Path) -> Signatures:
    path = find_model(path)
    model: Signatures
    with silenced():
        if _is_ctranslate2(path):
            require_extra("ctranslate2", "ctranslate2")
            from keras_transformer.export.ctranslate2.loaded_model import CTranslate2Model

            model = CTranslate2Model(path)
        else:
            from serving.loaded_model import LoadedModel

            model = LoadedModel(path)
        model.translate(["A"])  # The first call optimizes the graph, and logs about it.
    return model


def _is_ctranslate2(path: Path) -> bool:
    return (path / "model.bin").is_file()
