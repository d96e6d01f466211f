"""Translates with a CTranslate2 export. Text is split and joined as in a SavedModel."""

import math
from pathlib import Path

import ctranslate2
import numpy as np
import tensorflow as tf

from keras_transformer.config.architecture import Architecture
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.decoding.beam_search import length_penalty
from keras_transformer.errors import InputError
from keras_transformer.hardware import has_exact_int8
from keras_transformer.text.paragraphs import ParagraphSegmenter
from keras_transformer.text.segments import TokenLimits, text_errors, without_failed
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.workdir import VOCABULARY_FILE
from serving.engine import Engine
from serving.signature import DEFAULT_SIGNATURE, Columns
from serving.tensors import describe_signatures

BATCH_TOKENS = 2048


class CTranslate2Engine(Engine):
    def __init__(self, path: Path, model: Architecture, settings: DecodeSettings) -> None:
        self.signatures = describe_signatures([DEFAULT_SIGNATURE, "beam", "n_best"])
        self._settings = settings
        self._limits = TokenLimits(model, settings)
        self._tokenizer = tokenizer = Tokenizer.load(path / VOCABULARY_FILE)
        self._pieces = tokenizer.pieces()
        self._ids = {piece: number for number, piece in enumerate(self._pieces)}
        self._paragraphs = ParagraphSegmenter(tokenizer, self._settings, self._limits.input)
        self._banned = [[self._pieces[n]] for n in tokenizer.unwritable_ids()]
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
        errors = text_errors(text, self._settings)
        segments = self._paragraphs.split(without_failed(text, errors))
        encoded = self._tokenizer.source.encode([s.decode() for s in segments.sentences.numpy()])
        sources = [[self._pieces[n] for n in ids[:-1]] for ids in encoded]  # It adds the end token.
        found = np.array(self._search(sources, beam_size), object).reshape(-1, beam_size, 2)[:, :n]
        decoded = (
            tf.constant(found[..., 1], tf.string),
            tf.constant(found[..., 0].astype("float32")),
        )
        translation, score = self._paragraphs.join(segments, decoded, tf.fill(tf.shape(text), n))
        if signature != "n_best":
            translation, score = translation[:, 0], score[:, 0]
        return {"translation": translation.numpy(), "score": score.numpy(), "error": errors.numpy()}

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
