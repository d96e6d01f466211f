"""Translates evaluation pairs into the `ScoredRow`s that the gate judges."""

from collections.abc import Mapping, Sequence

from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.inference.engine import Engine
from keras_transformer.inference.signature import DEFAULT_SIGNATURE
from keras_transformer.text.row_warnings import UNTRANSLATED
from keras_transformer.text.terms import TermMatcher


class PairTranslator:
    """`glossary` is the one that the model was exported with."""

    def __init__(self, engine: Engine, glossary: Mapping[str, str]) -> None:
        self._engine = engine
        self._terms = TermMatcher(glossary) if glossary else None
        self._has_warnings = "warnings" in engine.signatures[DEFAULT_SIGNATURE].outputs

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[ScoredRow]:
        sources = [source for source, _ in pairs]
        required_terms = self._terms.find(sources) if self._terms else [[] for _ in sources]
        answers = self._engine.translate(sources)
        return [
            ScoredRow(
                *pair,
                answer.text,
                answer.error,
                terms,
                UNTRANSLATED in answer.warnings if self._has_warnings else None,
            )
            for pair, answer, terms in zip(pairs, answers, required_terms, strict=True)
        ]
