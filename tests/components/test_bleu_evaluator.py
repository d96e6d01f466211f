"""What the gate scores, and which models it blesses."""

import json

import pytest
import sacrebleu
from tfx.types import standard_artifacts as standard

from components import score_model
from components.artifacts import (
    is_refusal,
    model_folder,
)
from components.bleu_evaluator import BleuEvaluator
from keras_transformer.config.settings import DataSettings, GateSettings
from keras_transformer.data import shards
from keras_transformer.data.cleaning.overlap import SEEN_FILE, write_seen
from keras_transformer.evaluation.faults import FAULTS
from keras_transformer.export.trained import add_ctranslate2
from keras_transformer.inference.signature import DEFAULT_SIGNATURE, Translation
from keras_transformer.inference.signature_tensors import describe_signatures
from keras_transformer.registry.manifest import CTRANSLATE2_FOLDER, write_manifest
from publishing import publish, publish_canary, roll_back


class ForgetfulModel:
    """Copies its input, less its first word as a candidate, and two as version 1 or converted."""

    signatures = describe_signatures([DEFAULT_SIGNATURE])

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
def evaluate(new, candidate, look_up, local_beam, monkeypatch):
    monkeypatch.setattr("keras_transformer.stages.gate.load_engine", ForgetfulModel)

    def evaluate(examples, versions, canary=False, **gate):
        gate = {"max_fault_rise": 1.0} | gate
        evaluation, blessing = new(standard.ModelEvaluation), new(standard.ModelBlessing)
        served, settings = look_up(versions), ("translation", json.dumps(gate), '{"dir": "."}')
        BleuEvaluator.test_call(
            candidate, examples, served, evaluation, blessing, *settings, local_beam(), None, canary
        )
        return blessing

    return evaluate


@pytest.fixture
def ingest_copies(ingest, write_corpus):
    """Validation pairs whose targets are their sources, in a side that names no language."""
    return lambda lines: ingest(
        write_corpus(val_en=lines, val_tgt=lines, train_tgt=b"Hund\n" * 12), "tgt"
    )


def test_the_gate_scores_both_models_over_all_parts_as_sacrebleu_does(
    ingest_copies, evaluate, saved_model, corpus, tmp_path, versions, monkeypatch
):
    monkeypatch.setattr(shards, "MIN_PART_PAIRS", 8)
    monkeypatch.setattr(score_model, "RANGE_SENTENCES", 3)
    texts = [*[pair.source for pair in corpus.validation][:20], "a" * 501]
    lines = "\n".join(texts).encode()
    examples = ingest_copies(lines)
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
    assert (list(scores["faults"]), scores["faults"]["empty"]) == (list(FAULTS), 1)
    assert scores["served"]["validation_seen"] == 2
    assert blessing.get_custom_property("blessed") == 1


@pytest.mark.parametrize(
    ("gate", "reason"),
    [({}, "below the served model's 100.00"), ({"tokenizer": "13a"}, "cannot tell models apart")],
)
def test_a_ruined_japanese_model_is_refused(
    ingest, evaluate, saved_model, write_corpus, versions, monkeypatch, gate, reason
):
    references = [f"年老いた犬が庭で猫を{n}回見た。" for n in range(12)]

    def translate(model, texts):
        rows = (references[int(text.split()[-1])] for text in texts)
        return [Translation(row if model.forgets == 2 else row[::-1], 0, "") for row in rows]

    monkeypatch.setattr(ForgetfulModel, "translate", translate)
    publish(saved_model, versions, 1, model_id="another")
    examples = ingest(
        write_corpus(train_tgt=b"Hund\n" * 12, val_tgt="\n".join(references).encode()), "tgt"
    )
    blessing = evaluate(examples, versions, **gate)
    assert blessing.get_custom_property("blessed") == 0
    assert reason in blessing.get_custom_property("summary")
    assert "validation chrF" in blessing.get_custom_property("summary")


def test_a_named_set_under_its_floor_refuses(ingest, evaluate, write_corpus, versions):
    folder = write_corpus(news_en=b"a b c d e\n", news_de=b"a b c d e\n")
    sets = {"news": {"path": str(folder / "news"), "min_bleu": 90.0}}
    blessing = evaluate(ingest(folder), versions, sets=sets)
    assert blessing.get_custom_property("blessed") == 0
    assert "news BLEU 77.88 is under" in blessing.get_custom_property("summary")


def test_other_code_renews_the_served_model_but_not_a_withdrawn_one(
    ingest, evaluate, saved_model, write_corpus, versions
):
    examples = ingest(write_corpus())
    publish(saved_model, versions, 1, model_id="another")
    publish(saved_model, versions, 2, graph_version=0)
    assert not evaluate(examples, versions).has_custom_property("released_as")
    roll_back(versions)
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_a_withdrawn_export_of_the_served_weights_stays_withdrawn(
    ingest, evaluate, saved_model, write_corpus, versions
):
    examples = ingest(write_corpus())
    publish(saved_model, versions, 1, graph_version=0)
    publish(saved_model, versions, 2)
    roll_back(versions)
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_the_gate_scores_the_ctranslate2_folder_and_refuses_one_that_lost_too_much(
    ingest_copies, evaluate, candidate, corpus, versions
):
    add_ctranslate2(model_folder(candidate), "int8")
    texts = [pair.source for pair in corpus.validation][:20]
    lines = "\n".join(texts).encode()
    examples = ingest_copies(lines)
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
    ingest, evaluate, candidate, saved_model, write_corpus, versions
):
    examples = ingest(write_corpus(val_de=b"val 1\n" * 12))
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
    ingest, evaluate, candidate, saved_model, write_corpus, versions
):
    examples = ingest(write_corpus())
    publish(saved_model, versions, 1, model_id="earlier")
    publish(saved_model, versions, 2)
    publish(saved_model, versions, 3, model_id="later")
    assert evaluate(examples, versions).get_custom_property("released_as") == 2
    add_ctranslate2(model_folder(candidate), "int8")
    assert not evaluate(examples, versions).has_custom_property("released_as")
    roll_back(versions, 1)
    assert evaluate(examples, versions).get_custom_property("released_as") == 2


def test_the_canary_that_waits_is_judged_again_once_anything_has_changed(
    ingest, evaluate, saved_model, write_corpus, versions
):
    def waiting_as(examples, canary=True, **gate):
        blessing = evaluate(examples, versions, canary, **gate)
        assert blessing.has_custom_property("scores") != blessing.has_custom_property("waiting_as")
        return blessing.get_int_custom_property("waiting_as")

    examples = ingest(write_corpus())
    config = {
        "gate": GateSettings(max_fault_rise=1.0).model_dump(),
        "data": DataSettings(dir=".").model_dump(),
    }
    checksums = json.loads(examples.get_string_custom_property("checksums"))
    publish_canary(
        saved_model, versions, 0, config=config, data_checksums=checksums, gate_checksums={}
    )
    assert waiting_as(examples) == 1
    assert waiting_as(examples, canary=False) == 0
    assert waiting_as(examples, min_bleu=1.0) == 0
    assert waiting_as(ingest(write_corpus(val_de=b"val 1\n" * 12))) == 0
    publish(saved_model, versions, 1, model_id="another")
    assert waiting_as(examples) == 0
