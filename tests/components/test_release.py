"""The components that look up the served version, validate a model and push it."""

import shutil
from pathlib import Path

import pytest
from tfx.types import standard_artifacts as standard

from components.artifacts import (
    CorpusApproval,
    ServedVersion,
    is_refusal,
    model_folder,
    set_blessing,
)
from components.judgement import set_judgement
from components.pusher import Pusher
from components.required_blessing import RequiredBlessing
from components.serving_validator import ServingValidator
from keras_transformer.data import records
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.data.reading.rows import Row
from keras_transformer.errors import InputError
from keras_transformer.evaluation.verdict import Reason, Verdict
from keras_transformer.registry.corpus_records import STATISTICS_FILE
from keras_transformer.registry.manifest import Scores, read_manifest
from keras_transformer.registry.registry import Registry
from keras_transformer.registry.versions import list_versions
from keras_transformer.stages.gate import Judgement
from publishing import publish, publish_canary


def test_a_broken_served_version_stops_the_run_at_once(look_up, versions):
    (versions / "4").mkdir(parents=True)
    with pytest.raises(InputError, match=r"has no saved_model\.pb.*rollback"):
        look_up(versions)


@pytest.mark.parametrize(("by_gate", "summary"), [(True, "bare Session"), (False, "skipped")])
def test_a_model_that_cannot_load_gets_no_serving_blessing(new, candidate, by_gate, summary):
    shutil.rmtree(model_folder(candidate) / "variables")
    (model_folder(candidate) / "saved_model.pb").write_text("damaged")
    gate, blessing = new(standard.ModelBlessing), new(standard.InfraBlessing)
    set_blessing(gate, by_gate, "")
    ServingValidator.test_call(candidate, gate, blessing, "now")
    assert blessing.get_custom_property("blessed") == 0
    assert summary in blessing.get_custom_property("summary")
    assert is_refusal(blessing) == by_gate


@pytest.fixture
def push(new, candidate):
    def push(versions, by_gate=True, by_validator=True, served=0, canary=False):
        gate, validator = new(standard.ModelBlessing), new(standard.InfraBlessing)
        reasons = [] if by_gate else [Reason(rule="floor", message="its reason")]
        set_judgement(gate, Judgement(Verdict(reasons=reasons, summary=""), Scores(), []))
        set_blessing(validator, by_validator, "")
        examples, pushed = new(standard.Examples), new(standard.PushedModel)
        for artifact, name in ((gate, "checksums"), (examples, "checksums")):
            artifact.set_string_custom_property(name, "{}")
        with records.row_writer(records.part_path(Path(examples.uri), "train", 0)) as write:
            write("file", Row("a", "b", 1))
        approval, found = new(CorpusApproval), new(ServedVersion)
        found.set_string_custom_property("versions", str(versions))
        found.set_int_custom_property("version", served)
        for name in (PROFILE_FILE, STATISTICS_FILE):
            Path(approval.uri, name).touch()
        corpus = {"examples": examples, "corpus_approval": approval}
        Pusher.test_call(
            candidate, found, gate, pushed, validator, **corpus, run_id="run", canary=canary
        )
        return pushed

    return push


@pytest.mark.parametrize(
    ("by_gate", "by_validator", "versions"),
    [(True, True, [1]), (True, False, []), (False, True, [])],
)
def test_a_push_takes_both_blessings(push, tmp_path, by_gate, by_validator, versions):
    push(tmp_path, by_gate, by_validator)
    assert list(list_versions(tmp_path)) == versions


@pytest.mark.parametrize("canary", [False, True])
def test_a_version_that_the_gate_never_saw_is_not_overtaken(push, saved_model, tmp_path, canary):
    publish(saved_model, tmp_path, 5)
    with pytest.raises(InputError, match="Another version appeared"):
        push(tmp_path, canary=canary)


def test_a_canary_leaves_the_served_version_alone(push, saved_model, versions):
    publish(saved_model, versions, 5)
    pushed = push(versions, served=5, canary=True)
    (canary,) = Registry(versions).canaries()
    assert (list(list_versions(versions)), canary.state, canary.manifest.compared_with.version) == (
        [5],
        "waiting",
        5,
    )
    assert pushed.get_custom_property("pushed_destination") == str(canary.path)
    assert read_manifest(canary.path).run_id == "run"


def test_a_canary_whose_model_is_then_refused_cannot_be_promoted(push, saved_model, versions):
    publish_canary(saved_model, versions, 0, model_id="another")
    push(versions, by_gate=False)
    assert Registry(versions).canaries()[-1].state == "waiting"
    publish_canary(saved_model, versions, 0)
    push(versions, by_gate=False)
    with pytest.raises(InputError, match="has since refused canary 2: its reason"):
        Registry(versions).promote(check=print)


def test_a_release_that_loses_its_ctranslate2_model_says_so(push, saved_model, versions):
    publish(saved_model, versions, 1, ctranslate2="int8")
    warning = push(versions, served=1).get_custom_property("warning")
    assert "Unlike version 1, this release holds no CTranslate2 model" in warning
    assert not push(versions, served=2).get_custom_property("warning")


@pytest.mark.parametrize("blessed", [0, 1])
def test_another_components_blessing_counts(new, candidate, look_up, versions, blessed):
    theirs, pushed = new(standard.ModelBlessing), new(standard.PushedModel)
    theirs.set_int_custom_property("blessed", blessed)
    Pusher.test_call(candidate, look_up(versions), theirs, pushed)
    assert len(list_versions(versions)) == pushed.get_custom_property("pushed") == blessed
    assert Path(pushed.uri, "saved_model.pb").exists() == blessed


@pytest.mark.parametrize(
    ("kind", "blessed", "name"),
    [
        (standard.ModelBlessing, True, "BLESSED"),
        (standard.ModelBlessing, False, "NOT_BLESSED"),
        (standard.InfraBlessing, True, "INFRA_BLESSED"),
        (standard.InfraBlessing, False, "INFRA_NOT_BLESSED"),
    ],
)
def test_a_blessing_has_the_file_that_tfxs_own_have(new, kind, blessed, name):
    set_blessing(artifact := new(kind), blessed, "")
    assert [path.name for path in Path(artifact.uri).iterdir()] == [name]


@pytest.mark.parametrize(("first", "second"), [(1, 1), (0, 1), (1, 0), (1, None)])
def test_every_required_check_must_bless(new, first, second):
    chain = None
    for name, blessed in (("First", first), ("Second", second)):
        check, earlier, chain = new(standard.ModelBlessing), chain, new(standard.ModelBlessing)
        if blessed is not None:
            check.set_int_custom_property("blessed", blessed)
        RequiredBlessing.test_call(check, chain, name, earlier)
    assert is_refusal(chain) != bool(first and second)
    assert chain.get_custom_property("summary").startswith("Second" if first else "First")
