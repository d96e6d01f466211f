import shutil
from datetime import datetime, timezone

import pytest

from keras_transformer.errors import ServingError
from keras_transformer.registry.manifest import read_manifest, write_manifest
from keras_transformer.registry.versions import list_versions, publish


@pytest.fixture
def exported(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/saved_model.pb").write_text("graph")
    write_manifest(tmp_path / "model", model_id="a")
    return tmp_path / "model"


def test_versions_are_whole_number_folders_in_numeric_order(tmp_path):
    for name in ("10", "9", "3.tmp", "²", ".unfinished-1"):
        (tmp_path / name).mkdir()
    (tmp_path / "11").touch()
    assert list(list_versions(tmp_path)) == [9, 10]


def test_a_published_version_has_the_files_and_both_manifests(exported, tmp_path):
    version = publish(exported, tmp_path / "base", 1, languages="en-de")
    assert (version / "saved_model.pb").read_text() == "graph"
    manifest = read_manifest(version)
    assert datetime.fromisoformat(manifest.pop("released_at")) <= datetime.now(timezone.utc)
    assert manifest == {
        "format_version": 2,
        "model_id": "a",
        "languages": "en-de",
        "file_sizes": {"saved_model.pb": 5},
    }


def test_no_version_shows_during_or_after_a_failed_copy(exported, tmp_path, monkeypatch):
    copytree, seen = shutil.copytree, []

    def copy_then_fail(*arguments, **options):
        monkeypatch.undo()
        copytree(*arguments, **options)
        seen.append(list_versions(tmp_path / "base"))
        raise OSError("No space left on device")

    monkeypatch.setattr(shutil, "copytree", copy_then_fail)
    with pytest.raises(OSError, match="No space"):
        publish(exported, tmp_path / "base", 1)
    assert seen == [{}]
    assert not list((tmp_path / "base").iterdir())


def test_a_version_is_never_replaced(exported, tmp_path):
    first = publish(exported, tmp_path / "base", 1, note="first")
    with pytest.raises(ServingError, match="already exists"):
        publish(exported, tmp_path / "base", 1, note="second")
    assert read_manifest(first)["note"] == "first"


def test_a_manifest_from_a_later_release_is_refused(exported):
    write_manifest(exported, format_version=3)
    with pytest.raises(ServingError, match="format version 3"):
        read_manifest(exported)
