"""Each component's function is called with real artifacts and no orchestrator."""

import json
import shutil

import apache_beam as beam
import pytest
from tfx.types import standard_artifacts as standard

from components.artifacts import (
    ServedVersion,
    model_folder,
)
from components.corpus_example_gen import CorpusExampleGen
from components.served_model import ServedModel
from keras_transformer.config.settings import DataSettings
from keras_transformer.storage.workdir import Workdir


@pytest.fixture
def new(tmp_path_factory):
    def new(artifact_type):
        artifact = artifact_type()
        artifact.uri = str(tmp_path_factory.mktemp(artifact_type.__name__))
        return artifact

    return new


@pytest.fixture
def candidate(new, saved_model):
    artifact = new(standard.Model)
    shutil.copytree(saved_model, model_folder(artifact))
    return artifact


@pytest.fixture
def local_beam():
    return lambda: beam.Pipeline("FnApiRunner")


@pytest.fixture
def ingest(new, local_beam):
    def ingest(folder, target="de", **clean):
        examples = new(standard.Examples)
        settings = DataSettings(dir=str(folder), target=target).model_dump_json()
        CorpusExampleGen.test_call(examples, settings, json.dumps(clean), "", local_beam())
        return examples

    return ingest


@pytest.fixture
def versions(tmp_path):
    return Workdir(tmp_path / "workdir").versions


@pytest.fixture
def look_up(new):
    def look_up(versions):
        served = new(ServedVersion)
        ServedModel.test_call(served, str(versions.parents[1]), "")
        return served

    return look_up
