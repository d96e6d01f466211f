"""Scoring a model while it trains: in a run, and in a plain `model.fit`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.batching import Batch, IdPair, token_batches
from keras_transformer.data.dataset import BATCH_SPEC
from keras_transformer.errors import InputError
from keras_transformer.evaluation.metric import EvaluationSet, Metric
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.evaluation.translation_metrics import Bleu, choose_tokenizer
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.sentence_decoder import SentenceDecoder
from keras_transformer.model import Transformer
from keras_transformer.tasks import DEFAULT_TASK, Task
from keras_transformer.text.string_ops import STRINGS_SPEC, trace_once
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import checked_pairs
from keras_transformer.training.loss import loss_sums, real_tokens


class ValidationScores(NamedTuple):
    loss: float
    perplexity: float
    score: float  # By the gate's primary metric.


def perplexity(cross_entropy: float) -> float:
    return math.exp(min(cross_entropy, 80.0))  # Beyond that, float32 summaries overflow.


class Validator:
    """Scores `model` with the weights that it has at each call.

    Decoding is greedy, which is fast, and keeps training independent of the `[decode]` settings.
    """

    def __init__(
        self,
        model: Transformer,
        tokenizer: Tokenizer,
        pairs: Sequence[IdPair],
        settings: TrainSettings,
        task: Task,
        metric: Metric,
    ) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self._smoothing = settings.label_smoothing
        self._batches = list(
            token_batches(
                pairs, tokenizer.special_ids, settings.device_tokens, np.random.default_rng(0)
            )
        )
        self._sources = [tokenizer.source.decode(source.tolist()) for source, _ in pairs]
        references = [tokenizer.target.decode(target.tolist()) for _, target in pairs]
        self._references = self._restore_letters(tf.constant(references), self._sources)
        self.metric = metric
        limits = task.decode_settings(max_sentence_tokens=max(settings.max_length, 8))
        self._greedy = trace_once(
            SentenceDecoder(model, tokenizer, limits, task).greedy, STRINGS_SPEC
        )
        self._sums = tf.function(self._sum_losses, input_signature=[BATCH_SPEC], autograph=False)

    def __call__(self) -> ValidationScores:
        loss, cross_entropy, tokens = np.sum([self._sums(b) for b in self._batches], axis=0)
        data = EvaluationSet(self._sources, [self._references])
        score = self.metric.score(self._translate(self._sources), data)
        return ValidationScores(float(loss / tokens), perplexity(cross_entropy / tokens), score)

    def samples(self, count: int) -> list[ScoredRow]:
        """The same sentences at each call, spread evenly over the split."""
        chosen = slice(None, None, math.ceil(len(self._sources) / count))
        sources, references = self._sources[chosen], self._references[chosen]
        rows = zip(sources, references, self._translate(sources), strict=True)
        return [ScoredRow(*row, error="") for row in rows]

    def _translate(self, sources: list[str]) -> list[str]:
        return self._restore_letters(self._greedy(tf.constant(sources)), sources)

    def _restore_letters(self, targets: tf.Tensor, sources: list[str]) -> list[str]:
        spelled = self.tokenizer.spell(targets[:, None], tf.constant(sources))
        return [text.decode() for text in spelled[:, 0].numpy()]

    def _sum_losses(self, batch: Batch) -> tf.Tensor:
        (inputs, labels), pad_id = batch, self.tokenizer.special_ids.pad
        sums = loss_sums(labels, self.model.factored_logits(inputs), self._smoothing, pad_id)
        return tf.stack([*sums, tf.reduce_sum(real_tokens(labels, pad_id))])


class BleuCallback(keras.callbacks.Callback):
    """Adds `val_bleu` to each epoch's logs. Put it before the callbacks that read them.

    As in the gate, a source that is too long, or that the model fails on, counts as an empty
    translation. BLEU's tokenizer follows the script of the references.

    Args:
        pairs: `(source, reference)` sentences to score on.
        tokenizer: The model's.
        **decode: Keys of the config's `[decode]` table. Without a `beam_size`, it is greedy.
    """

    def __init__(
        self, pairs: Iterable[tuple[str, str]], tokenizer: Tokenizer, **decode: Any
    ) -> None:
        super().__init__()
        self._data = EvaluationSet.of(checked_pairs(pairs))
        self._bleu = Bleu(choose_tokenizer(None, self._data.references[0]))
        self._tokenizer = tokenizer
        self._settings = DEFAULT_TASK.decode_settings(**{"beam_size": 1, **decode})

    def on_train_begin(self, logs: object = None) -> None:
        if not isinstance(self.model, Transformer):
            raise InputError("BleuCallback translates with a keras_transformer.Transformer.")
        self._engine = KerasEngine(self.model, self._tokenizer, self._settings, DEFAULT_TASK)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        outputs = [row.scored_text for row in self._engine.translate(self._data.sources)]
        logs["val_bleu"] = self._bleu.score(outputs, self._data)
