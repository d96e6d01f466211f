"""`train.init_from`: the model to fine-tune, checked before any work starts."""

from pathlib import Path

from keras_transformer.cli.model_option import find_saved_model
from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import Config
from keras_transformer.errors import InputError
from keras_transformer.export.description import read_description
from keras_transformer.tasks import task_in
from serving.manifest import read_manifest


def with_base_model(config: Config) -> Config:
    """The config with `init_from` as the full path of one SavedModel, if it fits the config."""
    if config.train.init_from is None:
        return config
    try:
        path = find_saved_model(Path(config.train.init_from)).resolve()
    except InputError as error:
        raise InputError(f"train.init_from: {error}") from None
    manifest = read_manifest(path)
    if (task := task_in(manifest).name) != config.task:
        raise InputError(f"{path} is for task = {task!r}, and this config for {config.task!r}.")
    base = read_description(path).model
    for key in Architecture.model_fields:
        if key != "dropout" and getattr(base, key) != getattr(config.model, key):
            raise InputError(
                f"{path} has model.{key} = {getattr(base, key)}, and the config "
                f"{getattr(config.model, key)}. Only dropout may differ."
            )
    ours = config.data.languages
    if (theirs := manifest.get("languages", ours)) != ours:
        raise InputError(f"{path} translates {theirs}, and this corpus is {ours}.")
    train = config.train.model_copy(update={"init_from": str(path)})
    return config.model_copy(update={"train": train})
