"""The graph that is served: raw text in, raw text out."""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.inference.pair_scorer import PairScorer
from keras_transformer.inference.sentence_decoder import SentenceDecoder
from keras_transformer.model import Transformer
from keras_transformer.tasks import Task
from keras_transformer.text.segments import (
    TokenLimits,
    first_errors,
    terms_errors,
    text_errors,
    without_failed,
)
from keras_transformer.text.tokenizer import Tokenizer
from serving.signature import DEFAULT_SIGNATURE, MAX_TEMPERATURE, MIN_TEMPERATURE
from serving.work import work_errors

Outputs = dict[str, tf.Tensor]


class TranslationGraph(tf.Module):
    """Every input and output has one row for each text, as TF Serving's batching demands.

    A bad row gets a message in `error` and an empty translation. It never fails its batch.
    """

    def __init__(
        self, model: Transformer, tokenizer: Tokenizer, settings: DecodeSettings, task: Task
    ) -> None:
        super().__init__()
        # A SavedModel holds only what it can reach from here.
        self.weights = {name: weight.value for name, weight in model.named_weights().items()}
        self._tokenizer_layers = [tokenizer.source.layer, tokenizer.target.layer]
        self._settings = settings
        self._decoder = SentenceDecoder(model, tokenizer, settings, task)
        self._scorer = PairScorer(model, tokenizer, settings)
        limits = TokenLimits(model.config, settings)
        self._segmenter = task.segmenter(tokenizer, settings, limits, self._scorer.attend)
        self._search = _over_rows(
            self._search_rows,
            text=tf.string,
            terms=tf.string,
            errors=tf.string,
            beam_size=tf.int32,
            n=tf.int32,
        )
        self._errors = _over_rows(
            self._row_errors,
            text=tf.string,
            terms=tf.string,
            of_option=tf.string,
            beam_sizes=tf.int32,
        )
        self.translate = _over_rows(self._translate, text=tf.string)

    def serving_signatures(self) -> dict[str, tf.types.experimental.PolymorphicFunction]:
        return {
            DEFAULT_SIGNATURE: self.translate,
            "greedy": _over_rows(self._greedy, text=tf.string),
            "beam": _over_rows(self._beam, text=tf.string, beam_size=tf.int32),
            "n_best": _over_rows(self._n_best, text=tf.string, n=tf.int32),
            "sample": _over_rows(
                self._sample, text=tf.string, seed=tf.int64, temperature=tf.float32
            ),
            "glossary": _over_rows(self._glossary, text=tf.string, terms=tf.string),
            "score": _over_rows(self._score, text=tf.string, translation=tf.string),
            "align": _over_rows(self._align, text=tf.string),
        }

    def _translate(self, text: tf.Tensor) -> Outputs:
        return self._beam(text, tf.fill(tf.shape(text), self._settings.beam_size))

    def _greedy(self, text: tf.Tensor) -> Outputs:
        return self._beam(text, tf.ones_like(text, tf.int32))

    def _glossary(self, text: tf.Tensor, terms: tf.Tensor) -> Outputs:
        return self._best(text, terms, tf.fill(tf.shape(text), self._settings.beam_size))

    def _beam(self, text: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        return self._best(text, tf.zeros_like(text), beam_size)

    def _best(self, text: tf.Tensor, terms: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        outside = _range_errors(beam_size, "beam_size", 1, MAX_BEAM_SIZE)
        errors = self._errors(text, terms, outside, beam_size)
        translation, score = self._search(text, terms, errors, beam_size, tf.ones_like(beam_size))
        return {"translation": translation[:, 0], "score": score[:, 0], "error": errors}

    def _n_best(self, text: tf.Tensor, n: tf.Tensor) -> Outputs:
        no_terms = tf.zeros_like(text)
        errors = self._errors(text, no_terms, _range_errors(n, "n", 1, MAX_BEAM_SIZE), n)
        n = tf.where(errors == "", n, 0)
        beam_size = tf.maximum(n, self._settings.beam_size)
        translation, score = self._search(text, no_terms, errors, beam_size, n)
        return {"translation": translation, "score": score, "error": errors}

    def _sample(self, text: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor) -> Outputs:
        no_terms, ones = tf.zeros_like(text), tf.ones_like(text, tf.int32)
        outside = _range_errors(temperature, "temperature", MIN_TEMPERATURE, MAX_TEMPERATURE)
        errors = self._errors(text, no_terms, outside, ones)

        def decode(sentences: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            seeds = tf.strings.as_string(tf.gather(seed, rows)) + " " + sentences
            return tuple(self._decoder.sample(sentences, seeds, tf.gather(temperature, rows)))

        translation, score = self._segmenter.translate(
            without_failed(text, errors), no_terms, ones, decode
        )
        return {"translation": translation[:, 0], "score": score[:, 0], "error": errors}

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
        answer = self.translate(without_failed(text, errors))
        translation, errors = answer["translation"], first_errors(errors, answer["error"])
        errors = self._scorer.check_length(translation, errors, "translation")
        aligned = self._scorer.align(text, translation, errors)
        return {**aligned, "translation": without_failed(translation, errors), "error": errors}

    def _search_rows(
        self,
        text: tf.Tensor,
        terms: tf.Tensor,
        errors: tf.Tensor,
        beam_size: tf.Tensor,
        n: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def decode(sentences: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
            found = self._decoder.search(sentences, tf.gather(beam_size, rows), tf.gather(n, rows))
            return tuple(found)

        text, terms = without_failed(text, errors), without_failed(terms, errors)
        return self._segmenter.translate(text, terms, n, decode)

    def _row_errors(
        self, text: tf.Tensor, terms: tf.Tensor, of_option: tf.Tensor, beam_sizes: tf.Tensor
    ) -> tf.Tensor:
        """Checks that need no tokenizing come first, so that too much work is refused at once."""
        settings = self._settings
        errors = first_errors(text_errors(text, settings), terms_errors(terms, settings), of_option)
        too_much = work_errors(
            without_failed(text, errors), beam_sizes, settings.beam_size, settings.max_input_bytes
        )
        return self._segmenter.check(text, terms, first_errors(errors, too_much))


def _range_errors(option: tf.Tensor, name: str, least: float, most: float) -> tf.Tensor:
    is_inside = (option >= least) & (option <= most)  # NaN is not.
    return tf.where(is_inside, "", f"{name} is not between {least} and {most}")


def _over_rows(
    function: Callable[..., object], **inputs: tf.DType
) -> tf.types.experimental.PolymorphicFunction:
    specs = [tf.TensorSpec([None], dtype, name) for name, dtype in inputs.items()]
    return tf.function(function, input_signature=specs, autograph=False)
