import errno
import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import pytest

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    read_manifest,
    write_manifest,
)
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import list_versions
from keras_transformer.storage.atomic import atomic_folder


def test_versions_are_whole_number_folders_in_numeric_order(tmp_path):
    for name in ("10", "9", "3.tmp", "²", ".unfinished-1"):
        (tmp_path / name).mkdir()
    (tmp_path / "11").touch()
    assert list(list_versions(tmp_path)) == [9, 10]


def test_a_published_version_has_the_files_and_both_manifests(exported, registry):
    write_manifest(exported, model_id="a", ticket="added by a user")
    version = registry.release(exported, 0, languages="en-de")
    assert (version / "saved_model.pb").read_text() == "graph"
    manifest = json.loads((version / MANIFEST).read_text())
    assert datetime.fromisoformat(manifest.pop("released_at")) <= datetime.now(timezone.utc)
    assert manifest == {
        "format_version": 4,
        "model_id": "a",
        "ticket": "added by a user",
        "languages": "en-de",
        "file_sizes": {"saved_model.pb": 5},
        "file_checksums": {"saved_model.pb": hashlib.sha256(b"graph").hexdigest()},
    }


def test_no_version_shows_during_or_after_a_failed_copy(exported, registry, monkeypatch):
    copyfile, seen = shutil.copyfile, []

    def copy_then_fail(*arguments):
        copyfile(*arguments)
        seen.append(list_versions(registry.versions))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", copy_then_fail)
    with pytest.raises(OSError, match=r"^\[Errno 28\] No space left on device$"):
        registry.release(exported, 0)
    assert seen == [{}]
    assert not list(registry.versions.iterdir())


def test_of_releases_at_once_one_wins_and_the_others_are_told_why(exported, registry):
    def release(name):
        return Registry(registry.versions).release(exported, 0, run_id=name)

    with ThreadPoolExecutor(8) as pool:
        attempts = {name: pool.submit(release, name) for name in "abcdefgh"}
    (winner,) = (name for name, attempt in attempts.items() if not attempt.exception())
    del attempts[winner]
    assert all("Another version appeared" in str(each.exception()) for each in attempts.values())
    assert [each.manifest.run_id for each in registry.history()] == [winner]


def test_a_folder_that_appears_meanwhile_is_not_replaced(exported, tmp_path):
    with pytest.raises(InputError, match="appeared while"), atomic_folder(tmp_path / "1"):
        shutil.copytree(exported, tmp_path / "1")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "model"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, f"format version {FORMAT_VERSION + 1}"),
        ({"format_version": 2, "restored_from": "one"}, "is damaged: restored_from"),
    ],
)
def test_a_manifest_that_cannot_be_understood_is_refused(exported, fields, message):
    write_manifest(exported)
    (exported / MANIFEST).write_text(json.dumps(fields))
    with pytest.raises(InputError, match=message):
        read_manifest(exported)


def test_damaged_records_are_named(play, registry):
    play("a")
    (registry.versions.with_name("translator-records") / "records.json").write_text("{")
    with pytest.raises(InputError, match=r"records\.json is damaged"):
        play("b")
