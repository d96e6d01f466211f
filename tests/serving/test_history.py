import os
import shutil

import pytest

from keras_transformer.errors import ServingError
from keras_transformer.registry.manifest import MANIFEST
from keras_transformer.registry.versions import (
    choose_rollback,
    list_versions,
    publish,
    read_history,
    republish,
)


@pytest.fixture
def base(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/saved_model.pb").touch()
    return tmp_path / "versions"


def play(base, events):
    """A letter releases that model, `<` rolls back, and a digit rolls back to that version."""
    for event in events:
        if event.isalpha():
            version = max(list_versions(base), default=0) + 1
            publish(base.with_name("model"), base, version, model_id=event)
        else:
            republish(choose_rollback(base, None if event == "<" else int(event)))
    return "".join(release.manifest.get("model_id", "?") for release in read_history(base))


@pytest.mark.parametrize(
    ("events", "models"),
    [
        ("ab<", "aba"),
        ("abc<<", "abcba"),
        ("ab<c<", "abaca"),
        ("abc<d<<", "abcbdba"),
        ("ab<2", "abab"),
        ("abc<<3<", "abcbaca"),
        ("abcd13<", "abcdaca"),
    ],
)
def test_rollback_never_returns_to_a_withdrawn_model_unless_told(base, events, models):
    assert play(base, events) == models


def test_each_version_has_a_state_and_a_copy_names_its_original(base):
    play(base, "abc1")
    history = read_history(base)
    assert [release.state for release in history] == [
        "replaced",
        "withdrawn",
        "withdrawn",
        "served",
    ]
    assert history[-1].manifest["restored_from"] == 1


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("a<", "no model from before"),
        ("ab<<", "no model from before"),
        ("ab7", "It has 1, 2"),
        ("ab2", "is served"),
    ],
)
def test_a_rollback_that_has_nowhere_to_go_says_so(base, events, message):
    with pytest.raises(ServingError, match=message):
        play(base, events)


def test_a_version_with_a_damaged_manifest_can_be_withdrawn(base):
    play(base, "ab")
    (base / "2" / MANIFEST).write_text("{")
    assert play(base, "<") == "a?a"
    assert play(base, "c<") == "a?aca"


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [("saved_model.pb", False), ("saved_model.pb", True), ("variables/variables.index", False)],
)
def test_a_version_with_a_file_cut_off_is_broken(saved_model, tmp_path, name, by_hand):
    publish(saved_model, tmp_path, 1)
    if by_hand:
        shutil.copytree(saved_model, tmp_path / "2")
    else:
        publish(saved_model, tmp_path, 2)
    assert read_history(tmp_path)[-1].state == "served"
    os.truncate(tmp_path / "2" / name, 100)
    broken = read_history(tmp_path)[-1]
    assert (broken.state, name in broken.damage) == ("broken", True)
