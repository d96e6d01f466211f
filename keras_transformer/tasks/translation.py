"""Section 6.1: machine translation."""

from typing import TYPE_CHECKING

from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation.bleu import Bleu
from keras_transformer.tasks.task import Task

if TYPE_CHECKING:
    from keras_transformer.export.rows import TokenLimits
    from keras_transformer.text.segments import Segmenter
    from keras_transformer.text.tokenizer import Tokenizer


class Translation(Task):
    name = "translation"
    metric = Bleu()
    metric_keys = "bleu", "chrf"
    formats = "", "tsv", "csv", "jsonl", "parquet", "tmx"

    def segmenter(
        self, tokenizer: "Tokenizer", settings: DecodeSettings, limits: "TokenLimits"
    ) -> "Segmenter":
        from keras_transformer.text.paragraphs import Paragraphs

        return Paragraphs(tokenizer, settings, limits.input)
