"""Section 6.1: machine translation."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation.faults import FaultFinder, TranslationFaults
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.evaluation.translation_metrics import (
    translation_metrics,
)
from keras_transformer.tasks.task import Task

if TYPE_CHECKING:
    from keras_transformer.text.segments import AttentionFn, Segmenter, TokenLimits
    from keras_transformer.text.tokenizer import Tokenizer


class Translation(Task):
    name = "translation"

    def metrics(self, choice: MetricChoice, references: Iterable[str] = ()) -> list[Metric]:
        return translation_metrics(choice, references)

    def fault_finder(
        self, pairs: Iterable[tuple[str, str]] = (), language: str | None = None
    ) -> FaultFinder:
        return TranslationFaults(pairs, language)

    def segmenter(
        self,
        tokenizer: "Tokenizer",
        settings: DecodeSettings,
        limits: "TokenLimits",
        attend: "AttentionFn",
    ) -> "Segmenter":
        from keras_transformer.text.paragraphs import ParagraphSegmenter

        return ParagraphSegmenter(tokenizer, settings, limits, attend)
