"""MonolingualText: takes in the sentences that BackTranslator or Distiller will translate."""

import json
from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from components.artifacts import Sentences, set_summary
from keras_transformer.data.cleaning.inputs import check_input
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.synthesis.corpus import SyntheticCorpus
from keras_transformer.synthesis.monolingual import describe_text, store_text


@component
def MonolingualText(
    examples: InputArtifact[Examples],
    text: OutputArtifact[Sentences],
    settings: Parameter[str],
    cache_key: Parameter[str],
    held_out: Parameter[str] = "{}",
) -> None:
    """`settings` is a `SyntheticCorpus` as JSON, and `held_out` a `HeldOut`."""
    corpus = SyntheticCorpus.model_validate_json(settings)
    for each in corpus.text_files():  # On a cluster, no command has done so.
        check_input(each, "translation", corpus.clean.drop)
    checksums = corpus.checksums()
    judged = HeldOut.model_validate_json(held_out).pairs(corpus.data)
    stored = store_text(corpus, Path(examples.uri), judged, Path(text.uri))
    text.set_string_custom_property("checksums", json.dumps(checksums))
    set_summary(text, describe_text(corpus, stored.counts()))
