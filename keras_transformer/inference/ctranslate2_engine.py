"""Translates with a CTranslate2 export. Text is split and joined as in a SavedModel."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import numpy.typing as npt
import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.decoding.beam_search import length_penalty
from keras_transformer.errors import InputError
from keras_transformer.hardware import has_exact_int8
from keras_transformer.text.paragraphs import ParagraphSegmenter
from keras_transformer.text.segments import (
    TokenLimits,
    first_errors,
    terms_errors,
    text_errors,
    without_failed,
)
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.workdir import VOCABULARY_FILE
from serving.engine import Engine
from serving.signature import DEFAULT_SIGNATURE, Columns
from serving.tensors import describe_signatures

BATCH_TOKENS = 2048

Array = npt.NDArray[Any]


class CTranslate2Engine(Engine):
    def __init__(self, path: Path, model: Architecture, settings: DecodeSettings) -> None:
        self.signatures = describe_signatures([DEFAULT_SIGNATURE, "beam", "n_best", "glossary"])
        self._settings = settings
        self._limits = TokenLimits(model, settings)
        self._tokenizer = tokenizer = Tokenizer.load(path / VOCABULARY_FILE)
        self._pieces = tokenizer.pieces()
        self._ids = {piece: number for number, piece in enumerate(self._pieces)}
        self._paragraphs = ParagraphSegmenter(tokenizer, settings, self._limits, self._attend)
        self._banned = [[self._pieces[n]] for n in tokenizer.unwritable_ids()]
        texts, size = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)
        self._graph = tf.function(
            self._translate, input_signature=[texts, texts, size, size], autograph=False
        )
        compute_type = "default" if has_exact_int8() else "float32"
        try:
            self._translator = ctranslate2.Translator(str(path), compute_type=compute_type)
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(f"{path} does not load in CTranslate2: {error}") from None

    def _predict(self, signature: str, inputs: Columns) -> list[Columns]:
        if signature not in self.signatures:
            raise InputError(f"A CTranslate2 model cannot {signature}. Use the SavedModel.")
        return [self.run(signature, inputs)]  # CTranslate2 cuts it into batches itself.

    def run(
        self, signature: str, inputs: Columns, timeout: float = math.inf, thread: int = 0
    ) -> Columns:
        """All rows get the first row's beam size and n."""
        n = int(inputs.get("n", [1])[0])
        beam_size = max(int(inputs.get("beam_size", [self._settings.beam_size])[0]), n)
        text = tf.constant(inputs["text"])
        terms = tf.constant(inputs["terms"]) if "terms" in inputs else tf.zeros_like(text)
        translation, score, errors = self._graph(text, terms, beam_size, n)
        if signature != "n_best":
            translation, score = translation[:, 0], score[:, 0]
        return {"translation": translation.numpy(), "score": score.numpy(), "error": errors.numpy()}

    def _translate(
        self, text: tf.Tensor, terms: tf.Tensor, beam_size: tf.Tensor, n: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """The text handling of a SavedModel, as a graph that calls back to CTranslate2."""

        def decode(sentences: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor]:
            found = tf.numpy_function(
                self._decode, [sentences, beam_size, n], [tf.string, tf.float32]
            )
            return [tf.ensure_shape(each, [None, None]) for each in found]

        settings = self._settings
        errors = first_errors(text_errors(text, settings), terms_errors(terms, settings))
        errors = self._paragraphs.check(text, terms, errors)
        text, terms = without_failed(text, errors), without_failed(terms, errors)
        counts = tf.fill(tf.shape(text), n)
        return *self._paragraphs.translate(text, terms, counts, decode), errors

    def _decode(self, sentences: Array, beam_size: int, n: int) -> tuple[Array, Array]:
        encoded = self._tokenizer.source.encode([each.decode() for each in sentences])
        sources = [self._without_end(ids[: self._limits.output]) for ids in encoded]
        found = np.array(self._search(sources, int(beam_size)), object).reshape(-1, beam_size, 2)[
            :, :n
        ]
        return found[..., 1], found[..., 0].astype("float32")

    def _attend(self, source: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
        weights = tf.numpy_function(self._attention, [source, target], tf.float32)
        return tf.ensure_shape(weights, [None, None])

    def _attention(self, source: Array, target: Array) -> Array:
        """CTranslate2 gives attention only while it decodes, so it is made to write `target`."""
        written = self._without_end(target)
        (result,) = self._translator.translate_batch(
            [self._without_end(source)],
            target_prefix=[written],
            beam_size=1,
            return_attention=True,
            max_input_length=0,
            max_decoding_length=len(written) + 1,
        )
        weights = np.zeros((len(target), len(source)), "float32")
        for row, given in zip(weights, result.attention[0], strict=False):
            row[: len(given)] = given  # It leaves out the end tokens.
        return weights

    def _without_end(self, ids: Sequence[int] | Array) -> list[str]:
        """The pieces of a row of ids. CTranslate2 adds the end token itself."""
        return [self._pieces[each] for each in ids[:-1]]

    def _search(self, sources: list[list[str]], beam_size: int) -> list[list[tuple[float, str]]]:
        # Our lengths count the end token, and CTranslate2's do not.
        limits = [
            min(len(pieces) + 1 + self._settings.max_extra_tokens, self._limits.output) - 1
            for pieces in sources
        ]
        results = self._translator.translate_batch(
            sources,
            max_batch_size=BATCH_TOKENS,
            batch_type="tokens",
            beam_size=beam_size,
            # Its length penalty is another formula, so ours chooses among all that it finds.
            num_hypotheses=beam_size,
            length_penalty=0,
            return_scores=True,
            suppress_sequences=self._banned,
            max_input_length=0,
            max_decoding_length=max(limits, default=1),
        )
        return list(map(self._ranked, results, limits))

    def _ranked(self, result: ctranslate2.TranslationResult, limit: int) -> list[tuple[float, str]]:
        alpha = self._settings.length_penalty
        scored = (
            (total / length_penalty(len(pieces) + 1, alpha), self._text(pieces[:limit]))
            for total, pieces in zip(result.scores, result.hypotheses, strict=True)
        )
        return sorted(scored, reverse=True)

    def _text(self, pieces: list[str]) -> str:
        return self._tokenizer.target.decode(self._ids[piece] for piece in pieces)
