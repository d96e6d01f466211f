"""Pusher: publishes a release by rename. TFX's own copies in place, where a server sees half."""

import json
from pathlib import Path

from tfx.components.util.model_utils import is_infra_validated, is_model_blessed
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples, InfraBlessing, Model, ModelBlessing, PushedModel

from components.artifacts import (
    CorpusApproval,
    ServedVersion,
    is_refusal,
    model_folder,
    read_summary,
    registry_of,
    set_summary,
    synthetic_origins,
)
from components.judgement import read_judgement
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.registry.corpus_records import STATISTICS_FILE
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.release import release_model, write_training_sources


@component
def Pusher(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    corpus_approval: InputArtifact[CorpusApproval],
    model_blessing: InputArtifact[ModelBlessing],
    infra_blessing: InputArtifact[InfraBlessing],
    pushed_model: OutputArtifact[PushedModel],
    provenance: Parameter[str],
    run_id: Parameter[str],
    base_model: InputArtifact[Model] = None,
    canary: Parameter[bool] = False,
) -> None:
    """`provenance` is a JSON object that goes into the version's manifest."""
    pushed_model.set_int_custom_property("pushed", 0)
    model, registry = model_folder(saved_model), registry_of(served)
    if is_refusal(model_blessing):
        registry.refuse_canary(read_manifest(model), read_summary(model_blessing))
    if not (is_model_blessed(model_blessing) and is_infra_validated(infra_blessing)):
        set_summary(pushed_model, "nothing")
        return

    base = base_model and Path(base_model.get_string_custom_property("copied_from"))
    seen = write_training_sources(Path(examples.uri), base, Path(pushed_model.uri))
    records = seen, *(Path(corpus_approval.uri, name) for name in (PROFILE_FILE, STATISTICS_FILE))
    lineage = json.loads(provenance) | {
        "base_model_id": base_model.get_string_custom_property("model_id") if base_model else None,
        "data_checksums": json.loads(examples.get_string_custom_property("checksums")),
        "synthetic_data": synthetic_origins(examples),
        "gate_checksums": json.loads(model_blessing.get_string_custom_property("checksums")),
        "run_id": run_id,
        "run_started": served.get_string_custom_property("found_at"),
        "artifact_id": saved_model.id,
    }
    judgement, replacing = read_judgement(model_blessing), served.get_int_custom_property("version")
    destination, warning = release_model(
        model, judgement, registry, replacing, records, canary, lineage
    )
    if canary:
        pushed_model.set_int_custom_property("canary", int(destination.name))
    pushed_model.set_int_custom_property("pushed", 1)
    pushed_model.set_string_custom_property("pushed_version", destination.name)
    pushed_model.set_string_custom_property("pushed_destination", str(destination))
    set_summary(pushed_model, f"{'canary' if canary else 'version'} {destination.name}")
    pushed_model.set_string_custom_property("warning", warning)
