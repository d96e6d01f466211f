"""Scoring a model while it trains: in a run, and in a plain `model.fit`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_transformer.config.settings import TrainSettings
from keras_transformer.data.batching import Batch, IdPair, token_batches
from keras_transformer.data.dataset import BATCH_SPEC
from keras_transformer.errors import InputError
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.evaluation.metric import EvaluationSet, Metric
from keras_transformer.evaluation.scored_set import ScoredRow, ScoredSet
from keras_transformer.evaluation.translation_metrics import Bleu, choose_tokenizer
from keras_transformer.inference.keras_engine import KerasEngine
from keras_transformer.inference.pair_translator import PairTranslator
from keras_transformer.model import Transformer
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.text.tokenizer import Tokenizer
from keras_transformer.text.user_text import checked_pairs
from keras_transformer.training.loss import loss_sums, real_tokens


class ValidationScores(NamedTuple):
    loss: float
    perplexity: float
    score: float  # By the gate's primary metric.
    figures: Mapping[str, float] = {}  # Every metric, the length ratio and each fault's rate.
    rows: Sequence[ScoredRow] = ()

    def __str__(self) -> str:
        return f"loss {self.loss:.3f}, perplexity {self.perplexity:.2f}, score {self.score:.2f}"

    def scalars(self) -> dict[str, float]:
        return {"loss": self.loss, "perplexity": self.perplexity, **self.figures}


class ValidationData(NamedTuple):
    ids: Sequence[IdPair]  # For the loss. Pairs that are too long to train on are not among them.
    pairs: Sequence[tuple[str, str]]


def fault_rates(counts: Mapping[str, int], rows: int) -> dict[str, float]:
    """By their tags in TensorBoard."""
    return {f"faults/{fault.replace(' ', '_')}": counts.get(fault, 0) / rows for fault in FAULTS}


def perplexity(cross_entropy: float) -> float:
    return math.exp(min(cross_entropy, 80.0))  # Beyond that, float32 summaries overflow.


class Validator:
    """Scores the engine's model with the weights that it has at each call.

    It translates with the graph that is served, so that its scores are those of an export.
    """

    def __init__(
        self,
        engine: KerasEngine,
        data: ValidationData,
        settings: TrainSettings,
        metrics: Sequence[Metric],
        language: str | None,
    ) -> None:
        self.model, self.tokenizer, self.metric = engine.model, engine.tokenizer, metrics[0]
        self._pairs, self._metrics = data.pairs, metrics
        self._translate = PairTranslator(engine, glossary={})
        self._find_faults = engine.task.fault_finder(data.pairs, language)
        self._smoothing = settings.label_smoothing
        special_ids, rng = self.tokenizer.special_ids, np.random.default_rng(0)
        self._batches = list(token_batches(data.ids, special_ids, settings.device_tokens, rng))
        self._sums = tf.function(self._sum_losses, input_signature=[BATCH_SPEC], autograph=False)

    def __call__(self) -> ValidationScores:
        loss, cross_entropy, tokens = np.sum([self._sums(b) for b in self._batches], axis=0)
        scored = ScoredSet(rows := self._translate(self._pairs), self._find_faults)
        written = sum(len(row.scored_text) for row in rows)
        figures = {
            **{metric.key: scored.score(metric) for metric in self._metrics},
            "length_ratio": written / sum(len(row.reference) for row in rows),
            **fault_rates(scored.fault_counts, len(rows)),
        }
        per_token = float(loss / tokens), perplexity(cross_entropy / tokens)
        return ValidationScores(*per_token, figures[self.metric.key], figures, rows)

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
