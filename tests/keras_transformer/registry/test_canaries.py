import shutil

import pytest

from keras_transformer.errors import InputError
from keras_transformer.registry.manifest import MANIFEST, Manifest, write_manifest
from keras_transformer.registry.versions import list_versions
from publishing import publish


@pytest.mark.parametrize(
    ("events", "models", "states", "answering"),
    [
        ("A", "", "waiting", 1),
        ("A !", "a", "promoted", 1),
        ("a B", "a", "waiting", 1),
        ("a B C !", "a c", "replaced promoted", 2),
        ("a B ! C", "a b", "promoted waiting", 2),
        ("a B c", "a c", "outdated", 1),
        ("a b C <", "a b a", "outdated", 1),
        ("a b C < C !", "a b a c", "replaced promoted", 2),
        ("a B ! c <", "a b c b", "promoted", 1),
        ("a B ! <", "a b a", "withdrawn", None),
        ("a B C ! <", "a c a", "replaced withdrawn", None),
        ("a b B2 <", "a b a", "withdrawn", None),
        ("a B ! < C", "a b a", "withdrawn waiting", 2),
    ],
)
def test_what_is_served_and_which_canary_answers(play, registry, events, models, states, answering):
    assert play(events) == models
    assert [canary.state for canary in registry.canaries()] == states.split()
    assert max(list_versions(registry.canary_folder), default=None) == answering


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("a", "translator-canary has no canary"),
        ("a B !", "Canary 1 was already promoted, as version 2"),
        ("a B ! <", "Canary 1 was already promoted, as version 2"),
        ("a b B2 <", "Canary 1 holds a model that a rollback has withdrawn"),
        ("A b", "did not compare canary 1 with what is now served"),
        ("a B c", "did not compare canary 1 with what is now served"),
        ("a b C <", "did not compare canary 1 with what is now served"),
    ],
)
def test_a_promotion_that_the_gate_does_not_vouch_for_is_refused(play, events, message):
    before = play(events)
    with pytest.raises(InputError, match=message):
        play("!")
    assert play("") == before


def test_a_canary_whose_model_is_then_refused_stops_answering(play, registry):
    play("a B C")
    registry.refuse_canary(Manifest(model_id="d"), "another's reason")
    assert list(list_versions(registry.canary_folder)) == [1, 2]
    registry.refuse_canary(Manifest(model_id="c"), "its reason")
    assert not list_versions(registry.canary_folder)
    with pytest.raises(InputError, match="has since refused canary 2: its reason"):
        play("!")


def test_a_promoted_version_leads_back_to_its_canary_and_run(play, registry):
    play("a B C !")
    manifest, canary = registry.history()[-1].manifest, registry.canaries()[-1]
    assert manifest.promoted_from.canary == 2
    assert manifest.promoted_from.released_at == canary.manifest.released_at
    assert manifest.compared_with.stored() == {"version": 1, "model_id": "a"}
    assert manifest.run_id == "run C"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("saved_model.pb", "{", "Canary 2 is broken"),
        (MANIFEST, "{", "Canary 2 is broken"),
        ("saved_model.pb", "grape", "has changed since its release"),
    ],
)
def test_a_broken_canary_is_refused_and_no_earlier_one_takes_its_place(
    play, registry, name, content, message
):
    play("a B C")
    (registry.canary_folder / "2" / name).write_text(content)
    with pytest.raises(InputError, match=message):
        play("!")
    assert play("D !") == "a d"


def test_a_canary_that_was_copied_in_by_hand_is_refused(play, registry, exported):
    publish(exported, registry.canary_folder, 1)
    with pytest.raises(InputError, match="The gate did not compare"):
        play("!")


def test_numbers_that_come_again_after_a_deletion_mislead_nothing(play, registry):
    play("a B !")
    shutil.rmtree(registry.canary_folder)
    play("C")
    assert [(each.number, each.state) for each in registry.canaries()] == [(1, "waiting")]
    write_manifest(registry.versions / "2", model_id="another")
    assert registry.canaries()[0].state == "outdated"
