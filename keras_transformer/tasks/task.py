"""How a task's corpus is read, and how its output is constrained and scored."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation.metric import Metric, MetricChoice

if TYPE_CHECKING:  # Configs and corpora are checked before Keras and TensorFlow are imported.
    from keras_transformer.decoding.beam_search import Constraint
    from keras_transformer.export.rows import TokenLimits
    from keras_transformer.text.segments import Segmenter
    from keras_transformer.text.tokenizer import Tokenizer


class Task(abc.ABC):
    name: str
    metric_keys: tuple[str, ...]
    formats: tuple[str, ...]  # The suffixes of its files. "" stands for two line-aligned ones.
    defaults: Mapping[str, Mapping[str, Any]] = {}  # Under every config of this task.
    unused_settings: tuple[str, ...] = ()  # A config may not turn these on.
    takes_raw_text = True  # If not, its corpora are meant to be tokenized.
    why_not_ctranslate2 = ""

    def decode_settings(self, **changes: Any) -> DecodeSettings:
        return DecodeSettings(**{**self.defaults.get("decode", {}), **changes})

    @abc.abstractmethod
    def metrics(self, choice: MetricChoice, references: Iterable[str] = ()) -> list[Metric]:
        """The one that decides comes first. `references` show what script the target is in."""

    def find_fault(self, source: str, reference: str, output: str) -> str | None:
        """One of `faults.FAULTS`."""
        return None if output.strip() else "empty"

    def symbols(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        """The pieces that the vocabulary must have, and never cut or merge."""
        return []

    def constraint(self, pieces: Sequence[str]) -> "Constraint | None":
        return None

    @abc.abstractmethod
    def segmenter(
        self, tokenizer: "Tokenizer", settings: DecodeSettings, limits: "TokenLimits"
    ) -> "Segmenter": ...
