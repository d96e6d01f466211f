"""Pusher: publishes a release by rename. TFX's own copies in place, where a server sees half."""

import json
import tempfile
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
    read_checksums,
    read_spans,
    read_summary,
    registry_of,
    set_summary,
    synthetic_origins,
)
from components.judgement import read_judgement, set_scores
from keras_transformer.data.cleaning.overlap import SEEN_FILE
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.registry.buckets import model_path
from keras_transformer.registry.corpus_records import STATISTICS_FILE, corpus_record
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.stages.release import release_model, write_training_sources
from keras_transformer.storage.atomic import copy_folder
from keras_transformer.storage.mirror import fetch, location_of


@component
def Pusher(
    saved_model: InputArtifact[Model],
    served: InputArtifact[ServedVersion],
    model_blessing: InputArtifact[ModelBlessing],
    pushed_model: OutputArtifact[PushedModel],
    infra_blessing: InputArtifact[InfraBlessing] = None,
    required_blessing: InputArtifact[ModelBlessing] = None,
    examples: InputArtifact[Examples] = None,
    corpus_approval: InputArtifact[CorpusApproval] = None,
    base_model: InputArtifact[Model] = None,
    provenance: Parameter[str] = "{}",
    run_id: Parameter[str] = None,
    canary: Parameter[bool] = False,
) -> None:
    """Every blessing that it is given must bless. `provenance` is JSON for the manifest."""
    pushed_model.set_int_custom_property("pushed", 0)
    model, registry = model_folder(saved_model), registry_of(served)
    checks = [each for each in (model_blessing, required_blessing) if each]
    for refusal in filter(is_refusal, checks):
        registry.refuse_canary(read_manifest(model), read_summary(refusal))
    is_servable = not infra_blessing or is_infra_validated(infra_blessing)
    if not (is_servable and all(map(is_model_blessed, checks))):
        set_summary(pushed_model, "nothing")
        return

    judgement, replacing = read_judgement(model_blessing), served.get_int_custom_property("version")
    lineage = json.loads(provenance) | {
        "gate_checksums": read_checksums(model_blessing),
        "run_id": run_id,
        "run_started": served.get_string_custom_property("found_at"),
        "artifact_id": saved_model.id,
    }
    with tempfile.TemporaryDirectory(dir=pushed_model.uri) as scratch:
        if origin := saved_model.get_string_custom_property("copied_from"):
            # The corpus has only judged it. What it learned from is known only where it came from.
            lineage["gate_checksums"] |= read_checksums(examples) if examples else {}
            lineage["released_from"] = origin
            records = [*filter(None, [corpus_record(model_path(origin), SEEN_FILE)])]
        else:
            lineage |= _training_lineage(examples, base_model)
            if examples and lineage.get("config", {}).get("train", {}).get("max_steps") != 0:
                inherited = read_manifest(model_folder(base_model)).spans if base_model else {}
                if spans := inherited | read_spans(examples):
                    lineage["spans"] = spans
                    pushed_model.set_string_custom_property("spans", json.dumps(spans))
            records = _training_records(examples, corpus_approval, base_model, Path(scratch))
        destination, warning = release_model(
            model, judgement, registry, replacing, records, canary, lineage
        )
    copy_folder(fetch(destination), Path(pushed_model.uri))  # As TFX's own Pusher leaves it.
    if judgement:
        set_scores(pushed_model, judgement.scores)
    if canary:
        pushed_model.set_int_custom_property("canary", int(destination.name))
    pushed_model.set_int_custom_property("pushed", 1)
    pushed_model.set_string_custom_property("pushed_version", destination.name)
    pushed_model.set_string_custom_property("pushed_destination", location_of(destination))
    set_summary(pushed_model, f"{'canary' if canary else 'version'} {destination.name}")
    pushed_model.set_string_custom_property("warning", warning)


def _training_lineage(examples: Examples | None, base_model: Model | None) -> dict[str, object]:
    return {
        "base_model_id": base_model.get_string_custom_property("model_id") if base_model else None,
        "data_checksums": read_checksums(examples) if examples else {},
        "synthetic_data": synthetic_origins(examples) if examples else {},
    }


def _training_records(
    examples: Examples | None,
    approval: CorpusApproval | None,
    base_model: Model | None,
    scratch: Path,
) -> list[Path]:
    """What later runs need to know of the corpus. It is kept beside the version."""
    records = [Path(approval.uri, n) for n in (PROFILE_FILE, STATISTICS_FILE)] if approval else []
    if examples:
        base = (
            model_path(base_model.get_string_custom_property("copied_from")) if base_model else None
        )
        records.append(write_training_sources(Path(examples.uri), base, scratch))
    return records
