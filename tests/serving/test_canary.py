import shutil

import pytest

from keras_transformer.errors import ServingError
from keras_transformer.registry.canary import (
    choose_promotion,
    promote_canary,
    publish_canary,
    read_canaries,
)
from keras_transformer.registry.manifest import MANIFEST, write_manifest
from keras_transformer.registry.versions import (
    canary_folder,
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
    return tmp_path / "translator"


def play(base, events):
    """A letter releases that model, and a capital makes it a canary. `!` promotes, `<` rolls back.

    Gives the model of each version.
    """
    model = base.with_name("model")
    for event in events:
        served, manifest = max(list_versions(base), default=0), {"model_id": event.lower()}
        if event.islower():
            publish(model, base, served + 1, **manifest)
        elif event.isupper():
            publish_canary(model, base, served, **manifest, run_id=f"run {event}")
        elif event == "!":
            promote_canary(choose_promotion(base), base)
        else:
            republish(choose_rollback(base, None))
    return "".join(release.manifest["model_id"] for release in read_history(base))


@pytest.mark.parametrize(
    ("events", "models", "states"),
    [
        ("A", "", "waiting"),
        ("A!", "a", "promoted"),
        ("aB", "a", "waiting"),
        ("aBC!", "ac", "replaced promoted"),
        ("aB!C", "ab", "promoted waiting"),
        ("aBc", "ac", "outdated"),
        ("abC<", "aba", "outdated"),
        ("abC<C!", "abac", "replaced promoted"),
        ("aB!<", "aba", "promoted"),
        ("aB!c<", "abcb", "promoted"),
    ],
)
def test_a_canary_is_served_only_once_it_is_promoted(base, events, models, states):
    assert play(base, events) == models
    assert [canary.state for canary in read_canaries(base)] == states.split()


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("a", "translator-canary has no canary"),
        ("aB!", "Canary 1 was already promoted, as version 2"),
        ("aB!<", "Canary 1 was already promoted, as version 2"),
        ("Ab", "did not compare canary 1 with what is now served"),
        ("aBc", "did not compare canary 1 with what is now served"),
        ("abC<", "did not compare canary 1 with what is now served"),
    ],
)
def test_a_promotion_that_the_gate_does_not_vouch_for_is_refused(base, events, message):
    before = play(base, events)
    with pytest.raises(ServingError, match=message):
        play(base, "!")
    assert play(base, "") == before


def test_a_promoted_version_leads_back_to_its_canary_and_run(base):
    play(base, "aBC!")
    manifest, canary = read_history(base)[-1].manifest, read_canaries(base)[-1]
    assert manifest["promoted_from"]["canary"] == 2
    assert manifest["promoted_from"]["released_at"] == canary.manifest["released_at"]
    assert manifest["compared_with"] == {"version": 1, "model_id": "a"}
    assert manifest["run_id"] == "run C"


@pytest.mark.parametrize("name", ["saved_model.pb", MANIFEST])
def test_a_broken_canary_is_refused_and_no_earlier_one_takes_its_place(base, name):
    play(base, "aBC")
    (canary_folder(base) / "2" / name).write_text("{")
    with pytest.raises(ServingError, match="Canary 2 is broken"):
        play(base, "!")
    assert play(base, "D!") == "ad"


def test_a_canary_that_was_copied_in_by_hand_is_refused(base):
    publish(base.with_name("model"), canary_folder(base), 1)
    with pytest.raises(ServingError, match="The gate did not compare"):
        play(base, "!")


def test_a_release_that_comes_during_a_promotion_is_not_overtaken(base):
    play(base, "aB")
    canary = choose_promotion(base)
    play(base, "c")
    with pytest.raises(ServingError, match="has just changed"):
        promote_canary(canary, base)
    assert play(base, "") == "ac"


def test_numbers_that_come_again_after_a_deletion_mislead_nothing(base):
    play(base, "aB!")
    shutil.rmtree(canary_folder(base))
    play(base, "C")
    assert choose_promotion(base).number == 1
    write_manifest(base / "2", model_id="another")
    assert read_canaries(base)[0].state == "outdated"
