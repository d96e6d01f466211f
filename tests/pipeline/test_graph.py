import json
import os
import shutil

import pytest

import keras_transformer as kt
from keras_transformer.config.settings import PipelineSettings
from keras_transformer.errors import InputError
from keras_transformer.stages.job import Job, load_config
from keras_transformer.storage.workdir import Workdir
from pipeline.beam_options import require_known_beam_options
from pipeline.cache_keys import CacheKeys
from pipeline.graph import create_pipeline
from pipeline.runner import STAGES, local_pipeline

# These run every time, and so does all that takes their outputs.
UNCACHED = {"ServedModel", "RejectList", "ServingValidator"}
SYNTHETIC = "back_translation.text=val.de", "distillation.teacher=teacher"


@pytest.fixture
def parameters(write_corpus, tmp_path):
    """What each component is given, which is what TFX's cache goes by."""
    folder = write_corpus()

    def parameters(*changes):
        config = load_config("demo", data=folder, changes=changes)
        job = Job("my run", config, kt.load_corpus("demo", folder).files, Workdir(tmp_path))
        return {node.id: dict(node.exec_properties) for node in local_pipeline(job).components}

    return parameters


def changed(before, after):
    return {name for name in before if before[name] != after[name]} - UNCACHED - {"Pusher"}


def test_every_component_has_a_stage_on_the_screen(parameters):
    named = parameters("back_translation.text=val.de", "back_translation.model=x")
    assert {*parameters(*SYNTHETIC), *named} == set(STAGES) - {
        "BaseModel",
        "CandidateImporter",
        "ValidationScorer",
    }
    assert not {"TargetText", "BackTranslator", "SourceText", "Distiller"} & set(parameters())


@pytest.mark.parametrize(
    ("change", "components"),
    [
        ("back_translation.weight=2.0", "Trainer"),
        ("back_translation.beam_size=2", "BackTranslator"),
        ("back_translation.reverse_steps=5", "ReverseTrainer"),
        ("distillation.teacher=other", "Teacher CorpusGate"),
        ("decode.beam_size=2", "Exporter"),
        ("gate.min_bleu=1", "BleuEvaluator"),
    ],
)
def test_a_setting_translates_nothing_again_without_need(parameters, change, components):
    before, after = parameters(*SYNTHETIC), parameters(*SYNTHETIC, change)
    assert changed(before, after) == set(components.split())


def test_an_edit_of_the_text_or_of_the_teacher_is_seen(parameters, tmp_path):
    changes = f"back_translation.text={tmp_path}/text", f"distillation.teacher={tmp_path}/teacher"
    (tmp_path / "teacher").mkdir()
    (tmp_path / "text").write_text("Eins")
    for path, component in (("text", "TargetText"), ("teacher/weights", "Teacher")):
        before = parameters(*changes)
        (tmp_path / path).write_text("Zwei")
        assert changed(before, parameters(*changes)) == {component}


def test_only_the_uncached_components_differ_between_runs(parameters):
    before, after = parameters(), parameters()
    assert {name for name in before if before[name] != after[name]} == UNCACHED


@pytest.mark.parametrize(
    ("change", "components"),
    [
        ("gate.min_bleu=1", "BleuEvaluator"),
        ("decode.beam_size=2", "Exporter"),
        ("export.ctranslate2=int8", "Exporter"),
        ("release.canary=true", "BleuEvaluator"),
        ("train.learning_rate=0.1", "Trainer"),
        ("clean.max_dropped_share=0.5", "CorpusGate"),
        ("clean.drop=[]", "CorpusExampleGen CorpusSchema"),
        ("gate.metric=chrf", "Trainer BleuEvaluator"),
        ("vocabulary.size=500", "Vocabulary"),
    ],
)
def test_a_setting_reaches_only_the_components_that_use_it(parameters, change, components):
    assert changed(parameters(), parameters(change)) == set(components.split())


def test_a_users_corpus_is_not_recorded_as_the_recipes(parameters, tmp_path):
    data = json.loads(parameters()["Pusher"]["provenance"])["config"]["data"]
    assert (data["dataset"], data["dir"]) == (None, str(tmp_path / "corpus"))


def test_an_edit_of_the_same_size_and_time_is_seen(parameters, tmp_path):
    before, path = parameters(), tmp_path / "corpus/train.en"
    stat = path.stat()
    path.write_bytes(path.read_bytes().replace(b"dog", b"cat"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert changed(before, parameters()) == {"CorpusExampleGen"}


def test_deleted_artifacts_are_not_taken_from_the_cache(parameters, tmp_path):
    before = parameters()
    shutil.rmtree(tmp_path / "artifacts")
    assert "CorpusExampleGen" in changed(before, parameters())


def test_a_components_beam_options_come_after_the_pipelines(write_corpus, tmp_path):
    changes = ['pipeline.beam_options=["--a"]', 'pipeline.component_beam_options.Tokenize=["--b"]']
    config, files = (
        load_config("demo", changes=changes),
        kt.load_corpus("demo", write_corpus()).files,
    )
    pipeline = local_pipeline(Job("run", config, files, Workdir(tmp_path), cached=False))
    specs = {node.id: node.executor_spec for node in pipeline.components}
    assert specs["Tokenize"].beam_pipeline_args[-2:] == ["--a", "--b"]
    assert specs["StatisticsGen"].beam_pipeline_args[-1] == "--a"
    assert not pipeline.enable_cache


def test_a_run_that_releases_nothing_has_a_scorer_under_its_own_name(write_corpus, tmp_path):
    config = load_config("demo", data=write_corpus(), changes=["export.ctranslate2=int8"])
    graph = create_pipeline(
        "run", config, Workdir(tmp_path), "", CacheKeys(), cached=False, resume=True, release=False
    )
    names = {node.id for node in graph.components}
    assert names & {"ValidationScorer", "BleuEvaluator", "Pusher"} == {"ValidationScorer"}
    (exporter,) = (node for node in graph.components if node.id == "Exporter")
    assert not exporter.exec_properties.get("ctranslate2")  # A variation may not convert.


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"beam_options": ["--direct_num_worker_s=2"]}, "no option --direct_num_worker_s"),
        ({"component_beam_options": {"Tokenize": ["--workers", "2"]}}, "no option --workers"),
        ({"beam_options": ["--runner=Flnk"]}, "no such runner"),
    ],
)
def test_an_option_that_beam_would_discard_is_refused(settings, message):
    dask = "--runner=apache_beam.runners.dask.dask_runner.DaskRunner", "--dask_npartitions=2"
    require_known_beam_options(PipelineSettings(beam_options=[*dask, "--direct_num_workers=2"]))
    with pytest.raises(InputError, match=message):
        require_known_beam_options(PipelineSettings(**settings))
