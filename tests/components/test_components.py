"""Each component's function, called with real artifacts and no orchestrator."""

import json
import shutil
from pathlib import Path

import apache_beam as beam
import pytest
import sacrebleu
from tfx.components import ExampleValidator, StatisticsGen
from tfx.types import Channel
from tfx.types import standard_artifacts as standard

import keras_transformer as kt
from components import score_model
from components.artifacts import (
    CorpusApproval,
    ServedVersion,
    SubwordVocabulary,
    is_refusal,
    model_folder,
    set_blessing,
)
from components.bleu_evaluator import BleuEvaluator
from components.corpus_example_gen import CorpusExampleGen
from components.corpus_gate import STATISTICS_FILE, CorpusGate
from components.corpus_schema import CorpusSchema, statistics_options
from components.pusher import Pusher
from components.served_model import ServedModel
from components.serving_validator import ServingValidator
from components.vocabulary import Vocabulary
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import records, shards
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.data.cleaning.profile import PROFILE_FILE
from keras_transformer.data.reading.rows import Row
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.export.trained import add_ctranslate2
from keras_transformer.workdir import Workdir
from serving.canary import choose_promotion, publish_canary, read_canaries
from serving.errors import ServingError
from serving.manifest import CTRANSLATE2_FOLDER, extra_asset, read_manifest, write_manifest
from serving.signature import Translation
from serving.versions import choose_rollback, list_versions, publish, republish


@pytest.fixture
def new(tmp_path_factory):
    def new(artifact_type):
        artifact = artifact_type()
        artifact.uri = str(tmp_path_factory.mktemp(artifact_type.__name__))
        return artifact

    return new


@pytest.fixture
def candidate(new, saved_model):
    artifact = new(standard.Model)
    shutil.copytree(saved_model, model_folder(artifact))
    return artifact


def local_beam():
    return beam.Pipeline("FnApiRunner")


def ingest(new, folder):
    examples = new(standard.Examples)
    settings = DataSettings(dir=str(folder)).model_dump_json()
    CorpusExampleGen.test_call(examples, settings, "{}", "", local_beam())
    return examples


@pytest.fixture
def versions(tmp_path):
    return Workdir(tmp_path / "workdir").versions


def look_up(new, versions):
    served = new(ServedVersion)
    ServedModel.test_call(served, str(versions.parents[1]), "")
    return served


def test_beam_ingests_every_shard(new, write_corpus, monkeypatch):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 5)
    folder = write_corpus(train_en=b"dog val 3\n" + b"".join(b"dog %d\n" % n for n in range(11)))
    examples = ingest(new, folder)
    stored = records.read_pairs(records.parts(Path(examples.uri), "train"))
    assert sorted(stored) == sorted(kt.load_corpus("demo", folder).train)
    assert "11 training, 12 validation pairs; 1 of 24 dropped" in examples.get_custom_property(
        "summary"
    )


def test_the_vocabulary_never_sees_validation_text(new, write_corpus):
    examples, vocabulary = ingest(new, write_corpus(val_de=b"Zzz\n" * 12)), new(SubwordVocabulary)
    Vocabulary.test_call(examples, vocabulary, "translation", 1000, "")
    trained, unseen = kt.Tokenizer.load(f"{vocabulary.uri}/vocabulary.model").encode(
        ["Hund", "Zzz"]
    )
    assert (len(trained), len(unseen)) == (2, 5)


def test_another_language_pair_stops_the_run(new, saved_model, versions):
    publish(saved_model, versions, 1, languages="de-en")
    with pytest.raises(kt.InputError, match="translates de-en, and this corpus is en-de"):
        CorpusGate.test_call(None, None, None, None, look_up(new, versions), None, "en-de", 1.0, "")


def execute(component, inputs, outputs):
    """One of TFX's own."""
    executor = component.executor_spec.executor_class
    options = {"beam_pipeline_args": ["--runner=FnApiRunner"]} if "examples" in inputs else {}
    context = executor.Context(**options)
    listed = ({name: [each] for name, each in side.items()} for side in (inputs, outputs))
    executor(context).Do(*listed, component.exec_properties)


def approve(new, folder, versions):
    """Every check, from the files on."""
    examples, statistics = ingest(new, folder), new(standard.ExampleStatistics)
    schema, anomalies = new(standard.Schema), new(standard.ExampleAnomalies)
    describe = StatisticsGen(Channel(standard.Examples), stats_options=statistics_options())
    execute(describe, {"examples": examples}, {"statistics": statistics})
    CorpusSchema.test_call(schema, "{}", "")
    validate = ExampleValidator(describe.outputs["statistics"], Channel(standard.Schema))
    execute(validate, {"statistics": statistics, "schema": schema}, {"anomalies": anomalies})
    inputs = examples, statistics, schema, anomalies, look_up(new, versions)
    CorpusGate.test_call(*inputs, approval := new(CorpusApproval), "en-de", 0.05, str(folder / "r"))
    return approval


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"train_de": b"a\n" * 9 + b"\n" * 3},
            "at least 10 pairs, and the corpus gives 9 training",
        ),
        ({"train_de": b"a\n" * 10 + b"\n" * 2}, r"2 of 24 dropped \(2 empty\), which is more than"),
        ({"val_en": b"17\n" * 7 + b"dog\n" * 5}, "sources of the validation split have no letter"),
    ],
)
def test_unfit_data_stops_the_run(new, write_corpus, versions, files, message):
    with pytest.raises(kt.InputError, match=message):
        approve(new, write_corpus(**files), versions)


def test_the_corpus_is_held_to_bounds_and_compared_with_the_served_models(
    new, write_corpus, saved_model, versions
):
    def warning(**files):
        return approve(new, write_corpus(**files), versions).get_custom_property("warning")

    first = approve(new, write_corpus(), versions)
    served = publish(saved_model, versions, 1, *Path(first.uri).iterdir())
    assert warning() == ""

    longer = "Собака видит кошку здесь\n".encode() * 12
    found = warning(train_de=longer, val_de=b"Hund\n" * 11 + b"Hund " * 500)
    assert "validation split has pairs that cleaning would drop, by length_ratio" in found
    assert "by target_characters: Unexpectedly large value: 2499" in found
    assert "target_characters differs by 1.00 (jensen shannon divergence" in found
    assert "target_script differs by 1.00 (l infty" in found
    assert "source_" not in found

    extra_asset(served, STATISTICS_FILE).unlink()  # As in a version of format 1.
    assert "has 24 Cyrillic characters, not 12" in warning(train_de=longer)


class ForgetfulModel:
    """Copies its input, less its first word as a candidate, and two as version 1 or converted."""

    def __init__(self, path):
        self.forgets = 2 if path.name in ("1", CTRANSLATE2_FOLDER) else 1

    def translate(self, texts):
        return [
            Translation("", 0, "too long")
            if len(text) > 500
            else Translation(text.split(" ", self.forgets)[-1], 0, "")
            for text in texts
        ]


@pytest.fixture
def evaluate(new, candidate, monkeypatch):
    monkeypatch.setattr(score_model, "load_engine", ForgetfulModel)

    def evaluate(examples, versions, canary=False, **gate):
        evaluation, blessing = new(standard.ModelEvaluation), new(standard.ModelBlessing)
        served, settings = look_up(new, versions), ("translation", json.dumps(gate), '{"dir": ""}')
        BleuEvaluator.test_call(
            candidate, examples, served, evaluation, blessing, *settings, local_beam(), None, canary
        )
        return blessing

    return evaluate


def test_the_gate_scores_both_models_over_all_parts_as_sacrebleu_does(
    new, evaluate, saved_model, write_corpus, corpus, tmp_path, versions, monkeypatch
):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 8)
    texts = [*[pair.source for pair in corpus.validation][:20], "a" * 501]
    lines = "\n".join(texts).encode()
    examples = ingest(new, write_corpus(val_en=lines, val_de=lines))
    write_seen([texts[0].upper(), texts[9], "another"], tmp_path / SEEN_FILE)
    served = publish(saved_model, versions, 1, tmp_path / SEEN_FILE, model_id="another")

    blessing = evaluate(examples, served.parent, require_gain=True)

    def bleu(path):
        translations = [row.text for row in ForgetfulModel(path).translate(texts)]
        return sacrebleu.corpus_bleu(translations, [texts]).score

    scores = json.loads(blessing.get_string_custom_property("scores"))
    assert (
        scores["bleu"]["validation"] == bleu(saved_model) > bleu(served) == scores["served"]["bleu"]
    )
    assert scores["untranslated"] == {"validation": 1}
    assert scores["faults"] == {**dict.fromkeys(FAULTS, 0), "empty": 1}
    assert scores["served"]["validation_seen"] == 2
    assert blessing.get_custom_property("blessed") == 1


@pytest.mark.parametrize(
    ("gate", "reason"),
    [({}, "below the served model's 100.00"), ({"tokenizer": "13a"}, "cannot tell models apart")],
)
def test_a_ruined_japanese_model_is_refused(
    new, evaluate, saved_model, write_corpus, versions, monkeypatch, gate, reason
):
    references = [f"年老いた犬が庭で猫を{n}回見た。" for n in range(12)]

    def translate(model, texts):
        rows = (references[int(text.split()[-1])] for text in texts)
        return [Translation(row if model.forgets == 2 else row[::-1], 0, "") for row in rows]

    monkeypatch.setattr(ForgetfulModel, "translate", translate)
    publish(saved_model, versions, 1, model_id="another")
    examples = ingest(new, write_corpus(val_de="\n".join(references).encode()))
    blessing = evaluate(examples, versions, **gate)
    assert blessing.get_custom_property("blessed") == 0
    assert reason in blessing.get_custom_property("summary")
    assert "validation chrF" in blessing.get_custom_property("summary")


def test_a_named_set_under_its_floor_refuses(new, evaluate, write_corpus, versions):
    folder = write_corpus(news_en=b"a b c d e\n", news_de=b"a b c d e\n")
    sets = {"news": {"path": str(folder / "news"), "min_bleu": 90.0}}
    blessing = evaluate(ingest(new, folder), versions, sets=sets)
    assert blessing.get_custom_property("blessed") == 0
    assert "news BLEU 77.88 is under" in blessing.get_custom_property("summary")


def test_other_code_renews_the_served_model_but_not_a_withdrawn_one(
    new, evaluate, saved_model, write_corpus, versions
):
    examples = ingest(new, write_corpus())
    publish(saved_model, versions, 1, model_id="another")
    publish(saved_model, versions, 2, code_id="older")
    assert not evaluate(examples, versions).has_custom_property("released_as")
    republish(choose_rollback(versions, None))
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_a_withdrawn_export_of_the_served_weights_stays_withdrawn(
    new, evaluate, saved_model, write_corpus, versions
):
    examples = ingest(new, write_corpus())
    publish(saved_model, versions, 1, code_id="older")
    publish(saved_model, versions, 2)
    republish(choose_rollback(versions, None))
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_the_gate_scores_the_ctranslate2_folder_and_refuses_one_that_lost_too_much(
    new, evaluate, candidate, write_corpus, corpus, versions
):
    add_ctranslate2(model_folder(candidate), "int8")
    texts = [pair.source for pair in corpus.validation][:20]
    lines = "\n".join(texts).encode()
    examples = ingest(new, write_corpus(val_en=lines, val_de=lines))
    outputs = [text.split(" ", 2)[-1] for text in texts]
    bleu = sacrebleu.corpus_bleu(outputs, [texts]).score

    refusal = evaluate(examples, versions)
    assert is_refusal(refusal)
    assert f"BLEU {bleu:.2f} in CTranslate2 is" in refusal.get_custom_property("summary")
    blessing = evaluate(examples, versions, max_ctranslate2_drop=50.0)
    assert blessing.get_custom_property("blessed") == 1
    converted = json.loads(blessing.get_string_custom_property("scores"))["ctranslate2"]
    assert (converted["weights"], converted["bleu"]) == ("int8", bleu)


def test_the_served_model_is_released_again_for_ctranslate2_and_need_not_gain(
    new, evaluate, candidate, saved_model, write_corpus, versions
):
    examples = ingest(new, write_corpus(val_de=b"val 1\n" * 12))
    gate = {"metric": "chrf", "require_gain": True, "max_ctranslate2_drop": 100.0}
    publish(saved_model, versions, 2)
    assert evaluate(examples, versions, **gate).get_custom_property("released_as") == 2
    add_ctranslate2(model_folder(candidate), "int8")
    assert evaluate(examples, versions, **gate).get_custom_property("blessed") == 1
    publish(model_folder(candidate), versions, 3)
    assert evaluate(examples, versions, **gate).get_custom_property("released_as") == 3
    write_manifest(model_folder(candidate), model_id="another")
    assert "require_gain" in evaluate(examples, versions, **gate).get_custom_property("summary")


def test_ctranslate2_renews_a_replaced_model_but_not_a_withdrawn_one(
    new, evaluate, candidate, saved_model, write_corpus, versions
):
    examples = ingest(new, write_corpus())
    publish(saved_model, versions, 1, model_id="earlier")
    publish(saved_model, versions, 2)
    publish(saved_model, versions, 3, model_id="later")
    assert evaluate(examples, versions).get_custom_property("released_as") == 2
    add_ctranslate2(model_folder(candidate), "int8")
    assert not evaluate(examples, versions).has_custom_property("released_as")
    republish(choose_rollback(versions, 1))
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_the_canary_that_waits_is_judged_again_once_anything_has_changed(
    new, evaluate, saved_model, write_corpus, versions
):
    def waiting_as(examples, canary=True, **gate):
        blessing = evaluate(examples, versions, canary, **gate)
        assert blessing.has_custom_property("scores") != blessing.has_custom_property("waiting_as")
        return blessing.get_int_custom_property("waiting_as")

    examples = ingest(new, write_corpus())
    config = {"gate": GateSettings().model_dump(), "data": DataSettings(dir="").model_dump()}
    checksums = json.loads(examples.get_string_custom_property("checksums"))
    publish_canary(
        saved_model, versions, 0, config=config, data_checksums=checksums, gate_checksums={}
    )
    assert waiting_as(examples) == 1
    assert waiting_as(examples, canary=False) == 0
    assert waiting_as(examples, min_bleu=1.0) == 0
    assert waiting_as(ingest(new, write_corpus(val_de=b"val 1\n" * 12))) == 0
    publish(saved_model, versions, 1, model_id="another")
    assert waiting_as(examples) == 0


def test_a_broken_served_version_stops_the_run_at_once(new, versions):
    (versions / "4").mkdir(parents=True)
    with pytest.raises(ServingError, match=r"has no saved_model\.pb.*rollback"):
        look_up(new, versions)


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


def push(
    new, candidate, versions, by_gate=True, by_validator=True, served=0, canary=False, looks=False
):
    gate, validator = new(standard.ModelBlessing), new(standard.InfraBlessing)
    set_blessing(gate, by_gate, "its reason")
    set_blessing(validator, by_validator, "")
    examples, pushed = new(standard.Examples), new(standard.PushedModel)
    for artifact, name in ((gate, "scores"), (gate, "checksums"), (examples, "checksums")):
        artifact.set_string_custom_property(name, "{}")
    with records.row_writer(records.part_path(Path(examples.uri), "train", 0)) as write:
        write("file", Row("a", "b", 1))
    approval, found = new(CorpusApproval), look_up(new, versions) if looks else new(ServedVersion)
    found.set_int_custom_property("version", served)
    for name in (PROFILE_FILE, STATISTICS_FILE):
        Path(approval.uri, name).touch()
    inputs = candidate, examples, found, approval, gate, validator
    Pusher.test_call(*inputs, pushed, str(versions), "{}", "run", None, canary)
    return pushed


@pytest.mark.parametrize(
    ("by_gate", "by_validator", "versions"),
    [(True, True, [1]), (True, False, []), (False, True, [])],
)
def test_a_push_takes_both_blessings(new, candidate, tmp_path, by_gate, by_validator, versions):
    push(new, candidate, tmp_path, by_gate, by_validator)
    assert list(list_versions(tmp_path)) == versions


@pytest.mark.parametrize("canary", [False, True])
def test_a_version_that_the_gate_never_saw_is_not_overtaken(
    new, candidate, saved_model, tmp_path, canary
):
    publish(saved_model, tmp_path, 5)
    with pytest.raises(ServingError, match="changed during this run"):
        push(new, candidate, tmp_path, canary=canary)


def test_a_canary_leaves_the_served_version_alone(new, candidate, saved_model, versions):
    publish(saved_model, versions, 5)
    pushed = push(new, candidate, versions, served=5, canary=True)
    (canary,) = read_canaries(versions)
    assert (list(list_versions(versions)), canary.state, canary.compared_with) == (
        [5],
        "waiting",
        5,
    )
    assert pushed.get_custom_property("pushed_destination") == str(canary.path)
    assert read_manifest(canary.path)["run_id"] == "run"


def test_a_canary_whose_model_is_then_refused_cannot_be_promoted(
    new, candidate, saved_model, versions
):
    publish_canary(saved_model, versions, 0, model_id="another")
    push(new, candidate, versions, by_gate=False, looks=True)
    assert choose_promotion(versions).number == 1
    publish_canary(saved_model, versions, 0)
    push(new, candidate, versions, by_gate=False, looks=True)
    with pytest.raises(ServingError, match="has since refused canary 2: its reason"):
        choose_promotion(versions)


def test_a_release_that_loses_its_ctranslate2_model_says_so(new, candidate, saved_model, versions):
    publish(saved_model, versions, 1, ctranslate2="int8")
    warning = push(new, candidate, versions, served=1).get_custom_property("warning")
    assert "Unlike version 1, this release holds no CTranslate2 model" in warning
    assert not push(new, candidate, versions, served=2).has_custom_property("warning")
