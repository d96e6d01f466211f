"""CorpusGate: stops the run before training if the data is unfit."""

from pathlib import Path

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME
from tfx.components.statistics_gen.stats_artifact_utils import load_statistics
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import artifact_utils
from tfx.types.standard_artifacts import (
    ExampleAnomalies,
    ExampleStatistics,
    ExampleValidationMetrics,
)

from components.artifacts import ServedVersion, set_summary
from keras_transformer.data.fitness import require_fit_corpus
from keras_transformer.errors import InputError


@component
def CorpusGate(
    statistics: InputArtifact[ExampleStatistics],
    anomalies: InputArtifact[ExampleAnomalies],
    served: InputArtifact[ServedVersion],
    approval: OutputArtifact[ExampleValidationMetrics],
    languages: Parameter[str],
) -> None:
    served_languages = served.get_string_custom_property("languages")
    if served_languages and served_languages != languages:
        raise InputError(
            f"{served.get_string_custom_property('path')} translates {served_languages}, and "
            f"this corpus is {languages}. Give each language pair its own --workdir."
        )
    for split in artifact_utils.decode_split_names(anomalies.split_names):
        _require_no_anomaly(anomalies, split)

    (training,) = load_statistics(statistics, "train").proto().datasets
    means = {feature.path.step[0]: feature.num_stats.mean for feature in training.features}
    require_fit_corpus(training.num_examples, means["copied"])
    set_summary(
        approval,
        f"{means['source_characters']:.0f} source and {means['target_characters']:.0f} target "
        "characters a pair",
    )


def _require_no_anomaly(anomalies: ExampleAnomalies, split: str) -> None:
    path = Path(artifact_utils.get_split_uri([anomalies], split), DEFAULT_FILE_NAME)
    found = anomalies_pb2.Anomalies.FromString(path.read_bytes())
    for feature, anomaly in found.anomaly_info.items():
        raise InputError(f"The {split} split has an anomaly in {feature}: {anomaly.description}")
