"""Section 6.1: machine translation."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation import faults
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.evaluation.translation_metrics import Bleu, Chrf, choose_tokenizer
from keras_transformer.tasks.task import Task

if TYPE_CHECKING:
    from keras_transformer.export.rows import TokenLimits
    from keras_transformer.text.segments import Segmenter
    from keras_transformer.text.tokenizer import Tokenizer


class Translation(Task):
    name = "translation"
    metric_keys = "bleu", "chrf"
    formats = "", "tsv", "csv", "jsonl", "parquet", "tmx"

    def metrics(self, choice: MetricChoice, references: Iterable[str] = ()) -> list[Metric]:
        bleu = Bleu(choice.tokenizer or choose_tokenizer(choice.language, references))
        return [Chrf(), bleu] if choice.first == "chrf" else [bleu, Chrf()]

    def find_fault(self, source: str, reference: str, output: str) -> str | None:
        return faults.find_fault(source, reference, output)

    def segmenter(
        self, tokenizer: "Tokenizer", settings: DecodeSettings, limits: "TokenLimits"
    ) -> "Segmenter":
        from keras_transformer.text.paragraphs import Paragraphs

        return Paragraphs(tokenizer, settings, limits.input)
