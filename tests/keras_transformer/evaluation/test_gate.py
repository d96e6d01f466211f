import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation.faults import TranslationFaults
from keras_transformer.evaluation.gate import Comparison, Evidence, Gate
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.scored_set import ScoredRow, ScoredSet
from keras_transformer.evaluation.translation_metrics import Bleu, Chrf

NEWS = {"sets": {"news": {"path": "news"}}}


def stated_metric(name, column, p_value):
    """Reads its score from the first output."""
    return SimpleNamespace(
        name=name,
        key=name.lower(),
        identity=name,
        score=lambda outputs, _: float(outputs[0].split(",")[column]),
        resample=lambda *_: SimpleNamespace(p_value=p_value),
    )


def scored(bleu, chrf=50, size=100, text="a", reference="100,100", **faults):
    """Each of `faults` is the number of first rows that have it, or a range of rows."""
    rows = {k.replace("_", " "): range(v) if isinstance(v, int) else v for k, v in faults.items()}
    return ScoredSet(
        [
            ScoredRow(f"{text} {n} {chr(0x4E00 + n)}", reference, f"{bleu},{chrf}")
            for n in range(size)
        ],
        lambda source, *_: [fault for fault in rows if int(source.split()[1]) in rows[fault]],
    )


def judge(ours, theirs=None, settings=(), p_values=(0.2, 0.2), first=0, **evidence):
    metrics = list(map(stated_metric, ("BLEU", "chrF"), (0, 1), p_values))
    sets = (x if isinstance(x, dict) else {"validation": x} if x else {} for x in (ours, theirs))
    metrics.insert(0, metrics.pop(first))
    return Gate(Evidence(*sets, **evidence), GateSettings(**dict(settings)), metrics).judge()


def rules(verdict):
    return [reason.rule for reason in verdict.reasons]


@pytest.mark.parametrize(
    ("candidate", "served", "settings", "broken", "said"),
    [
        (scored(20.0), None, {}, [], "meets gate.min_bleu"),
        (scored(20.0), None, {"require_gain": True}, [], "meets gate.min_bleu"),
        (scored(19.9), None, {}, ["floor"], "under gate.min_bleu"),
        (scored(19.9), scored(30.0), {}, ["floor", "drop"], "under gate.min_bleu"),
        (scored(30.0), scored(30.0), {}, [], "(+0.00, p = 0.200)"),
        (scored(29.9), scored(30.0), {}, ["drop"], "0.10 below the served"),
        (scored(29.6), scored(30.0), {"max_drop": 0.5}, [], "(-0.40, p = 0.200)"),
        (scored(29.4), scored(30.0), {"max_drop": 0.5}, ["drop"], "gate.max_drop = 0.5"),
    ],
)
def test_the_gate_has_a_floor_and_a_rival(candidate, served, settings, broken, said):
    verdict = judge(candidate, served, {"min_bleu": 20.0, **settings})
    assert (rules(verdict), verdict.blessed) == (broken, not broken)
    assert said in str(verdict)


@pytest.mark.parametrize(
    ("ours", "theirs", "allowed", "broken"),
    [
        ({"copied": 6}, {}, None, []),
        ({"copied": 7}, {}, None, ["fault_rise"]),  # 0.5 to the 7th is under 0.01.
        ({"copied": 12}, {"copied": 5}, None, ["fault_rise"]),
        ({"copied": 12}, {"copied": range(50, 55)}, None, []),
        ({"stray_characters": 2}, {}, None, []),
        ({"stray_characters": 3}, {}, None, ["fault_rise"]),
        ({"looping": 2}, {"looping": 1}, 0.0, ["fault_rise"]),
        ({"empty": 1}, {"copied": 5}, 0.0, ["fault_rise"]),
        ({"copied": 20}, {}, 0.02, []),
        ({"copied": 21}, {}, 0.02, ["fault_rise"]),
    ],
)
def test_a_fault_may_rise_by_chance_or_as_far_as_is_allowed(ours, theirs, allowed, broken):
    models = scored(31, size=1000, **ours), scored(30, size=1000, **theirs)
    assert rules(judge(*models, {"max_fault_rise": allowed})) == broken


@pytest.mark.parametrize(
    ("stray", "rival", "is_served", "settings", "broken"),
    [
        (2, None, True, {}, []),
        (3, None, True, {}, ["fault_ceiling"]),
        (3, None, True, {"max_fault_rise": 0.01}, []),
        (5, 9, False, {}, ["fault_ceiling"]),
        (5, 9, True, {}, []),
        (10, 9, True, {}, ["fault_ceiling"]),
    ],
)
def test_a_fault_has_a_ceiling_unless_the_served_model_is_no_better(
    stray, rival, is_served, settings, broken
):
    models = (
        scored(31, stray_characters=stray),
        rival and scored(30, stray_characters=rival),
    )
    assert rules(judge(*models, settings, is_served=is_served)) == broken


def test_a_source_that_stands_in_for_a_failed_translation_earns_nothing():
    pairs = [
        (f"Call Anna Lee at ACME Inc. {n}", f"Ruf Anna Lee at ACME Inc. {n}") for n in range(9)
    ]
    rows = [ScoredRow(source, target, source, is_untranslated=True) for source, target in pairs]
    failed = ScoredSet(rows, TranslationFaults())
    assert Bleu().score([source for source, _ in pairs], EvaluationSet.of(pairs)) > 50
    assert (failed.score(Bleu()), failed.untranslated) == (0, 9)
    verdict = Gate(Evidence({"validation": failed}), GateSettings(), [Bleu()]).judge()
    assert rules(verdict) == ["fault_ceiling"]


@pytest.mark.parametrize(
    ("bleu", "p_value", "blessed"), [(31, 0.01, True), (31, 0.05, False), (29, 0.01, False)]
)
def test_a_required_gain_is_a_significant_one(bleu, p_value, blessed):
    settings = {"require_gain": True, "max_drop": 5.0}
    assert judge(scored(bleu), scored(30), settings, (p_value, p_value)).blessed == blessed


@pytest.mark.parametrize(
    ("chrf", "p_value", "settings", "blessed"),
    [
        (49.0, 0.01, {}, False),
        (49.0, 0.2, {}, True),
        (49.0, 0.01, {"max_drop": 1.5}, True),
        (50.0, 1.0, {"min_chrf": 51.0}, False),
    ],
)
def test_chrf_refuses_by_its_floor_or_a_significant_fall(chrf, p_value, settings, blessed):
    verdict = judge(scored(31, chrf), scored(30), settings, (0.2, p_value))
    assert (verdict.blessed, "chrF" in str(verdict)) == (blessed, True)


def test_with_chrf_first_any_fall_in_it_counts_and_bleu_may_be_blind():
    assert [judge(scored(0, x), scored(0), first=1).blessed for x in (50.1, 49.9)] == [True, False]


@pytest.mark.parametrize(
    ("served", "reference", "why"),
    [
        (None, "0,0", "references themselves score"),
        (scored(0), "100,100", "the served model score"),
    ],
)
def test_a_metric_that_cannot_tell_models_apart_refuses(served, reference, why):
    verdict = judge(scored(0, reference=reference), served)
    assert rules(verdict) == ["blind_metric"]
    assert why in str(verdict)
    assert 'Set gate.metric = "chrf"' in str(verdict)


def test_a_mandated_term_is_fair_only_if_both_models_and_the_reference_agree():
    references = "Ein Hund.", "Köter!", "Ein Piepmatz.", "Ein Käfig."
    ours, theirs = (
        ScoredSet(
            [ScoredRow("", r, "", terms=t) for r, t in zip(references, terms, strict=True)], None
        )
        for terms in ([["Hund"], ["Hund"], ["Piepmatz"], []], [["Hund"], ["Hund"], [], []])
    )
    comparable = Comparison(ours, theirs, "").comparable(min_sentences=2).ours
    assert [row.reference for row in comparable.rows] == ["Ein Hund.", "Ein Käfig."]
    assert len(Comparison(ours, theirs, "").comparable(min_sentences=3).ours) == 4


def test_a_named_set_has_its_own_floor():
    settings = {"sets": {"news": {"path": "news", "min_bleu": 15.0}}}
    assert judge({"validation": scored(50), "news": scored(15)}, None, settings).blessed
    verdict = judge({"validation": scored(50), "news": scored(14)}, None, settings)
    assert str(verdict) == "news BLEU 14.00 is under gate.sets.news.min_bleu = 15"


@pytest.mark.parametrize(
    ("news", "size", "broken", "caveats"),
    [
        (24, 100, [], ""),
        (23.9, 100, ["regression"], ""),
        (5, 99, [], "only its floors.*No general"),
    ],
)
def test_a_named_set_that_is_large_enough_shows_what_was_forgotten(news, size, broken, caveats):
    ours = {"validation": scored(50), "news": scored(news, size=size, text="b")}
    theirs = {"validation": scored(40), "news": scored(25, size=size, text="b")}
    verdict = judge(ours, theirs, NEWS, is_fine_tuned=True)
    assert rules(verdict) == broken
    assert re.fullmatch(f".*{caveats}.*" if caveats else "", " ".join(verdict.caveats))


@pytest.mark.parametrize(
    ("now", "text", "settings", "broken"),
    [
        (scored(29, text="b"), "b", {}, []),
        (scored(28.9, text="b"), "b", {"max_drop": 5.0}, ["regression"]),
        (scored(28.9, text="b"), "b", {"max_regression": 2.0}, []),
        (scored(30, text="b", looping=7), "b", {}, ["fault_rise"]),
        (scored(28.9), "a", {}, ["regression"]),  # Small losses on the same set do not add up.
        (scored(28.9), "a", {"max_drop": 5.0}, []),
    ],
)
def test_an_earlier_versions_set_has_a_floor(now, text, settings, broken):
    earlier = {"old": Comparison(now, scored(30, text=text), "version 1")}
    assert rules(judge(scored(28.9), scored(28.9), settings, earlier=earlier)) == broken


def test_withdrawn_weights_are_refused_whatever_they_score():
    assert rules(judge(scored(90), scored(30), withdrawn_as=2)) == ["withdrawn"]


@pytest.mark.parametrize(
    ("converted", "settings", "blessed", "said"),
    [
        (scored(29.0), {}, True, ", and BLEU 29.00 in CTranslate2"),
        (scored(35.0), {"max_ctranslate2_drop": 0.0}, True, "BLEU 35.00 in CTranslate2"),
        (scored(28.9), {}, False, "BLEU 28.90 in CTranslate2 is 1.10 below the SavedModel's 30.00"),
        (scored(30.0, chrf=48), {}, False, "chrF 48.00 in CTranslate2 is 2.00 below"),
        (scored(29.8), {"max_ctranslate2_drop": 0.1}, False, "gate.max_ctranslate2_drop = 0.1"),
        (scored(30.0, looping=7), {}, False, "in CTranslate2, looping outputs rise"),
    ],
)
def test_the_ctranslate2_model_may_lose_only_so_much(converted, settings, blessed, said):
    verdict = judge(scored(30.0), None, settings, converted=converted)
    assert (verdict.blessed, said in str(verdict)) == (blessed, True), verdict


@pytest.mark.parametrize(
    ("in_float32", "settings", "rules"),
    [
        (30.0, {}, set()),
        (34.0, {}, {"quantization"}),
        (34.0, {"max_quantization_drop": 5.0}, set()),
    ],
)
def test_int8_may_lose_only_so_much(in_float32, settings, rules):
    verdict = judge(scored(30.0), None, settings, unquantized=scored(in_float32))
    assert {reason.rule for reason in verdict.reasons} == rules
    assert "int8" in str(verdict)


def test_the_p_value_is_that_of_the_sacrebleu_command(corpus, tmp_path):
    references = [pair.target for pair in corpus.validation]
    one, other = ([text.replace(word, "") for text in references] for word in ("Kuh", "Maus"))
    for name, lines in (("references", references), ("one", one), ("other", other)):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
    command = [sys.executable, "-m", "sacrebleu", "references", "-i", "one", "other", "--paired-bs"]
    command += ["-m", "bleu", "chrf", "-w", "12", "-f", "text"]  # Its JSON fails on NumPy 2.
    table = subprocess.check_output(command, cwd=tmp_path, text=True)
    p_value = float(re.search(r"\(p = ([\d.]+)\)", table)[1])
    # A p-value moves in steps of 1/1001, so the four decimals that are printed tell it exactly.
    data = EvaluationSet.of(corpus.validation)
    assert round(Bleu().resample(one, other, data).p_value, 4) == p_value > 0.01
    assert Bleu().resample(one, references, data).p_value < 0.01
    assert Bleu().resample(one, one, data).p_value == 1
    compared = {metric.name: metric.resample(one, other, data) for metric in (Bleu(), Chrf())}
    cells = np.array(re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", table), float)
    for column, name in enumerate(("BLEU", "chrF")):
        scores, margins = cells[column::2].T
        assert compared[name].scores == pytest.approx(scores)
        assert compared[name].margins == pytest.approx(margins)
