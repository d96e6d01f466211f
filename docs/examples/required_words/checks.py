"""A check that every release must pass: words that a sentence's translation must have, or not."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model, ModelBlessing
from tfx.utils.path_utils import serving_model_dir

import keras_transformer as kt


def has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE))


def failures(sentence: dict[str, Any], translation: str) -> Iterator[str]:
    for word in sentence.get("must", []):
        if not has_word(translation, word):
            yield f"{translation!r} lacks {word!r}"
    for word in sentence.get("must_not", []):
        if has_word(translation, word):
            yield f"{translation!r} has {word!r}"


@component
def RequiredWords(
    model: InputArtifact[Model], blessing: OutputArtifact[ModelBlessing], rules: Parameter[str]
) -> None:
    sentences = tomli.loads(rules)["sentences"]
    translator = kt.Translator.from_export(serving_model_dir(model.uri))
    translations = translator.translate([each["source"] for each in sentences])
    found = [each for pair in zip(sentences, translations, strict=True) for each in failures(*pair)]
    blessing.set_int_custom_property("blessed", int(not found))
    blessing.set_string_custom_property("summary", "; ".join(found))


def customize(graph: Any) -> None:
    # As a parameter, the rules are recorded in ML Metadata, and travel in a compiled pipeline.
    rules = Path(__file__).with_name("sentences.toml").read_text("utf-8-sig")
    check = graph.add(RequiredWords(model=graph.model, rules=rules))
    graph.require(check.outputs["blessing"])
