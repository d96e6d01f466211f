import shutil

import ml_metadata
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from keras_transformer.inference.loading import vocabulary_path
from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.workdir import Workdir
from processes import Command


def test_a_fine_tuned_model_is_released_only_if_the_first_domain_holds(
    small, plain_release, corpus, tmp_path
):
    workdir, base = Workdir(tmp_path / "workdir"), read_manifest(plain_release).stored()
    shutil.copytree(plain_release, workdir.versions / "1")
    questions = tmp_path / "questions.tsv"
    pairs = [(source[:-1], target[:-1]) for source, target in corpus.train][:2000]
    questions.write_text("".join(f"{source}?\t{target}?\n" for source, target in pairs))

    def fine_tune(floor):
        changes = [
            f"train.init_from={plain_release}",
            "data.held_out_share=0.05",
            f"gate.sets.statements.path={corpus.files.location}/val",
            f"gate.sets.statements.min_bleu={floor}",
        ]
        options = "--data", questions, "--workdir", workdir.root
        return Command("run", *small, *options, *(f"--set={each}" for each in changes)).wait()

    refused = fine_tune(floor=99)
    assert (refused.status, "statements BLEU" in refused.output) == (3, True), refused
    assert list(list_versions(workdir.versions)) == [1]

    assert fine_tune(floor=1).status == 0
    tuned = read_manifest(workdir.versions / "2").stored()
    assert tuned["base_model_id"] == base["model_id"]
    assert tuned["scores"]["bleu"]["validation"] > tuned["scores"]["served"]["bleu"]
    assert len(tuned["gate_checksums"]) == 2
    assert len({vocabulary_path(path).read_bytes() for path in workdir.versions.iterdir()}) == 1

    store = ml_metadata.MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
    trainer = store.get_context_by_type_and_name("node", "small.Trainer")
    (training,) = (
        run
        for run in store.get_executions_by_context(trainer.id)
        if run.last_known_state == run.COMPLETE
    )
    events = store.get_events_by_execution_ids([training.id])
    (edge,) = (event for event in events if event.path.steps[0].key == "base_model")
    (artifact,) = store.get_artifacts_by_id([edge.artifact_id])
    assert artifact.custom_properties["model_id"].string_value == base["model_id"]
