"""The artifacts that TFX has no standard type for, and the properties that components share."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from tfx.types import Artifact
from tfx.utils import path_utils

from keras_transformer.evaluation.verdict import Verdict
from keras_transformer.registry.manifest import Scores
from keras_transformer.registry.passed_sets import PassedSet
from keras_transformer.registry.registry import Registry
from keras_transformer.stages.gate import Judgement

_PASSED_FILE = "passed_sets.json"
_PASSED = TypeAdapter(list[PassedSet])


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
    `version` (0 if there is none), `path` and `languages`.
    """

    TYPE_NAME = "components.ServedVersion"


def registry_of(served: ServedVersion) -> Registry:
    return Registry(Path(served.get_string_custom_property("versions")))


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


def set_judgement(blessing: Artifact, judgement: Judgement) -> None:
    """The passed sets are users' text, and too large for ML Metadata, so they go in a file."""
    verdict, scores, passed = judgement
    set_blessing(blessing, verdict.blessed, str(verdict))
    blessing.set_string_custom_property("verdict", verdict.model_dump_json())
    blessing.set_string_custom_property("warning", " ".join(verdict.caveats))
    blessing.set_string_custom_property("scores", json.dumps(scores.stored()))
    Path(blessing.uri, _PASSED_FILE).write_bytes(_PASSED.dump_json(passed))


def read_verdict(blessing: Artifact) -> Verdict:
    return Verdict.model_validate_json(blessing.get_string_custom_property("verdict"))


def read_judgement(blessing: Artifact) -> Judgement:
    scores = Scores.model_validate_json(blessing.get_string_custom_property("scores"))
    passed = _PASSED.validate_json(Path(blessing.uri, _PASSED_FILE).read_bytes())
    return Judgement(read_verdict(blessing), scores, passed)
