"""CorpusGate: stops the run before training if the data is unfit."""

from pathlib import Path

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import ExampleAnomalies, Examples

from components.artifacts import CorpusApproval, ServedVersion, set_summary
from components.totals import read_total
from keras_transformer.data import records
from keras_transformer.data.fitness import require_few_dropped
from keras_transformer.data.profile import PROFILE_FILE, Profile, examine
from keras_transformer.data.rejects import join_rejects
from keras_transformer.errors import InputError
from serving.manifest import extra_asset


@component
def CorpusGate(
    examples: InputArtifact[Examples],
    anomalies: InputArtifact[ExampleAnomalies],
    served: InputArtifact[ServedVersion],
    approval: OutputArtifact[CorpusApproval],
    languages: Parameter[str],
    max_dropped_share: Parameter[float],
    rejects: Parameter[str],
) -> None:
    served_languages = served.get_string_custom_property("languages")
    if served_languages and served_languages != languages:
        raise InputError(
            f"{served.get_string_custom_property('path')} translates {served_languages}, and "
            f"this corpus is {languages}. Give each language pair its own --workdir."
        )
    for split in artifact_utils.decode_split_names(anomalies.split_names):
        _require_no_anomaly(anomalies, split)

    corpus = Path(examples.uri)
    counts = read_total(corpus, "counts")
    join_rejects([corpus], Path(rejects))
    require_few_dropped(counts, max_dropped_share, rejects)

    training, validation = (
        Profile.of(records.read_pairs(records.parts(corpus, split)), counts[split])
        for split in ("train", "validation")
    )
    model = served.get_string_custom_property("path")
    earlier = extra_asset(model, PROFILE_FILE) if model else None
    approval.set_string_custom_property("warning", examine(training, validation, earlier))
    Path(approval.uri, PROFILE_FILE).write_text(training.model_dump_json())
    set_summary(approval, str(training))


def _require_no_anomaly(anomalies: ExampleAnomalies, split: str) -> None:
    path = Path(artifact_utils.get_split_uri([anomalies], split), DEFAULT_FILE_NAME)
    found = anomalies_pb2.Anomalies.FromString(path.read_bytes())
    for feature, anomaly in found.anomaly_info.items():
        raise InputError(f"The {split} split has an anomaly in {feature}: {anomaly.description}")
