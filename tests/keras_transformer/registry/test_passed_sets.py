import pytest

from keras_transformer.errors import InputError
from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.registry import passed_sets
from keras_transformer.registry.held_out import HeldOut
from keras_transformer.registry.manifest import Manifest
from keras_transformer.registry.passed_sets import PassedSet, limit_set_count
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.withdrawals import Identity


def splits(sets):
    return " ".join(each.name.partition("-")[0] for each in sets)


def sample(name, sources):
    rows = [ScoredRow(str(source), "reference", "output") for source in sources]
    return PassedSet.sample(name, rows, "origin", Identity.of(Manifest()))


@pytest.mark.parametrize(
    ("events", "floors"),
    [
        ("a b", "a b"),
        ("a b -1", "a b"),
        ("a b <", "a"),
        ("a b < <2", "a b"),
        ("a B", "a"),
        ("a B !", "a b"),
        ("a B c", "a c"),
    ],
)
def test_a_set_counts_from_its_versions_release_until_its_withdrawal(
    play, registry, events, floors
):
    play(events)
    assert splits(registry.passed_sets()) == floors


def test_no_version_holds_the_sets(play, registry):
    play("a B")
    files = (path for path in registry.versions.parent.rglob("*") if path.is_file())
    assert [path.name for path in files if "source a" in path.read_text()] == ["records.json"]


@pytest.mark.parametrize(
    ("base", "inherited"),
    [("translator/1", "a"), ("translator/4", "a b"), ("translator-canary/1", "a b")],
)
def test_a_base_model_brings_the_sets_that_it_had_to_pass(
    play, registry, tmp_path, base, inherited
):
    play("a b c < D")
    sets = Registry(tmp_path / "other").passed_sets(str(registry.versions.parent / base))
    assert splits(sets) == inherited
    assert sets[0].results[0].author == "version 1 of an earlier work folder"


def test_a_sample_is_bounded_and_does_not_depend_on_the_order():
    one, other = sample("a", range(2000)), sample("a", reversed(range(2000)))
    assert (len(one.pairs), one.name) == (passed_sets.SAMPLE_PAIRS, other.name)


def test_past_the_bound_the_set_that_others_repeat_is_forgotten(monkeypatch):
    monkeypatch.setattr(passed_sets, "MAX_SETS", 3)
    sets = [sample(*each) for each in [("a", "ab"), ("b", "xy"), ("c", "bc"), ("d", "abcd")]]
    assert splits(limit_set_count(sets, retired=[])) == "a b d"
    assert splits(limit_set_count(sets, retired=[sets[1].name])) == "a b c d"


def test_a_retired_set_may_be_trained_on_and_an_unknown_one_is_refused(play, registry, corpus):
    play("a b")
    first, data = registry.passed_sets()[0].name, corpus.files.inputs[0].settings
    held_out = HeldOut(versions=str(registry.versions), retired_sets=[first])
    held_out.require_known_sets()
    assert list(held_out.pairs(data)) == [("source b", "reference")]
    with pytest.raises(InputError, match=f"names '{first}x'.*{first}"):
        HeldOut(versions=str(registry.versions), retired_sets=[f"{first}x"]).require_known_sets()
