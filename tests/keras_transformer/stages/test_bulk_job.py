import shutil

import pytest

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import write_manifest
from keras_transformer.stages.bulk import BulkJob


@pytest.fixture
def job(saved_model, tmp_path):
    def make(name, content, model=saved_model, engine=None):
        (tmp_path / name).write_bytes(content)
        return BulkJob(model, str(tmp_path / name), tmp_path / "out", engine, "text")

    return make


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"A dog.\n\xff\n", "a.txt, line 2: not utf-8"),
        ("a.txt", "A dog.\n".encode("utf-16"), "It is UTF-16"),
        ("a.txt", b'{"text": "A"}\n{"text": "B"}\n', "name it .jsonl"),
        ("a.po", b'msgid "A"\nmsgstr ""\n', "use `translate` with --format po"),
        ("a.jsonl", b'{"text": "A"}\n{"text": \n', "a.jsonl, line 2: not JSON"),
        ("a.jsonl", b'{"source": "A"}\n', "line 1: no object with a string in 'text'"),
        ("a.jsonl", b'{"text": "A", "translation": "B"}', "already has the key 'translation'"),
    ],
)
def test_bad_input_is_refused_before_any_work(job, tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        job(name, content)
    assert not (tmp_path / "out").exists()


def test_a_folder_never_mixes_two_jobs(job, saved_model, tmp_path):
    job("a.txt", b"A dog.\n").start()
    assert job("moved.txt", b"A dog.\n").part_names == ["part-0000000.txt"]
    with pytest.raises(InputError, match="begun on other input"):
        job("a.txt", b"A cat.\n")
    write_manifest(other := shutil.copytree(saved_model, tmp_path / "other"), model_id="other")
    with pytest.raises(InputError, match=f"To go on, pass --model {saved_model}"):
        job("a.txt", b"A dog.\n", other)
    with pytest.raises(InputError, match="holds no CTranslate2 model"):
        job("a.txt", b"A dog.\n", engine="ctranslate2")
