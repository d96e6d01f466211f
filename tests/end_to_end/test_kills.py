"""`kill -9` at one point after another of the same run, each time followed by the same command."""

import signal
from collections import Counter

import ml_metadata
from tfx.orchestration.metadata import sqlite_metadata_connection_config

from keras_transformer.registry.manifest import read_manifest
from keras_transformer.registry.versions import list_versions
from keras_transformer.training.checkpoints import IDENTITY_FILE
from processes import Command, content, kill

CHECKPOINTS = "keras_transformer.training.checkpoints:Checkpoints"
LAUNCHER = "tfx.orchestration.portable.launcher:Launcher"


def at(function, call=1):
    return [(function, call, kill)]


def within(function, call=1):
    return [(function, call, None)]


REGISTRY = "keras_transformer.registry.registry:Registry"
POINTS = {
    "cleaning": at("keras_transformer.data.cleaning.rules:reason_to_drop", 100),
    "storing pairs": at("keras_transformer.data.records:_text_example", 1000),
    "writing statistics": at("components.statistics_gen:write_file", 2),
    "saving the vocabulary": at("keras_transformer.text.tokenizer:Tokenizer.save"),
    "tokenizing": at("keras_transformer.data.records:_id_example", 1000),
    "recording a finished stage": within("components.tokenize:set_summary")
    + at(f"{LAUNCHER}._publish_successful_execution"),
    "the middle of the second checkpoint": within(f"{CHECKPOINTS}.save", 2)
    + at("numpy.lib.format:write_array", 30),
    "between checkpoints": at("keras_transformer.training.reporter:Reporter._report_window", 2),
    "saving the trained model": at("keras_transformer.text.tokenizer:Tokenizer.save"),
    "exporting": at("keras_transformer.export.saved_model:write_manifest"),
    "the gate": at("keras_transformer.inference.saved_model_engine:SavedModelEngine.translate", 2),
    "validating": at("keras_transformer.export.validation:check_in_bare_session"),
    "the middle of the push": within(f"{REGISTRY}.release") + at("shutil:copyfile", 2),
}
AFTER_THE_PUSH = at("components.pusher:set_summary")
CACHED = ("CorpusExampleGen", "StatisticsGen", "Vocabulary", "Tokenize", "Trainer", "Exporter")


def completions(workdir):
    store = ml_metadata.MetadataStore(sqlite_metadata_connection_config(str(workdir.metadata)))
    return Counter(
        node.name.partition(".")[2]
        for node in store.get_contexts_by_type("node")
        for execution in store.get_executions_by_context(node.id)
        if execution.last_known_state == execution.COMPLETE
    )


def test_a_run_killed_at_every_stage_releases_the_same_model_once(
    small, serving_workdir, plain_release
):
    command, versions = (
        ("run", *small, "--workdir", serving_workdir.root),
        serving_workdir.versions,
    )
    served, checkpoints = content(versions / "1"), {}
    for point, faults in POINTS.items():
        status, output = Command(*command, faults=faults).wait()
        assert status == -signal.SIGKILL, (point, output)
        assert (list(list_versions(versions)), content(versions / "1")) == ([1], served), point
        files = {path.name for path in serving_workdir.checkpoints.glob("*/*")}
        checkpoints[point] = sorted(files - {IDENTITY_FILE})
    assert checkpoints["the middle of the second checkpoint"] == ["step-00000020.npz", "unfinished"]
    assert checkpoints["between checkpoints"] == ["step-00000020.npz", "step-00000040.npz"]
    assert list(versions.glob(".unfinished-*/*"))

    assert Command(*command, faults=AFTER_THE_PUSH).wait().status == -signal.SIGKILL
    output = Command(*command).succeed()

    assert "60 steps (from step 60)" in output
    assert "already released, as version 2" in output
    assert list(list_versions(versions)) == [1, 2]
    assert read_manifest(versions / "2").model_id == read_manifest(plain_release).model_id
    assert [completions(serving_workdir)[component] for component in CACHED] == [1] * len(CACHED)
