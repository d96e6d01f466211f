"""The graph that is served: raw text in, raw text out."""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.decoding.guidance import GUIDED_BEAM, Guide
from keras_transformer.inference.pair_scorer import PairScorer
from keras_transformer.inference.sentence_decoder import SentenceDecoder
from keras_transformer.inference.signature import (
    DEFAULT_SIGNATURE,
    MAX_MATCH_CHARACTERS,
    MAX_TEMPERATURE,
    MIN_TEMPERATURE,
)
from keras_transformer.inference.work_limits import work_errors
from keras_transformer.model import Transformer
from keras_transformer.tasks import Task
from keras_transformer.text.segments import (
    Decoded,
    TokenLimits,
    blank_failed_rows,
    first_errors,
    terms_errors,
    text_errors,
)
from keras_transformer.text.tokenizer import Tokenizer

Outputs = dict[str, tf.Tensor]


class TranslationGraph(tf.Module):
    """Every input and output has one row per text, as TF Serving's batching requires.

    A bad row gets a message in `error` and an empty translation. It never fails its batch.
    """

    def __init__(
        self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings, task: Task
    ) -> None:
        super().__init__()
        # A SavedModel stores only what is reachable from this module's attributes.
        self.weights = {name: weight.value for name, weight in model.named_weights().items()}
        self._tokenizer_layers = [tokenizer.source.layer, tokenizer.target.layer]
        self._settings = settings
        self._decoder = SentenceDecoder(model, tokenizer, settings, task)
        self._scorer = PairScorer(model, tokenizer, settings)
        limits = TokenLimits(model.config, settings)
        self._segmenter = task.segmenter(tokenizer, settings, limits, self._scorer.attend)
        # Every translating signature calls this, so that the SavedModel holds one copy of the
        # search.
        self._translate_rows = _row_function(
            self._translate_batch,
            text=tf.string,
            terms=tf.string,
            option_errors=tf.string,
            beam_size=tf.int32,
            n=tf.int32,
            seed=tf.int64,
            temperature=tf.float32,
            guide=Guide(tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None])),
        )
        self.translate = _row_function(self._translate, text=tf.string)

    def serving_signatures(self) -> dict[str, tf.types.experimental.PolymorphicFunction]:
        return {
            DEFAULT_SIGNATURE: self.translate,
            "greedy": _row_function(self._greedy, text=tf.string),
            "beam": _row_function(self._beam, text=tf.string, beam_size=tf.int32),
            "n_best": _row_function(self._n_best, text=tf.string, n=tf.int32),
            "sample": _row_function(
                self._sample, text=tf.string, seed=tf.int64, temperature=tf.float32
            ),
            "glossary": _row_function(self._glossary, text=tf.string, terms=tf.string),
            "memory": _row_function(
                self._memory,
                text=tf.string,
                terms=tf.string,
                match_source=tf.string,
                match_translation=tf.string,
            ),
            "score": _row_function(self._score, text=tf.string, translation=tf.string),
            "align": _row_function(self._align, text=tf.string),
        }

    def _translate(self, text: tf.Tensor) -> Outputs:
        return _best_only(self._translate_with(text))

    def _greedy(self, text: tf.Tensor) -> Outputs:
        return _best_only(self._translate_with(text, beam_size=1))

    def _glossary(self, text: tf.Tensor, terms: tf.Tensor) -> Outputs:
        return _best_only(self._translate_with(text, terms=terms))

    def _memory(
        self,
        text: tf.Tensor,
        terms: tf.Tensor,
        match_source: tf.Tensor,
        match_translation: tf.Tensor,
    ) -> Outputs:
        errors = first_errors(
            text_errors(match_source, self._settings, "match's source"),
            text_errors(match_translation, self._settings, "match's translation"),
        )
        sides = (
            tf.strings.substr(
                blank_failed_rows(each, errors), 0, MAX_MATCH_CHARACTERS, unit="UTF8_CHAR"
            )
            for each in (match_source, match_translation)
        )
        guide = self._scorer.guide(*self._segmenter.as_model_pair(*sides))
        own = self._settings.beam_size
        beam_size = tf.where(
            (match_source == "") | (match_translation == ""), own, min(own, GUIDED_BEAM)
        )
        return _best_only(
            self._translate_with(
                text, guide, terms=terms, option_errors=errors, beam_size=beam_size
            )
        )

    def _beam(self, text: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        range_errors = _range_errors(beam_size, "beam_size", 1, MAX_BEAM_SIZE)
        return _best_only(
            self._translate_with(text, option_errors=range_errors, beam_size=beam_size)
        )

    def _n_best(self, text: tf.Tensor, n: tf.Tensor) -> Outputs:
        range_errors = _range_errors(n, "n", 1, MAX_BEAM_SIZE)
        beam_size = tf.maximum(n, self._settings.beam_size)
        return self._translate_with(text, option_errors=range_errors, beam_size=beam_size, n=n)

    def _sample(self, text: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor) -> Outputs:
        range_errors = _range_errors(temperature, "temperature", MIN_TEMPERATURE, MAX_TEMPERATURE)
        return _best_only(
            self._translate_with(
                text, option_errors=range_errors, beam_size=1, seed=seed, temperature=temperature
            )
        )

    def _score(self, text: tf.Tensor, translation: tf.Tensor) -> Outputs:
        errors = first_errors(
            text_errors(text, self._settings),
            text_errors(translation, self._settings, "translation"),
        )
        errors = self._scorer.check_length(text, errors, "text")
        errors = self._scorer.check_length(translation, errors, "translation")
        return {**self._scorer.score(text, translation, errors), "error": errors}

    def _align(self, text: tf.Tensor) -> Outputs:
        errors = self._scorer.check_length(text, text_errors(text, self._settings), "text")
        answer = self.translate(blank_failed_rows(text, errors))
        translation, errors = answer["translation"], first_errors(errors, answer["error"])
        errors = self._scorer.check_length(translation, errors, "translation")
        aligned = self._scorer.align(text, translation, errors)
        kept = {
            name: blank_failed_rows(answer[name], errors) for name in ("translation", "warnings")
        }
        return {**aligned, **kept, "error": errors}

    def _translate_with(
        self, text: tf.Tensor, guide: Guide | None = None, **given: tf.Tensor | int
    ) -> Outputs:
        """Calls `_translate_rows`, with a default for each input that the signature lacks."""
        defaults = {
            "terms": "",
            "option_errors": "",
            "beam_size": self._settings.beam_size,
            "n": 1,
            "seed": tf.constant(0, tf.int64),
            "temperature": 0.0,
        }
        inputs = {k: tf.broadcast_to(v, tf.shape(text)) for k, v in (defaults | given).items()}
        none = [tf.size(text), 0]
        guide = guide or Guide(tf.zeros(none, tf.int32), tf.zeros(none))
        return dict(self._translate_rows(text, **inputs, guide=guide))

    def _translate_batch(
        self,
        text: tf.Tensor,
        terms: tf.Tensor,
        option_errors: tf.Tensor,
        beam_size: tf.Tensor,
        n: tf.Tensor,
        seed: tf.Tensor,
        temperature: tf.Tensor,
        guide: Guide,
    ) -> Outputs:
        settings = self._settings
        # Checks that need no tokenizing come first, so that an oversized request fails fast.
        errors = first_errors(
            text_errors(text, settings), terms_errors(terms, settings), option_errors
        )
        too_much_work = work_errors(
            blank_failed_rows(text, errors),
            blank_failed_rows(terms, errors),
            beam_size,
            settings.beam_size,
            settings.max_input_bytes,
        )
        errors = self._segmenter.check(text, terms, first_errors(errors, too_much_work))
        n = tf.where(errors == "", n, 0)

        def decode(sentences: tf.Tensor, rows: tf.Tensor) -> Decoded:
            sizes, counts, seeds, temperatures = (
                tf.gather(each, rows) for each in (beam_size, n, seed, temperature)
            )
            own = Guide(*(tf.gather(each, rows) for each in guide))
            return self._decoder.decode(sentences, sizes, counts, seeds, temperatures, own)

        text, terms = blank_failed_rows(text, errors), blank_failed_rows(terms, errors)
        return {**self._segmenter.translate(text, terms, n, decode)._asdict(), "error": errors}


def _best_only(answer: Outputs) -> Outputs:
    return answer | {name: answer[name][:, 0] for name in ("translation", "score")}


def _range_errors(option: tf.Tensor, name: str, least: float, most: float) -> tf.Tensor:
    is_inside = (option >= least) & (option <= most)  # False for NaN.
    return tf.where(is_inside, "", f"{name} is not between {least} and {most}")


def _row_function(
    function: Callable[..., object], **inputs: tf.DType | Guide
) -> tf.types.experimental.PolymorphicFunction:
    specs = [
        kind if isinstance(kind, Guide) else tf.TensorSpec([None], kind, name)
        for name, kind in inputs.items()
    ]
    return tf.function(function, input_signature=specs, autograph=False)
