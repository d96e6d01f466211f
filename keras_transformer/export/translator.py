"""A model and its tokenizer, ready to translate or to be exported."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_transformer.errors import InputError
from keras_transformer.evaluation.attention import AttentionMaps, read_attention
from keras_transformer.export.description import vocabulary_path
from keras_transformer.export.graph import TranslationGraph
from keras_transformer.fingerprint import code_fingerprint, fingerprint
from keras_transformer.model import Transformer
from keras_transformer.tasks import DEFAULT_TASK, task_in
from keras_transformer.text.pairs import checked_texts
from keras_transformer.text.tokenizer import Tokenizer
from serving.errors import ServingError
from serving.manifest import write_manifest
from serving.signature import MODEL_NAME
from serving.tensors import predict_request
from serving.versions import appearing_whole, require_unused
from serving.warmup import write_warmup

# Short enough for any model's limits, in any language.
WARMUP = {
    "text": [b"A", b""],
    "translation": [b"A", b""],
    "beam_size": [2, 1],
    "n": [2, 1],
    "seed": [1, 2],
    "temperature": [1.0, 1.0],
}


class Translator:
    """Translates with the very graph that `export` saves. It follows the model as it trains.

    `decode` takes the keys of the config's `[decode]` table, such as `beam_size`.
    """

    def __init__(
        self,
        model: Transformer,
        tokenizer: Tokenizer,
        *,
        task: str = DEFAULT_TASK.name,
        **decode: Any,
    ) -> None:
        if tokenizer.vocabulary_size > model.config.vocabulary_size:
            raise InputError(
                f"The tokenizer has {tokenizer.vocabulary_size:,} pieces, and the model only "
                f"{model.config.vocabulary_size:,}. Use the tokenizer that it was trained with."
            )
        self._model = model
        self._tokenizer = tokenizer
        self._task = task_in({"task": task})
        self._settings = self._task.decode_settings(**decode)
        self._graph = TranslationGraph(model, tokenizer, self._settings, self._task)

    def translate(self, texts: Sequence[str]) -> list[str]:
        answers = self._graph.translate_all(checked_texts(texts, "translate", str | bytes))
        for index, (_, error) in enumerate(answers):
            if error:
                raise InputError(f"texts[{index}]: {error}.")
        return [translation for translation, _ in answers]

    def attention(self, text: str) -> AttentionMaps:
        """Where each head looks while the model writes its translation of one sentence."""
        return read_attention(self._model, self._tokenizer, text, *self.translate([text]))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes a SavedModel to a new folder, which appears whole or not at all."""
        try:
            require_unused(Path(path))
        except ServingError as error:
            raise InputError(str(error)) from None
        signatures = self._graph.serving_signatures()
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        with appearing_whole(Path(path)) as folder:
            tf.saved_model.save(self._graph, str(folder), signatures, options)
            requests = [
                predict_request(
                    MODEL_NAME, name, {s.name: WARMUP[s.name] for s in f.input_signature}
                )
                for name, f in signatures.items()
            ]
            write_warmup(folder, requests)
            write_manifest(
                folder,
                task=self._task.name,
                model_id=self._model_id(),
                code_id=code_fingerprint(),
                model=self._model.config.model_dump(),
                decode=self._settings.model_dump(),
            )
            self._tokenizer.save(vocabulary_path(folder))

    def _model_id(self) -> str:
        """Equal for two exports of the same weights and settings, though their files differ."""
        content = hashlib.sha256(self._tokenizer.layer.proto)
        for weight in self._model.get_weights():
            content.update(weight.tobytes())
        settings = self._model.config.model_dump(), self._settings.model_dump()
        return fingerprint(content.hexdigest(), settings)
