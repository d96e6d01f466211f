"""The gate's judgement, as its `ModelBlessing` carries it to the Pusher and the report."""

import json
from pathlib import Path

from pydantic import TypeAdapter
from tfx.types import Artifact

from components.artifacts import set_blessing
from keras_transformer.evaluation.verdict import Verdict
from keras_transformer.registry.manifest import Scores
from keras_transformer.registry.passed_sets import PassedSet
from keras_transformer.stages.gate import Judgement
from keras_transformer.storage.mirror import local_path

_PASSED_FILE = "passed_sets.json"
_PASSED = TypeAdapter(list[PassedSet])


def set_judgement(blessing: Artifact, judgement: Judgement) -> None:
    """The passed sets are users' text, and too large for ML Metadata, so they go in a file."""
    verdict, scores, passed = judgement
    set_blessing(blessing, verdict.blessed, str(verdict))
    blessing.set_string_custom_property("verdict", verdict.model_dump_json())
    blessing.set_string_custom_property("warning", " ".join(verdict.caveats))
    blessing.set_string_custom_property("scores", json.dumps(scores.stored()))
    set_scores(blessing, scores)
    Path(blessing.uri, _PASSED_FILE).write_bytes(_PASSED.dump_json(passed))


def set_scores(artifact: Artifact, scores: Scores) -> None:
    """Each as a number, such as `validation_bleu`, which ML Metadata can filter on."""
    for metric in scores.signatures:
        for name, score in scores.of(metric).items():
            artifact.set_float_custom_property(f"{name}_{metric}", score)


def read_verdict(blessing: Artifact) -> Verdict:
    return Verdict.model_validate_json(blessing.get_string_custom_property("verdict"))


def read_judgement(blessing: Artifact) -> Judgement | None:
    """None for a blessing that is not the gate's."""
    if not blessing.has_custom_property("verdict"):
        return None
    scores = Scores.model_validate_json(blessing.get_string_custom_property("scores"))
    passed = _PASSED.validate_json((local_path(blessing.uri) / _PASSED_FILE).read_bytes())
    return Judgement(read_verdict(blessing), scores, passed)
