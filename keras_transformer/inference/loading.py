"""Finding an exported model, reading what it is, and loading it in the engine for its format."""

from pathlib import Path
from typing import Any, NamedTuple

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError, require_extra
from keras_transformer.inference.engine import Engine
from keras_transformer.registry.buckets import model_path, versions_in
from keras_transformer.registry.integrity import is_saved_model
from keras_transformer.registry.manifest import (
    CTRANSLATE2_FOLDER,
    MANIFEST,
    extra_asset,
    read_manifest,
)
from keras_transformer.registry.versions import canary_folder, list_versions
from keras_transformer.storage.mirror import fetch
from keras_transformer.storage.workdir import VOCABULARY_FILE, Workdir

WITHOUT_CTRANSLATE2 = "a running `serve --engine ctranslate2` serves its SavedModel"


class Description(NamedTuple):
    """The part of an export's manifest that says what the model is."""

    model: TransformerConfig
    decode: DecodeSettings


def load_engine(export: Path) -> Engine:
    """Loads the engine for this folder's format, and imports only that engine's runtime."""
    return load_ctranslate2(export) if _is_ctranslate2(export) else load_saved_model(export)


def load_saved_model(export: Path) -> Engine:
    if _is_ctranslate2(export):
        raise InputError(f"{export} is a CTranslate2 model, and this engine needs a SavedModel.")
    from keras_transformer.inference.saved_model_engine import SavedModelEngine

    return SavedModelEngine(export)


def load_ctranslate2(export: Path) -> Engine:
    folder = find_ctranslate2(export)
    require_extra("ctranslate2", "ctranslate2")
    described = read_description(folder)
    from keras_transformer.inference.ctranslate2_engine import CTranslate2Engine

    return CTranslate2Engine(folder, described.model, described.decode)


ENGINES = {"savedmodel": load_saved_model, "ctranslate2": load_ctranslate2}


def find_ctranslate2(export: Path) -> Path:
    """`export` if it is a CTranslate2 model, or else the one among its extra assets."""
    for folder in (export, extra_asset(export, CTRANSLATE2_FOLDER)):
        if _is_ctranslate2(folder):
            return folder
    raise InputError(
        f'{export} holds no CTranslate2 model. Release it with export.ctranslate2 = "int8", '
        "or convert it with `keras-transformer export --format ctranslate2`."
    )


def find_for_server(path: Path) -> Path:
    """A version folder, or one model of either format."""
    path = model_path(path)
    return path if _is_ctranslate2(path) else find_servable(path)


def find_servable(path: str | Path) -> Path:
    """Resolves a SavedModel, version folder or work folder to a SavedModel or version folder."""
    path = model_path(path)
    workdir, own = Workdir(path), versions_in(path)
    # Older releases let a run use a model's folder as its work folder. Its versions then win.
    if is_saved_model(path) and not list_versions(own):
        return path
    for versions in (own, path):
        if list_versions(versions):
            return versions
    for canaries in map(canary_folder, (own, path)):
        if list_versions(canaries):
            raise InputError(
                f"{path} has a canary, but no released version. "
                f"Run `keras-transformer promote`, or name {canaries}."
            )
    if is_saved_model(workdir.trained_export):
        raise InputError(
            f"{path} has no released version. For the model that `train` wrote, "
            f"name {workdir.trained_export}."
        )
    if _is_ctranslate2(path):
        raise InputError(f"{path} is a CTranslate2 model, and this command needs a SavedModel.")
    if str(path).startswith("hf:") or (path / "config.json").exists():
        raise InputError(
            f"{str(path).replace('hf:/', 'hf://')} is a pretrained model. "
            "Run `keras-transformer import` on it first."
        )
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    raise InputError(f"{path} is neither a SavedModel nor a work folder with a released version.")


def find_versions(path: Path) -> Path:
    if is_saved_model(found := find_servable(path)):
        raise InputError(f"{path} is one SavedModel. Pass the work folder, or its version folder.")
    return found


def find_saved_model(path: str | Path) -> Path:
    path = find_servable(path)
    return fetch(path if is_saved_model(path) else max(list_versions(path).items())[1])


def find_model(path: str | Path) -> Path:
    """A SavedModel or a CTranslate2 model."""
    path = model_path(path)
    return fetch(path) if _is_ctranslate2(path) else find_saved_model(path)


def read_description(export: Path) -> Description:
    manifest = read_manifest(export)
    if manifest.model is None or manifest.decode is None:
        if (export / MANIFEST).exists():
            raise InputError(f"{export / MANIFEST} is damaged: it lacks `model` or `decode`.")
        raise InputError(f"{export} has no {MANIFEST}, so this project did not write it.")
    return Description(manifest.model, manifest.decode)


def inherited_fields(base_model: Path | None) -> dict[str, Any]:
    """The manifest fields that a fine-tuned model inherits from its base: origin and licence."""
    origin = read_manifest(base_model).pretrained if base_model else None
    return {"pretrained": origin.stored()} if origin else {}


def vocabulary_path(export: Path) -> Path:
    return extra_asset(export, VOCABULARY_FILE)


def _is_ctranslate2(path: Path) -> bool:
    return (path / "model.bin").is_file()
