"""Makes a SavedModel of the base model, teacher or reverse model that a config names."""

from pathlib import Path
from typing import NamedTuple

from keras_transformer.config.languages import Languages
from keras_transformer.config.settings import Config, DecodeSettings
from keras_transformer.pretrained.importing import Pretrained
from keras_transformer.pretrained.repository import is_pretrained
from keras_transformer.registry.buckets import model_path
from keras_transformer.storage.mirror import fetch
from keras_transformer.synthesis.corpus import SyntheticCorpus


class NamedModel(NamedTuple):
    name: str
    languages: Languages
    decode: DecodeSettings  # For an import. A SavedModel has its own.

    @classmethod
    def base_of(cls, config: Config) -> "NamedModel | None":
        """It is imported with the run's `[decode]`, since the gate compares the two."""
        if not (name := config.train.init_from):
            return None
        decode = config.decode if is_pretrained(name) else DecodeSettings()
        return cls(name, config.data.languages, decode)

    @classmethod
    def translator_for(cls, config: Config, corpus: SyntheticCorpus) -> "NamedModel | None":
        """None if the run trains that model itself."""
        name = config.synthetic[corpus.name].model
        return cls(name, corpus.languages, DecodeSettings()) if name else None

    def saved_model(self, unused_folder: Path) -> Path:
        """Where it is or, for a pretrained model, that folder, into which it is imported."""
        if not is_pretrained(self.name):
            return fetch(model_path(self.name))
        Pretrained(self.name, *self.languages).export(unused_folder, self.decode)
        return unused_folder
