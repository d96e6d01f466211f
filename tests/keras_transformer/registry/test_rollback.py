import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keras_transformer.errors import InputError
from keras_transformer.registry.integrity import read_weights_id
from keras_transformer.registry.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from keras_transformer.registry.registry import Registry
from publishing import publish, roll_back


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 0x40
    path.write_bytes(content)


def as_format_2(version):
    write_manifest(version, weights_id=None, file_checksums=None)


@pytest.mark.parametrize(
    ("events", "models"),
    [
        ("a b <", "a b a"),
        ("a b c < <", "a b c b a"),
        ("a b < c <", "a b a c a"),
        ("a b c < d < <", "a b c b d b a"),
        ("a b < <2", "a b a b"),
        ("a b c < < <3 <", "a b c b a c a"),
        ("a b c d <1 <3 <", "a b c d a c a"),
        ("a b c < -2 <", "a c b a"),
        ("c a b a2 < <", "c a b a2 b c"),  # The weights of version 2 went with version 4.
    ],
)
def test_rollback_never_returns_to_a_withdrawn_model_unless_told(play, events, models):
    assert play(events) == models


def test_each_version_has_a_state_and_a_copy_names_its_original(play, registry):
    play("a b c <1")
    history = registry.history()
    assert [each.state for each in history] == ["replaced", "withdrawn", "withdrawn", "served"]
    assert history[-1].manifest.restored_from == 1


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("a <", "no model from before"),
        ("a b < <", "no model from before"),
        ("a b < -1 <", "no model from before"),
        ("a b <7", "It has 1, 2"),
        ("a b <2", "is served"),
    ],
)
def test_a_rollback_that_has_nowhere_to_go_says_so(play, events, message):
    with pytest.raises(InputError, match=message):
        play(events)


@pytest.mark.parametrize(
    ("events", "withdrawn", "free"),
    [
        ("a b <", "b b2", "a a2 c"),
        ("a b < -1 -2", "b b2", "a a2"),
        ("a a2 <", "a2", "a a3"),
        ("a b b2 <1 <2", "b2", "a b b3"),
        ("a b b2 <1 -3 <2", "b2", "b b3"),
    ],
)
def test_a_withdrawal_is_of_the_weights_unless_they_are_restored(
    play, registry, events, withdrawn, free
):
    play(events)
    names = f"{withdrawn} {free}".split()
    found = [n for n in names if registry.withdrawal_of(Manifest(model_id=n, weights_id=n[0]))]
    assert found == withdrawn.split()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["release", "release", "rollback", "prune"]), max_size=12))
def test_no_model_is_served_again_once_a_rollback_has_taken_it_back(play, tmp_path_factory, events):
    registry, taken_back = Registry(tmp_path_factory.mktemp("serving") / "translator"), set()
    served = play("a", registry)
    for event, name in zip(events, "bcdefghijklm", strict=False):
        if event == "prune":
            registry.prune(2)
        elif event == "release":
            play(name, registry)
        elif any(
            each.state == "replaced" and each.manifest.model_id != served
            for each in registry.history()
        ):
            play("<", registry)
            taken_back.add(served)
        served = registry.history()[-1].manifest.model_id
        assert served not in taken_back


def test_the_rollbacks_of_an_earlier_release_are_recorded_with_their_weights(saved_model, registry):
    for number, fields in enumerate([{"model_id": "a"}, {}, {"model_id": "a", "restored_from": 1}]):
        version = shutil.copytree(saved_model, registry.versions / str(number + 1))
        write_manifest(version, **fields)
        as_format_2(version)
        if fields:
            flip_a_byte(next(version.glob("variables/*.data-*")))
    assert [each.state for each in registry.history()] == ["replaced", "withdrawn", "served"]
    registry.tidy()
    shutil.rmtree(registry.versions / "2")
    other_settings = Manifest(model_id="other", weights_id=read_manifest(saved_model).weights_id)
    assert registry.withdrawal_of(other_settings).version == 2


def test_an_export_records_the_id_of_the_weights_in_its_files(saved_model):
    assert read_manifest(saved_model).weights_id == read_weights_id(saved_model) is not None


def test_a_version_with_a_damaged_manifest_can_be_withdrawn(play, registry):
    play("a b")
    (registry.versions / "2" / MANIFEST).write_text("{")
    assert play("<") == "a ? a"
    assert play("c <") == "a ? a c a"


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [("saved_model.pb", False), ("saved_model.pb", True), ("variables/variables.index", False)],
)
def test_a_version_with_a_file_cut_off_is_broken(saved_model, registry, name, by_hand):
    publish(saved_model, registry.versions, 1)
    if by_hand:
        shutil.copytree(saved_model, registry.versions / "2")
    else:
        publish(saved_model, registry.versions, 2)
    assert registry.history()[-1].state == "served"
    os.truncate(registry.versions / "2" / name, 100)
    broken = registry.history()[-1]
    assert (broken.state, name in broken.damage) == ("broken", True)


@pytest.mark.parametrize(("is_old", "message"), [(False, "has changed"), (True, "is damaged")])
def test_a_version_with_one_byte_changed_is_never_restored(saved_model, registry, is_old, message):
    for number in (1, 2, 3):
        version = publish(saved_model, registry.versions, number, model_id=str(number))
        if is_old:
            as_format_2(version)
    flip_a_byte(next(registry.versions.glob("2/variables/*.data-*")))
    with pytest.raises(InputError, match=message):
        roll_back(registry.versions, 2)
    assert [path.name for path in registry.prune(2)] == ["2"]
    publish(saved_model, registry.versions, 4, model_id="4")
    flip_a_byte(next(registry.versions.glob("3/variables/*.data-*")))
    _, restored, (skipped,) = registry.rollback(None, check=print)
    assert (restored, "/3/variables" in skipped) == (1, True)


def test_nothing_is_pruned_while_the_served_version_is_broken(play, registry):
    play("a b")
    (registry.versions / "2/saved_model.pb").unlink()
    with pytest.raises(InputError, match="Roll back first"):
        registry.prune(1)
    assert play("<") == "a b a"


@pytest.mark.parametrize(
    ("events", "keep", "models"),
    [("a b c", 2, "b c"), ("a b c", 9, "a b c"), ("a b c <", 2, "a b"), ("a b c <", 1, "b")],
)
def test_prune_keeps_the_served_version_and_then_what_could_be_restored(
    play, registry, events, keep, models
):
    play(events)
    registry.prune(keep)
    assert play("") == models
    assert all(path.name.isdigit() for path in registry.versions.iterdir())


def test_prune_leaves_the_last_canary_and_what_it_did_not_write(play, registry, exported):
    shutil.copytree(exported, registry.versions / "1")
    play("b c D E")
    assert [path.name for path in registry.prune(1)] == ["2", "1"]
    assert play("!") == "? c e"
