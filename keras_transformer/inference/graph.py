"""The graph that is served: raw text in, raw text out."""

from collections.abc import Callable

import tensorflow as tf

from keras_transformer.config.settings import MAX_BEAM_SIZE, DecodeSettings
from keras_transformer.inference.pair_scorer import PairScorer
from keras_transformer.inference.sentence_decoder import SentenceDecoder
from keras_transformer.model import Transformer
from keras_transformer.tasks import Task
from keras_transformer.text.segments import TokenLimits, add_error, text_errors, without_failed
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
        self._segmenter = task.segmenter(tokenizer, settings, TokenLimits(model.config, settings))
        self._decoder = SentenceDecoder(model, tokenizer, settings, task)
        self._scorer = PairScorer(model, tokenizer, settings)
        self._search = _over_rows(
            self._search_rows, text=tf.string, errors=tf.string, beam_size=tf.int32, n=tf.int32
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
            "score": _over_rows(self._score, text=tf.string, translation=tf.string),
            "align": _over_rows(self._align, text=tf.string),
        }

    def _translate(self, text: tf.Tensor) -> Outputs:
        return self._beam(text, tf.fill(tf.shape(text), self._settings.beam_size))

    def _greedy(self, text: tf.Tensor) -> Outputs:
        return self._beam(text, tf.ones_like(text, tf.int32))

    def _beam(self, text: tf.Tensor, beam_size: tf.Tensor) -> Outputs:
        errors = self._errors(text, beam_size, "beam_size", 1, MAX_BEAM_SIZE, beam_size)
        translation, score = self._search(text, errors, beam_size, tf.ones_like(beam_size))
        return {"translation": translation[:, 0], "score": score[:, 0], "error": errors}

    def _n_best(self, text: tf.Tensor, n: tf.Tensor) -> Outputs:
        errors = self._errors(text, n, "n", 1, MAX_BEAM_SIZE, n)
        n = tf.where(errors == "", n, 0)
        translation, score = self._search(text, errors, tf.maximum(n, self._settings.beam_size), n)
        # Where no sentence needed decoding, there is one column for all.
        asked = tf.range(tf.maximum(tf.reduce_max(n), 1))
        column = tf.minimum(asked, tf.shape(score)[1] - 1)
        return {
            "translation": tf.where(asked < n[:, None], tf.gather(translation, column, axis=1), ""),
            "score": tf.where(asked < n[:, None], tf.gather(score, column, axis=1), 0.0),
            "error": errors,
        }

    def _sample(self, text: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor) -> Outputs:
        ones = tf.ones_like(text, tf.int32)
        errors = self._errors(
            text, temperature, "temperature", MIN_TEMPERATURE, MAX_TEMPERATURE, ones
        )
        segments = self._segmenter.split(without_failed(text, errors))
        rows = tf.gather(segments.row, segments.wanted)
        seeds = tf.strings.as_string(tf.gather(seed, rows)) + " " + segments.sentences
        sampled = self._decoder.sample(segments.sentences, seeds, tf.gather(temperature, rows))
        translation, score = self._segmenter.join(segments, sampled, ones)
        return {"translation": translation[:, 0], "score": score[:, 0], "error": errors}

    def _score(self, text: tf.Tensor, translation: tf.Tensor) -> Outputs:
        errors, of_translation = (text_errors(side, self._settings) for side in (text, translation))
        renamed = tf.strings.regex_replace(of_translation, "^the text", "the translation")
        errors = add_error(errors, of_translation != "", renamed)
        errors = self._scorer.check_length(text, errors, "text")
        errors = self._scorer.check_length(translation, errors, "translation")
        return {**self._scorer.score(text, translation, errors), "error": errors}

    def _align(self, text: tf.Tensor) -> Outputs:
        errors = self._scorer.check_length(text, text_errors(text, self._settings), "text")
        answer = self.translate(without_failed(text, errors))
        translation, errors = answer["translation"], tf.where(errors == "", answer["error"], errors)
        errors = self._scorer.check_length(translation, errors, "translation")
        aligned = self._scorer.align(text, translation, errors)
        return {**aligned, "translation": without_failed(translation, errors), "error": errors}

    def _search_rows(
        self, text: tf.Tensor, errors: tf.Tensor, beam_size: tf.Tensor, n: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        segments = self._segmenter.split(without_failed(text, errors))
        rows = tf.gather(segments.row, segments.wanted)
        found = self._decoder.search(
            segments.sentences, tf.gather(beam_size, rows), tf.gather(n, rows)
        )
        return self._segmenter.join(segments, found, n)

    def _errors(
        self,
        text: tf.Tensor,
        option: tf.Tensor,
        name: str,
        least: float,
        most: float,
        beam_sizes: tf.Tensor,
    ) -> tf.Tensor:
        """Checks that need no tokenizing come first, so that too much work is refused at once."""
        settings = self._settings
        outside = ~((option >= least) & (option <= most))  # As NaN is.
        message = f"{name} is not between {least} and {most}"
        errors = add_error(text_errors(text, settings), outside, message)
        too_much = work_errors(
            without_failed(text, errors), beam_sizes, settings.beam_size, settings.max_input_bytes
        )
        return self._segmenter.check(text, add_error(errors, too_much != "", too_much))


def _over_rows(
    function: Callable[..., object], **inputs: tf.DType
) -> tf.types.experimental.PolymorphicFunction:
    specs = [tf.TensorSpec([None], dtype, name) for name, dtype in inputs.items()]
    return tf.function(function, input_signature=specs, autograph=False)
