"""The artifacts that TFX has no standard type for, and the properties that components share."""

import json
from pathlib import Path
from typing import Any

from tfx.types import Artifact
from tfx.types.standard_artifacts import InfraBlessing
from tfx.utils import path_utils

from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.registry import Registry
from keras_transformer.storage.mirror import fetch


class SubwordVocabulary(Artifact):
    """A SentencePiece model file."""

    TYPE_NAME = "components.SubwordVocabulary"


class Sentences(Artifact):
    """Cleaned text of one language, in shards. Its `checksums` are those of the user's files."""

    TYPE_NAME = "components.Sentences"


class CorpusApproval(Artifact):
    """The profile and statistics of a corpus that is fit to train on. It may have a `warning`."""

    TYPE_NAME = "components.CorpusApproval"


class ServedVersion(Artifact):
    """The serving folder as a run found it.

    Its custom properties are `found_at`, `versions` (that folder), and of the served one its
    `version` (0 if there is none) and `path`.
    """

    TYPE_NAME = "components.ServedVersion"


def registry_of(served: ServedVersion) -> Registry:
    return Registry(served.get_string_custom_property("versions"))


def served_model(served: ServedVersion) -> Path | None:
    path = served.get_string_custom_property("path")
    return fetch(model_path(path)) if path else None


def model_folder(model: Artifact) -> Path:
    """Where TFX keeps the files of a `Model`."""
    return Path(path_utils.serving_model_dir(model.uri))


def read_checksums(artifact: Artifact) -> dict[str, str]:
    """Of the user's files that it was made from. Another project's component records none."""
    return dict(json.loads(artifact.get_string_custom_property("checksums") or "{}"))


def read_spans(examples: Artifact) -> dict[int, str]:
    """A fingerprint of each span that it holds."""
    stored = json.loads(examples.get_string_custom_property("spans") or "{}")
    return {int(span): each for span, each in stored.items()}


def synthetic_origins(examples: Artifact) -> dict[str, Any]:
    """For each synthetic corpus in it: how many pairs, and which model made them."""
    return dict(json.loads(examples.get_string_custom_property("synthetic") or "{}"))


def set_summary(artifact: Artifact, summary: str) -> None:
    """One line for the run's screen. It is kept in ML Metadata, so a cached stage has it too."""
    artifact.set_string_custom_property("summary", summary)


def read_summary(artifact: Artifact) -> str:
    return str(artifact.get_string_custom_property("summary"))


def set_blessing(artifact: Artifact, blessed: bool, reason: str) -> None:
    """As TFX's Evaluator and InfraValidator record theirs."""
    artifact.set_int_custom_property("blessed", int(blessed))
    prefix = "INFRA_" if isinstance(artifact, InfraBlessing) else ""
    Path(artifact.uri, f"{prefix}{'' if blessed else 'NOT_'}BLESSED").touch()
    set_summary(artifact, reason)


def set_skipped(artifact: Artifact, why: str) -> None:
    """No blessing, and no refusal either."""
    artifact.set_int_custom_property("skipped", 1)
    set_blessing(artifact, False, f"skipped: {why}")


def is_skipped(artifact: Artifact) -> bool:
    return bool(artifact.has_custom_property("skipped"))


def is_refusal(artifact: Artifact) -> bool:
    return artifact.get_custom_property("blessed") == 0 and not is_skipped(artifact)
