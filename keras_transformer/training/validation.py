"""Scoring a model on the validation split while it trains."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.batching import Batch, IdPair, token_batches
from keras_transformer.data.dataset import BATCH_SPEC
from keras_transformer.evaluation.metric import EvaluationSet, MetricChoice
from keras_transformer.evaluation.tally import Scored
from keras_transformer.export.sentence_decoder import SentenceDecoder
from keras_transformer.model import Transformer
from keras_transformer.tasks import Task
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.training.loss import loss_sums, real_tokens


class ValidationScores(NamedTuple):
    loss: float
    perplexity: float
    score: float  # By the gate's first metric.


def perplexity(cross_entropy: float) -> float:
    return math.exp(min(cross_entropy, 80.0))  # Beyond that, float32 summaries overflow.


class Validator:
    """Scores `model` as it is at each call.

    Decoding is greedy, which is quick, and keeps training free of the `[decode]` settings.
    """

    def __init__(
        self,
        model: Transformer,
        tokenizer: Tokenizer,
        pairs: Sequence[IdPair],
        settings: TrainSettings,
        task: Task,
        metric_choice: MetricChoice,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self._smoothing = settings.label_smoothing
        self._batches = list(token_batches(pairs, settings.device_tokens, np.random.default_rng(0)))
        self._sources, self._references = (
            tokenizer.decode([ids.tolist() for ids in side]) for side in zip(*pairs, strict=True)
        )
        self.metric = task.metrics(metric_choice, self._references)[0]
        limits = task.decode_settings(max_sentence_tokens=max(settings.max_length, 8))
        self._decoder = SentenceDecoder(model, tokenizer, limits, task)
        self._sums = tf.function(self._sum_losses, input_signature=[BATCH_SPEC], autograph=False)

    def __call__(self) -> ValidationScores:
        loss, cross_entropy, tokens = np.sum([self._sums(b) for b in self._batches], axis=0)
        data = EvaluationSet(self._sources, [self._references])
        score = self.metric.score(self._translate(self._sources), data)
        return ValidationScores(float(loss / tokens), perplexity(cross_entropy / tokens), score)

    def samples(self, count: int) -> list[Scored]:
        """The same sentences at each call, from all over the split."""
        chosen = slice(None, None, math.ceil(len(self._sources) / count))
        sources, references = self._sources[chosen], self._references[chosen]
        rows = zip(sources, references, self._translate(sources), strict=True)
        return [Scored(*row, error="") for row in rows]

    def _translate(self, sources: list[str]) -> list[str]:
        ones = tf.ones(len(sources), tf.int32)
        best, _ = self._decoder.search(tf.constant(sources), ones, ones)
        return [output.decode() for output in best[:, 0].numpy()]

    def _sum_losses(self, batch: Batch) -> tf.Tensor:
        inputs, labels = batch
        sums = loss_sums(labels, self.model(inputs), self._smoothing)
        return tf.stack([*sums, tf.reduce_sum(real_tokens(labels))])
