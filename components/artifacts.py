"""The artifacts that TFX has no standard type for, and the properties that components share."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfx.types import Artifact
from tfx.utils import path_utils

from serving.manifest import read_manifest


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

    Its custom properties are `found_at`, `version` (0 if there is none), `path`, `languages`,
    `released` (the number, state and `export_identity` of each version), and `canary` (the path
    of the one that is waiting, if any).
    """

    TYPE_NAME = "components.ServedVersion"


def export_identity(manifest: Mapping[str, Any]) -> list[str | None]:
    """The model's id, and then what may differ between two exports of one model."""
    return [manifest.get(key) for key in ("model_id", "code_id", "ctranslate2")]


def model_folder(model: Artifact) -> Path:
    """Where TFX keeps the files of a `Model`."""
    return Path(path_utils.serving_model_dir(model.uri))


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
    set_summary(artifact, reason)


def set_skipped(artifact: Artifact, why: str) -> None:
    """No blessing, and no refusal either."""
    artifact.set_int_custom_property("skipped", 1)
    set_blessing(artifact, False, f"skipped: {why}")


def is_skipped(artifact: Artifact) -> bool:
    return bool(artifact.has_custom_property("skipped"))


def is_refusal(artifact: Artifact) -> bool:
    return artifact.get_custom_property("blessed") == 0 and not is_skipped(artifact)


def waiting_canary(model: Path, served: ServedVersion) -> Path | None:
    """The canary that `promote` would take, if it is this very export."""
    if path := served.get_string_custom_property("canary"):
        ours, theirs = (export_identity(read_manifest(each)) for each in (model, Path(path)))
        return Path(path) if ours == theirs else None
    return None
