import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation import gate
from keras_transformer.evaluation.faults import find_fault
from keras_transformer.evaluation.gate import Baseline, MandatedTerms
from keras_transformer.evaluation.metric import EvaluationSet
from keras_transformer.evaluation.scored_set import ScoredRow, ScoreTotals
from keras_transformer.evaluation.translation_metrics import Bleu, Chrf

METRICS = [
    SimpleNamespace(name=name, key=name.lower(), from_counts=lambda counts: counts[0])
    for name in ("BLEU", "chrF")
]


def judge(candidate, served, settings):
    return gate.judge(candidate, served, 100, settings, METRICS)


def totals(bleu, chrf=50, **faults):
    return ScoreTotals({"bleu": [bleu], "chrf": [chrf]}, Counter(sentences=100, **faults))


def rival_at(served, p_value):
    return Baseline(served, {"bleu": p_value, "chrf": p_value})


@pytest.mark.parametrize(
    ("candidate", "served", "settings", "blessed", "reason"),
    [
        (totals(20.0), None, {}, True, "meets gate.min_bleu"),
        (totals(20.0), None, {"require_gain": True}, True, "meets gate.min_bleu"),
        (totals(19.9), None, {}, False, "under gate.min_bleu"),
        (totals(19.9), totals(10.0), {}, False, "under gate.min_bleu"),
        (totals(30.0), totals(30.0), {}, True, "(+0.00, p = 0.200)"),
        (totals(29.9), totals(30.0), {}, False, "0.10 below the served"),
        (totals(29.6), totals(30.0), {"max_drop": 0.5}, True, "(-0.40, p = 0.200)"),
        (totals(29.4), totals(30.0), {"max_drop": 0.5}, False, "gate.max_drop = 0.5"),
        (
            totals(31, looping=2),
            totals(30, looping=1),
            {},
            False,
            "looping outputs rise from 1 to 2",
        ),
        (totals(31, empty=1), totals(30, copied=5), {}, False, "empty outputs rise from 0 to 1"),
        (totals(31, copied=2), totals(30), {"max_fault_rise": 0.02}, True, "against the served"),
        (totals(31, copied=3), totals(30), {"max_fault_rise": 0.02}, False, "copied outputs rise"),
    ],
)
def test_the_gate_has_a_floor_and_a_rival(candidate, served, settings, blessed, reason):
    baseline = served and rival_at(served, 0.2)
    verdict = judge({"validation": candidate}, baseline, GateSettings(min_bleu=20.0, **settings))
    assert verdict.blessed == blessed
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("bleu", "p_value", "blessed"), [(31, 0.01, True), (31, 0.05, False), (29, 0.01, False)]
)
def test_a_required_gain_is_a_significant_one(bleu, p_value, blessed):
    settings = GateSettings(require_gain=True, max_drop=5.0)
    assert (
        judge({"validation": totals(bleu)}, rival_at(totals(30), p_value), settings).blessed
        == blessed
    )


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
    served = Baseline(totals(30), {"bleu": 0.2, "chrf": p_value})
    verdict = judge({"validation": totals(31, chrf)}, served, GateSettings(**settings))
    assert (verdict.blessed, "chrF" in verdict.reason) == (blessed, True)


def test_with_chrf_first_any_fall_in_it_counts_and_bleu_may_be_blind():
    def blessed(chrf):
        ours, served = {"validation": totals(0, chrf)}, rival_at(totals(0), 0.2)
        return gate.judge(ours, served, 100, GateSettings(), METRICS[::-1]).blessed

    assert (blessed(50.1), blessed(49.9)) == (True, False)


@pytest.mark.parametrize(
    ("served", "ceiling", "why"),
    [(None, 0, "references themselves score 0.00"), (totals(0), 100, "and the served one score")],
)
def test_a_metric_that_cannot_tell_models_apart_refuses(served, ceiling, why):
    baseline = served and rival_at(served, 1.0)
    verdict = gate.judge({"validation": totals(0)}, baseline, ceiling, GateSettings(), METRICS)
    assert not verdict.blessed
    assert why in verdict.reason
    assert 'Set gate.metric = "chrf"' in verdict.reason


def test_a_mandated_term_is_fair_only_if_both_models_and_the_reference_agree():
    rows = [
        ScoredRow(source, reference, "", "")
        for source, reference in (
            ("A dog.", "Ein Hund."),
            ("Dog!", "Köter!"),
            ("A bird.", "Ein Piepmatz."),
            ("A birdcage\x08.", "Ein Käfig."),
        )
    ]
    terms = MandatedTerms({"dog": "Hund", "bird": "Piepmatz"}, served={"dog": "Hund"})
    assert terms.is_fair(rows) == [True, False, False, True]


def test_a_named_set_has_its_own_floor_and_the_test_split_none():
    settings = GateSettings(sets={"news": {"path": "news", "min_bleu": 15.0}})
    scores = {"validation": totals(50), "test": totals(0)}
    assert judge(scores | {"news": totals(15)}, None, settings).blessed
    assert judge(scores | {"news": totals(14)}, None, settings) == (
        False,
        "news BLEU 14.00 is under gate.sets.news.min_bleu = 15",
    )


@pytest.mark.parametrize(
    ("reference", "translation", "fault"),
    [
        ("Ein Hund.", " ", "empty"),
        ("Ein Hund.", "a dog", "copied"),
        ("A dog!", "A dog.", None),
        ("Ein Hund.", "Ein Hund, ein Hund, ein Hund, ein Hund.", "looping"),
        ("Ein Hund.", "Ein Hundundundund", "looping"),
        ("Ein Hund.", "Ein sehr, sehr, sehr großer Hund für 100000000 Euro.", None),
        ("Wau wau wau wau!", "Wau wau wau wau.", None),
    ],
)
def test_faults_are_what_the_reference_does_not_do(reference, translation, fault):
    assert find_fault("A dog.", reference, translation) == fault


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


@pytest.mark.parametrize(
    ("converted", "settings", "blessed", "reason"),
    [
        (totals(29.0), {}, True, ", and BLEU 29.00 in CTranslate2"),
        (totals(35.0), {"max_ctranslate2_drop": 0.0}, True, "BLEU 35.00 in CTranslate2"),
        (totals(28.9), {}, False, "BLEU 28.90 in CTranslate2 is 1.10 below the SavedModel's 30.00"),
        (totals(30.0, chrf=48), {}, False, "chrF 48.00 in CTranslate2 is 2.00 below"),
        (totals(29.8), {"max_ctranslate2_drop": 0.1}, False, "gate.max_ctranslate2_drop = 0.1"),
    ],
)
def test_the_ctranslate2_model_may_lose_only_so_much(converted, settings, blessed, reason):
    candidate = {"validation": totals(30.0)}
    decision = gate.judge(candidate, None, 100, GateSettings(**settings), METRICS, converted)
    assert (decision.blessed, reason in decision.reason) == (blessed, True), decision
