"""Section 6.3: English constituency parsing. The model writes a tree's brackets and words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from keras_transformer.config.architecture import SpecialIds
from keras_transformer.config.settings import DecodeSettings
from keras_transformer.evaluation.brackets import BracketF1
from keras_transformer.evaluation.metric import Metric, MetricChoice
from keras_transformer.tasks.task import Task

if TYPE_CHECKING:
    from keras_transformer.decoding.beam_search import Constraint
    from keras_transformer.text.segments import AttentionFn, Segmenter, TokenLimits
    from keras_transformer.text.tokenizer import Tokenizer


class Parsing(Task):
    name = "parsing"
    defaults: Mapping[str, Mapping[str, Any]] = {
        "data": {"target": "trees"},
        # A tree is several times as long as its sentence.
        "clean": {"drop": ["duplicate", "overlap"], "max_characters": 10_000},
        "train": {"max_length": 1024, "placeholder_share": 0.0},
        "decode": {
            "beam_size": 21,
            "length_penalty": 0.3,
            "max_extra_tokens": 300,
            "max_sentence_tokens": 256,
            "split_sentences": False,
            "protect_spans": False,
        },
    }
    unused_settings = (
        "train.placeholder_share",
        "back_translation.text",
        "distillation.teacher",
        "decode.split_sentences",
        "decode.protect_spans",
        "decode.glossary",
        "decode.patterns",
        "augment.upper_case",
        "augment.title_case",
        "augment.typos",
        "augment.single_words",
        "augment.terms",
        "gate.metric",
        "gate.tokenizer",
    )
    why_not_converted = "Neither CTranslate2 nor transformers holds a search to well-formed trees."

    def metrics(self, choice: MetricChoice, references: Iterable[str] = ()) -> list[Metric]:
        return [BracketF1()]

    def symbols(self, pairs: Iterable[tuple[str, str]]) -> list[str]:
        from keras_transformer.tasks.tree_decoding import tree_symbols

        return tree_symbols(tree for _, tree in pairs)

    def constraint(self, pieces: Sequence[str], special_ids: SpecialIds) -> "Constraint":
        from keras_transformer.tasks.tree_decoding import TreeConstraint

        return TreeConstraint(pieces, special_ids)

    def segmenter(
        self,
        tokenizer: "Tokenizer",
        settings: DecodeSettings,
        limits: "TokenLimits",
        attend: "AttentionFn",
    ) -> "Segmenter":
        from keras_transformer.tasks.tree_decoding import SentenceSegmenter

        return SentenceSegmenter(tokenizer, settings, limits)
