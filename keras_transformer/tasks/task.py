"""The `Task` interface: config defaults, segmentation, decoding constraints and metrics."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.config.section import keyword_error
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation.faults import EMPTY, FaultFinder
from keras_transformer.evaluation.metric import Metric, MetricChoice

if TYPE_CHECKING:  # Configs and corpora are checked before Keras and TensorFlow are imported.
    from keras_transformer.decoding.beam_search import Constraint
    from keras_transformer.text.segments import AttentionFn, Segmenter, TokenLimits
    from keras_transformer.text.tokenizer import Tokenizer


class Task(abc.ABC):
    name: str
    # Config values that apply unless a config sets its own.
    defaults: Mapping[str, Mapping[str, Any]] = {}
    # Settings without effect here, which a config may not enable.
    unused_settings: tuple[str, ...] = ()
    why_not_converted = ""

    @property
    def metric_keys(self) -> list[str]:
        return [metric.key for metric in self.metrics(MetricChoice())]

    def decode_settings(self, **changes: Any) -> DecodeSettings:
        try:
            return DecodeSettings(**{**self.defaults.get("decode", {}), **changes})
        except ValidationError as error:
            raise keyword_error(error) from None

    @abc.abstractmethod
    def metrics(self, choice: MetricChoice, references: Iterable[str] = ()) -> list[Metric]:
        """The primary metric comes first. `references` are used to detect the target's script."""

    def fault_finder(
        self, pairs: Iterable[tuple[str, str]] = (), language: str | None = None
    ) -> FaultFinder:
        """`pairs` are the evaluation pairs, and `language` is the target's."""
        return lambda source, output, reference=None: [] if output.strip() else [EMPTY]

    def symbols(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        """The pieces that the vocabulary must have, and never split or merge."""
        return []

    def constraint(self, pieces: Sequence[str], special_ids: SpecialIds) -> "Constraint | None":
        return None

    @abc.abstractmethod
    def segmenter(
        self,
        tokenizer: "Tokenizer",
        settings: DecodeSettings,
        limits: "TokenLimits",
        attend: "AttentionFn",
    ) -> "Segmenter": ...
