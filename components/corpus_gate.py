"""CorpusGate: stops the run before training if the data is unfit, and warns if it is doubtful."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import tensorflow_data_validation as tfdv
from google.protobuf.message import DecodeError
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies
from tfx.components.example_validator.executor import DEFAULT_FILE_NAME as ANOMALIES_FILE
from tfx.components.statistics_gen.executor import DEFAULT_FILE_NAME as SPLIT_STATISTICS_FILE
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import Artifact, artifact_utils
from tfx.types.standard_artifacts import ExampleAnomalies, Examples, ExampleStatistics, Schema

from components.artifacts import CorpusApproval, ServedVersion, served_model, set_summary
from components.corpus_example_gen import read_counts_by_corpus
from components.corpus_schema import SCHEMA_FILE
from components.totals import read_total
from keras_transformer.data import records
from keras_transformer.data.cleaning.profile import PROFILE_FILE, describe_drift
from keras_transformer.data.cleaning.rejects import join_rejects
from keras_transformer.data.shards import sample_training
from keras_transformer.errors import InputError
from keras_transformer.registry.corpus_records import STATISTICS_FILE, corpus_record
from keras_transformer.stages.ingest import CleanedCorpus, CorpusRules, approve_corpus


@component
def CorpusGate(
    examples: InputArtifact[Examples],
    statistics: InputArtifact[ExampleStatistics],
    schema: InputArtifact[Schema],
    anomalies: InputArtifact[ExampleAnomalies],
    served: InputArtifact[ServedVersion],
    approval: OutputArtifact[CorpusApproval],
    rules: Parameter[str],
    rejects: Parameter[str],
) -> None:
    """`rules` is a `CorpusRules` as JSON."""
    model, folder = served_model(served), Path(examples.uri)
    join_rejects([folder], Path(rejects))  # Now, since a refusal points to them.
    warnings, counts = list(_review(anomalies)), read_total(folder, "counts")
    corpus = CleanedCorpus(
        counts,
        read_counts_by_corpus(folder),
        lambda split: records.read_pairs(records.parts(folder, split)),
        sample_training(folder, counts["train"]),
        Path(rejects),
    )
    training, leaks, drift = approve_corpus(corpus, CorpusRules.model_validate_json(rules), model)
    kept = Path(approval.uri, STATISTICS_FILE)
    shutil.copy(_split_file(statistics, "train", SPLIT_STATISTICS_FILE), kept)
    # A version of format 1 has no statistics, and is compared by its profile alone.
    if model and (earlier := corpus_record(model, STATISTICS_FILE)):
        drift = list(_drift(kept, earlier, Path(schema.uri, SCHEMA_FILE)))
    warnings += [*leaks, describe_drift(drift)]
    approval.set_string_custom_property("warning", " ".join(filter(None, warnings)))
    Path(approval.uri, PROFILE_FILE).write_text(training.model_dump_json())
    set_summary(approval, str(training))


def _review(anomalies: ExampleAnomalies) -> Iterator[str]:
    """Stops at what ExampleValidator found that no model could serve, and warns of the rest."""
    for split in artifact_utils.decode_split_names(anomalies.split_names):
        found = Anomalies.FromString(_split_file(anomalies, split, ANOMALIES_FILE).read_bytes())
        if "source_script" in found.anomaly_info:
            raise InputError(
                f"Most sources of the {split} split have no letter, and such text is never "
                "translated. Check the files' names and columns."
            )
        for feature, anomaly in sorted(found.anomaly_info.items()):
            yield (
                f"The {split} split has pairs that cleaning would drop, by {feature}: "
                f"{anomaly.description.rstrip('.')}."
            )


def _drift(ours: Path, theirs: Path, schema: Path) -> Iterator[str]:
    try:
        earlier = tfdv.load_stats_binary(str(theirs))
        found = tfdv.validate_statistics(
            tfdv.load_stats_binary(str(ours)),
            tfdv.load_schema_text(str(schema)),
            previous_statistics=earlier,
        )
    except (DecodeError, ValueError):
        raise InputError(f"{theirs} is damaged. Delete it and run again.") from None
    for feature in sorted(found.drift_skew_info, key=lambda feature: feature.path.step[0]):
        for measured in feature.drift_measurements:
            if measured.value > measured.threshold:
                measure = measured.Type.Name(measured.type).lower().replace("_", " ")
                yield (
                    f"{feature.path.step[0]} differs by {measured.value:.2f} "
                    f"({measure}, over {measured.threshold:g})"
                )


def _split_file(artifact: Artifact, split: str, name: str) -> Path:
    return Path(artifact_utils.get_split_uri([artifact], split), name)
