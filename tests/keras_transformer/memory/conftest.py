import json

import pytest

import keras_transformer as kt


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def remember(tmp_path):
    """Each pair may have a context third."""

    def remember(*pairs, name="memory.jsonl", target="de"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        rows = (dict(zip(("en", target, "context"), pair, strict=False)) for pair in pairs)
        (tmp_path / name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return kt.Memory(tmp_path / name, source="en", target=target)

    return remember
