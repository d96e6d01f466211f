"""CorpusGate: stops the run before training if the data is unfit, and warns if it is doubtful."""

import json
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

from components.artifacts import CorpusApproval, ServedVersion, set_summary
from components.corpus_example_gen import read_counts_by_corpus
from components.corpus_schema import SCHEMA_FILE
from components.totals import read_total
from keras_transformer.config.languages import Languages
from keras_transformer.data import records
from keras_transformer.data.cleaning.checks import require_evidence, vet_corpus
from keras_transformer.data.cleaning.profile import PROFILE_FILE, describe_drift
from keras_transformer.data.cleaning.rejects import join_rejects
from keras_transformer.data.shards import sample_training
from keras_transformer.errors import InputError
from keras_transformer.registry.corpus_records import STATISTICS_FILE, corpus_record
from keras_transformer.registry.held_out import leak_warnings
from keras_transformer.registry.manifest import read_manifest


@component
def CorpusGate(
    examples: InputArtifact[Examples],
    statistics: InputArtifact[ExampleStatistics],
    schema: InputArtifact[Schema],
    anomalies: InputArtifact[ExampleAnomalies],
    served: InputArtifact[ServedVersion],
    approval: OutputArtifact[CorpusApproval],
    source: Parameter[str],
    target: Parameter[str],
    max_dropped_share: Parameter[float],
    rejects: Parameter[str],
    min_sentences: Parameter[int] = 0,
    has_base_model: Parameter[bool] = False,
    earlier_models: Parameter[str] = "{}",
) -> None:
    """`min_sentences` is 0 where no gate follows. `earlier_models` is a JSON object."""
    model = served.get_string_custom_property("path")
    languages = Languages(source, target)
    served_languages = read_manifest(Path(model)).language_pair if model else None
    if served_languages and not served_languages.matches(languages):
        raise InputError(
            f"{model} translates {served_languages}, and "
            f"this corpus is {languages}. Give each language pair its own --workdir."
        )
    corpus = Path(examples.uri)
    counts = read_total(corpus, "counts")
    join_rejects([corpus], Path(rejects))  # Now, since a refusal points to them.
    warnings = list(_review(anomalies))
    training, drift = vet_corpus(
        counts,
        read_counts_by_corpus(corpus),
        records.read_pairs(records.parts(corpus, "validation")),
        max_dropped_share,
        Path(rejects),
        corpus_record(Path(model), PROFILE_FILE) if model else None,
        sample_training(corpus, counts["train"]),
    )
    if model or has_base_model:
        require_evidence(records.read_pairs(records.parts(corpus, "validation")), min_sentences)
    warnings += leak_warnings(
        json.loads(earlier_models), lambda split: records.read_pairs(records.parts(corpus, split))
    )
    kept = Path(approval.uri, STATISTICS_FILE)
    shutil.copy(_split_file(statistics, "train", SPLIT_STATISTICS_FILE), kept)
    # A version of format 1 has no statistics, and is compared by its profile alone.
    if model and (earlier := corpus_record(Path(model), STATISTICS_FILE)):
        drift = list(_drift(kept, earlier, Path(schema.uri, SCHEMA_FILE)))
    warnings.append(describe_drift(drift))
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
