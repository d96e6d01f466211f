"""Whether a version's files are still those that were released, and what its weights are."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import (
    CTRANSLATE2_FOLDER,
    FLOAT32_FOLDER,
    extra_asset,
    read_manifest,
)
from keras_transformer.storage.checksums import file_checksum, fingerprint
from keras_transformer.storage.mirror import fetch

# All that a server or a fine-tuning reads, but for the manifest.
_MODEL_FILES = (
    "saved_model.pb",
    "variables/*",
    f"assets.extra/{FLOAT32_FOLDER}/*",
    "assets.extra/tf_serving_warmup_requests",
    "assets.extra/vocabulary.model",
    f"assets.extra/{CTRANSLATE2_FOLDER}/**/*",
)


def is_saved_model(path: Path) -> bool:
    return (path / "saved_model.pb").is_file()


def weights_prefix(model: Path, quantization: str | None) -> Path:
    """Of the checkpoint with the float32 weights. A server loads only what is in `variables`."""
    return (
        extra_asset(model, FLOAT32_FOLDER) if quantization else model / "variables"
    ) / "variables"


def _model_files(model: Path) -> list[Path]:
    return sorted(path for each in _MODEL_FILES for path in model.glob(each) if path.is_file())


def copy_model(model: Path, folder: Path) -> None:
    """Without its manifest, and without whatever else its owner keeps in its folder."""
    for path in (*_model_files(model), *model.glob("assets/*"), *model.glob("fingerprint.pb")):
        copy = folder / path.relative_to(model)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def describe_files(model: Path) -> dict[str, Any]:
    """The manifest's fields that `require_complete_files` and `find_damage` go by."""
    files = {str(path.relative_to(model)): path for path in _model_files(model)}
    return {
        "file_sizes": {name: path.stat().st_size for name, path in files.items()},
        "file_checksums": {name: file_checksum(path) for name, path in files.items()},
    }


def require_complete_files(model: Path) -> None:
    """Quickly refuses a SavedModel that has lost a file or the end of one."""
    if not is_saved_model(model):
        raise InputError(f"{model} has no saved_model.pb.")
    if (sizes := read_manifest(model).file_sizes) is not None:
        for name, size in sizes.items():
            if not (model / name).is_file() or (model / name).stat().st_size != size:
                raise InputError(f"{model / name} is missing, or not of its size at release.")
        return
    # Format 1, or a version that was copied in by hand. Any whole message parses as an empty one.
    try:
        is_whole = bool(Empty().MergeFromString(fetch(model / "saved_model.pb").read_bytes()))
    except DecodeError:
        is_whole = False
    if not is_whole:
        raise InputError(f"{model / 'saved_model.pb'} is cut off or damaged.")
    if not list(model.glob("variables/*.index")) or not list(model.glob("variables/*.data-*")):
        raise InputError(f"{model / 'variables'} lacks a file.")


def find_damage(model: Path) -> str | None:
    """Reads every byte. Before format 3, only TensorFlow's own checksums cover the weights."""
    try:
        require_complete_files(fetch(model))
    except InputError as error:
        return str(error)
    if (checksums := read_manifest(model).file_checksums) is None:
        return None if read_weights_id(model) else f"{model / 'variables'} is damaged."
    changed = (name for name in checksums if file_checksum(model / name) != checksums[name])
    return next((f"{model / name} has changed since its release." for name in changed), None)


def weights_id(weights: Iterable[Any]) -> str:
    """A hash of the arrays' values alone, in whichever order and under whichever names."""
    return fingerprint(sorted(hashlib.sha256(each.tobytes()).hexdigest() for each in weights))


def read_weights_id(model: Path) -> str | None:
    """From a SavedModel's variables, for one that does not record it. None if they are damaged."""
    import tensorflow as tf

    try:
        prefix = weights_prefix(fetch(model), read_manifest(model).quantization)
        reader = tf.train.load_checkpoint(str(prefix))
        types = reader.get_variable_to_dtype_map()
        return weights_id(reader.get_tensor(name) for name in types if types[name].is_floating)
    except (tf.errors.OpError, ValueError, IndexError, RuntimeError):
        return None


def weights_id_of(model: Path) -> str | None:
    return read_manifest(model).weights_id or read_weights_id(model)
