"""BLEU after each epoch of a plain `model.fit`."""

from collections.abc import Iterable
from typing import Any

import keras

from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.translation_metrics import Bleu, choose_tokenizer
from keras_transformer.export.graph import TranslationGraph
from keras_transformer.model import Transformer
from keras_transformer.tasks import DEFAULT_TASK
from keras_transformer.text.pairs import checked_pairs
from keras_transformer.text.tokenizer import Tokenizer


class BleuCallback(keras.callbacks.Callback):
    """Adds `val_bleu` to each epoch's logs. Put it before the callbacks that read them.

    `decode` takes the keys of the config's `[decode]` table. As in the gate, a source that is too
    long to translate counts as an empty translation, and BLEU's tokenizer follows the script of
    the references.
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
            raise TypeError("BleuCallback translates with a keras_transformer.Transformer.")
        self._graph = TranslationGraph(self.model, self._tokenizer, self._settings, DEFAULT_TASK)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        outputs = [output for output, _ in self._graph.translate_all(self._data.sources)]
        logs["val_bleu"] = self._bleu.score(outputs, self._data)
