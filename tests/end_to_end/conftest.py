import pytest

from keras_transformer.storage.workdir import Workdir
from processes import Command
from publishing import publish
from services import Minio, google_storage

SMALL = """
extends = "demo"
model.layers = 1
decode = { beam_size = 2, max_extra_tokens = 6 }
gate = { min_bleu = 0.0, max_fault_rise = 1.0 }

[train]
max_steps = 60
warmup_steps = 20
checkpoint_steps = 20
precision = "float32"
"""


def pytest_itemcollected(item):
    """Pytest calls this only for the tests of this folder."""
    item.add_marker("slow")


@pytest.fixture(scope="session")
def small(tmp_path_factory, corpus):
    """The options of a run that learns a little, quickly."""
    path = tmp_path_factory.mktemp("config") / "small.toml"
    path.write_text(f'{SMALL}\n[data]\ndir = "{corpus.files.location}"')
    return "--config", path


@pytest.fixture(scope="session")
def plain_release(small, tmp_path_factory):
    """What that run gives on one machine, in one process, with nothing in its way."""
    workdir = Workdir(tmp_path_factory.mktemp("plain"))
    Command("run", *small, "--workdir", workdir.root).succeed()
    return workdir.versions / "1"


@pytest.fixture
def serving_workdir(saved_model, tmp_path):
    """A work folder that serves an untrained model as version 1."""
    workdir = Workdir(tmp_path / "workdir")
    publish(saved_model, workdir.versions, 1)
    return workdir


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    server.start()
    yield server
    server.stop()


class Bucket(str):
    """An address, with the `environment` in which it can be reached."""


@pytest.fixture
def bucket(minio, request, monkeypatch):
    """A new one. Its parameter is the scheme."""
    scheme = getattr(request, "param", "s3")
    address = Bucket(f"{scheme}://{minio.new_bucket(is_public=scheme == 'gs')}")
    with google_storage(minio) as google:
        address.environment = minio.environment | google | {"NO_PROXY": "127.0.0.1"}
        for name, value in address.environment.items():
            monkeypatch.setenv(name, value)
        yield address
