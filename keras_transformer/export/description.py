"""The part of an export's manifest that says what the model is."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from keras_transformer.config.architecture import TransformerConfig
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.errors import InputError
from keras_transformer.fingerprint import files_fingerprint
from keras_transformer.text.pieces import VOCABULARY_FILE
from serving.manifest import MANIFEST, extra_asset, read_manifest


class Description(BaseModel):
    model: TransformerConfig
    decode: DecodeSettings


def read_description(export: Path) -> Description:
    if not (manifest := read_manifest(export)):
        raise InputError(f"{export} has no {MANIFEST}, so this project did not write it.")
    try:
        return Description.model_validate(manifest)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{export / MANIFEST} is damaged: {key}: {first['msg']}.") from None


def weights_fingerprint(export: Path) -> str:
    return files_fingerprint(sorted(export.glob("variables/*")))


def vocabulary_path(export: Path) -> Path:
    return extra_asset(export, VOCABULARY_FILE)
