import json

import pytest

from keras_transformer.config.tf_config import current_worker
from keras_transformer.errors import InputError

WORKERS = {"worker": ["a:1", "b:1"]}


def tf_config(cluster, role, index):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}, "job": {}})


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("", (0, 1)),
        (tf_config({"chief": ["a:1"]}, "chief", 0), (0, 1)),
        (tf_config(WORKERS, "worker", 0), (0, 2)),
        (tf_config(WORKERS, "worker", 1), (1, 2)),
        (tf_config(WORKERS | {"chief": ["c:1"]}, "chief", 0), (0, 3)),
        (tf_config(WORKERS | {"chief": ["c:1"]}, "worker", 0), (1, 3)),
    ],
)
def test_the_chief_comes_first(monkeypatch, text, place):
    monkeypatch.setenv("TF_CONFIG", text)
    assert current_worker()[:2] == place


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster'", "TF_CONFIG: Invalid JSON"),
        (tf_config(WORKERS | {"ps": ["c:1"]}, "worker", 0), "cluster.ps: .*'chief' or 'worker'"),
        (tf_config(WORKERS, "worker", 2), "the type and index of an address"),
        (json.dumps({"cluster": WORKERS}), "the type and index of an address"),
        (tf_config({"chief": ["a:1", "b:1"]}, "chief", 0), "2 chiefs"),
        (tf_config({"worker": ["a:1", "b"]}, "worker", 0), "'b' is not HOST:PORT"),
    ],
)
def test_a_cluster_that_cannot_train_is_refused(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match=message):
        current_worker()
