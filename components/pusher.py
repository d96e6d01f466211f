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
    set_summary,
    synthetic_origins,
    waiting_canary,
)
from components.corpus_gate import STATISTICS_FILE
from keras_transformer.data import records
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.inference.loading import inherited_fields
from serving.canary import publish_canary, refuse_canary
from serving.errors import ServingError
from serving.manifest import extra_asset, read_manifest
from serving.versions import list_versions, publish


@component
def Pusher(
    saved_model: InputArtifact[Model],
    examples: InputArtifact[Examples],
    served: InputArtifact[ServedVersion],
    corpus_approval: InputArtifact[CorpusApproval],
    model_blessing: InputArtifact[ModelBlessing],
    infra_blessing: InputArtifact[InfraBlessing],
    pushed_model: OutputArtifact[PushedModel],
    versions_dir: Parameter[str],
    provenance: Parameter[str],
    run_id: Parameter[str],
    base_model: InputArtifact[Model] = None,
    canary: Parameter[bool] = False,
) -> None:
    """`provenance` is a JSON object that goes into the version's manifest."""
    pushed_model.set_int_custom_property("pushed", 0)
    model, versions = model_folder(saved_model), Path(versions_dir)
    if is_refusal(model_blessing) and (waiting := waiting_canary(model, served)):
        refuse_canary(waiting, read_summary(model_blessing))
    if not (is_model_blessed(model_blessing) and is_infra_validated(infra_blessing)):
        set_summary(pushed_model, "nothing")
        return

    compared_with = served.get_int_custom_property("version")
    if max(list_versions(versions), default=0) != compared_with:
        raise ServingError(
            f"{versions} changed during this run, so the gate compared with a model that is "
            "no longer served. Run again: training comes from the cache."
        )
    seen = Path(pushed_model.uri, SEEN_FILE)
    training_pairs = records.read_pairs(records.parts(Path(examples.uri), "train"))
    inherited = extra_asset(model_folder(base_model), SEEN_FILE) if base_model else None
    write_seen((pair.source for pair in training_pairs), seen, inherited)
    assets = seen, *(Path(corpus_approval.uri, name) for name in (PROFILE_FILE, STATISTICS_FILE))
    manifest = {
        **json.loads(provenance),
        "base_model_id": base_model.get_string_custom_property("model_id") if base_model else None,
        **inherited_fields(model_folder(base_model) if base_model else None),
        "data_checksums": json.loads(examples.get_string_custom_property("checksums")),
        "synthetic_data": synthetic_origins(examples),
        "gate_checksums": json.loads(model_blessing.get_string_custom_property("checksums")),
        "scores": json.loads(model_blessing.get_string_custom_property("scores")),
        "run_id": run_id,
        "run_started": served.get_string_custom_property("found_at"),
        "artifact_id": saved_model.id,
    }
    if canary:
        destination = publish_canary(model, versions, compared_with, *assets, **manifest)
        pushed_model.set_int_custom_property("canary", int(destination.name))
    else:
        destination = publish(model, versions, compared_with + 1, *assets, **manifest)
    pushed_model.set_int_custom_property("pushed", 1)
    pushed_model.set_string_custom_property("pushed_version", destination.name)
    pushed_model.set_string_custom_property("pushed_destination", str(destination))
    set_summary(pushed_model, f"{'canary' if canary else 'version'} {destination.name}")
    if _has_ctranslate2(versions / str(compared_with)) and not _has_ctranslate2(model):
        pushed_model.set_string_custom_property(
            "warning",
            f"Unlike version {compared_with}, this release holds no CTranslate2 model, so "
            "`serve --engine ctranslate2` cannot load it. For that, set export.ctranslate2.",
        )


def _has_ctranslate2(model: Path) -> bool:
    return "ctranslate2" in read_manifest(model)
