"""A SavedModel in this process."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the SentencePiece ops)
from google.protobuf.message import DecodeError

from serving.errors import ServingError
from serving.manifest import read_manifest
from serving.signature import BEAM_SIGNATURE, DEFAULT_SIGNATURE, Translation, to_translations


class LoadedModel:
    def __init__(self, path: Path) -> None:
        read_manifest(path)  # Refuses a format from a later release.
        try:
            self._model = tf.saved_model.load(str(path))
        except (
            OSError,
            ValueError,
            IndexError,
            RuntimeError,
            DecodeError,
            tf.errors.OpError,
        ) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ServingError(f"{path} does not load as a SavedModel: {cause}") from None
        self.signatures = self._model.signatures
        if not {DEFAULT_SIGNATURE, BEAM_SIGNATURE} <= set(self.signatures):
            raise ServingError(f"{path} is a SavedModel, but not one of a translator.")

    def translate(
        self, texts: Sequence[str] | Sequence[bytes], beam_size: int | None = None
    ) -> list[Translation]:
        text = tf.constant(list(texts), tf.string)
        if beam_size is None:
            outputs = self.signatures[DEFAULT_SIGNATURE](text=text)
        else:
            beam_sizes = tf.fill([len(texts)], beam_size)
            outputs = self.signatures[BEAM_SIGNATURE](text=text, beam_size=beam_sizes)
        return to_translations({name: tensor.numpy() for name, tensor in outputs.items()})
