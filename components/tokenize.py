"""Tokenize: writes token ids, in Beam, with the vocabulary beside them."""

import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import apache_beam as beam
from tfx.dsl.component.experimental.annotations import (
    BeamComponentParameter,
    InputArtifact,
    OutputArtifact,
    Parameter,
)
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import Examples

from components.artifacts import SubwordVocabulary, set_summary
from components.beam_workers import writing_to
from components.totals import WriteTotals, add_counters, read_total
from keras_transformer.data.cleaning.rejects import describe_counts
from keras_transformer.stages.tokenize import TOKENIZED_SPLITS, plan_tokenizing, tokenize_part
from keras_transformer.storage.mirror import borrowed, delivering
from keras_transformer.storage.workdir import VOCABULARY_FILE
from keras_transformer.text.tokenizer import Tokenizer


class _TokenizePart(beam.DoFn):
    def __init__(self, output: Path, max_length: int) -> None:
        self._output = output
        self._max_length = max_length

    def setup(self) -> None:
        with borrowed(self._output / VOCABULARY_FILE) as vocabulary:
            self._tokenizer = Tokenizer.load(vocabulary)

    def process(self, element: tuple[str, Path]) -> Iterator[tuple[str, Counter[str]]]:
        with borrowed(element[1]) as part, delivering(self._output) as output:
            counts = tokenize_part(element[0], part, self._tokenizer, self._max_length, output)
        yield "counts", counts


@component(use_beam=True)
def Tokenize(
    examples: InputArtifact[Examples],
    vocabulary: InputArtifact[SubwordVocabulary],
    tokens: OutputArtifact[Examples],
    max_length: Parameter[int] = 256,
    cache_key: Parameter[str] = "",
    beam_pipeline: BeamComponentParameter[beam.Pipeline] = None,
) -> None:
    output = Path(tokens.uri)
    shutil.copy(Path(vocabulary.uri, VOCABULARY_FILE), output)
    with writing_to(output, beam_pipeline) as pipeline:
        _ = (
            pipeline
            | "Parts" >> beam.Create(plan_tokenizing(Path(examples.uri)))
            | "Tokenize" >> beam.ParDo(_TokenizePart(output, max_length))
            | "Count" >> WriteTotals(output, add_counters)
        )
    tokens.split_names = artifact_utils.encode_split_names(list(TOKENIZED_SPLITS))
    set_summary(tokens, describe_counts(read_total(output, "counts")))
