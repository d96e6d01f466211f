"""CorpusSchema: the bounds that ExampleValidator holds a corpus to, and how far it may drift.

A schema inferred from the corpus itself, as TFX's SchemaGen does it, would fit any corpus.
"""

from pathlib import Path

import tensorflow_data_validation as tfdv
from tensorflow_metadata.proto.v0 import schema_pb2
from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Schema

from keras_transformer.config.settings import CleanSettings
from keras_transformer.data.records import DESCRIBED_FEATURES

SCHEMA_FILE = "schema.pbtxt"
MIN_SHARE_WITH_LETTERS = 0.5
# TFDV compares histograms of equally wide buckets. With fewer buckets, one very long sentence looks
# like drift, and with more, a corpus of a few hundred pairs does.
HISTOGRAM_BUCKETS = 40
# Jensen-Shannon. Two samples of one corpus stay under 0.1, and news is 0.37 from image captions.
MAX_LENGTH_DIVERGENCE = 0.2
MAX_SCRIPT_CHANGE = 0.1  # In any script's share of the sentences.


@component
def CorpusSchema(
    schema: OutputArtifact[Schema], clean_settings: Parameter[str], cache_key: Parameter[str]
) -> None:
    """`clean_settings` is `[clean]` as JSON."""
    settings = CleanSettings.model_validate_json(clean_settings)
    tfdv.write_schema_text(_make_schema(settings), str(Path(schema.uri, SCHEMA_FILE)))


def statistics_options() -> tfdv.StatsOptions:
    """For StatisticsGen, whose output the schema is made to judge."""
    return tfdv.StatsOptions(
        feature_allowlist=list(DESCRIBED_FEATURES), num_histogram_buckets=HISTOGRAM_BUCKETS
    )


def _make_schema(settings: CleanSettings) -> schema_pb2.Schema:
    schema = schema_pb2.Schema()
    lengths = {"jensen_shannon_divergence": {"threshold": MAX_LENGTH_DIVERGENCE}}
    for side, with_letters in (("source", MIN_SHARE_WITH_LETTERS), ("target", 0)):
        schema.feature.add(
            name=f"{side}_characters",
            type="INT",
            int_domain={"min": 1, "max": settings.max_characters},
            drift_comparator=lengths,
        )
        schema.feature.add(
            name=f"{side}_script",
            type="BYTES",
            presence={"min_fraction": with_letters},
            drift_comparator={"infinity_norm": {"threshold": MAX_SCRIPT_CHANGE}},
        )
    ratio = schema.feature.add(name="length_ratio", type="FLOAT", drift_comparator=lengths)
    if "length_ratio" in settings.drop:
        ratio.float_domain.min = 1 / settings.max_length_ratio
        ratio.float_domain.max = settings.max_length_ratio
    return schema
