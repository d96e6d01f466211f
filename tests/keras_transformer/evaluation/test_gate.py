import re
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from keras_transformer.config.settings import GateSettings
from keras_transformer.evaluation import gate
from keras_transformer.evaluation.bleu import Bleu
from keras_transformer.evaluation.faults import find_fault
from keras_transformer.evaluation.gate import Rival
from keras_transformer.evaluation.tally import Tally


def judge(*arguments):
    given = SimpleNamespace(name="BLEU", key="bleu", from_counts=lambda counts: counts[0])
    return gate.judge(*arguments, given)


def tally(bleu, **faults):
    return Tally([bleu], Counter(sentences=100, **faults))


@pytest.mark.parametrize(
    ("candidate", "served", "settings", "blessed", "reason"),
    [
        (tally(20.0), None, {}, True, "meets gate.min_bleu"),
        (tally(20.0), None, {"require_gain": True}, True, "meets gate.min_bleu"),
        (tally(19.9), None, {}, False, "under gate.min_bleu"),
        (tally(19.9), tally(10.0), {}, False, "under gate.min_bleu"),
        (tally(30.0), tally(30.0), {}, True, "(+0.00, p = 0.200)"),
        (tally(29.9), tally(30.0), {}, False, "0.10 below the served"),
        (tally(29.6), tally(30.0), {"max_drop": 0.5}, True, "(-0.40, p = 0.200)"),
        (tally(29.4), tally(30.0), {"max_drop": 0.5}, False, "gate.max_drop = 0.5"),
        (tally(31, looping=2), tally(30, looping=1), {}, False, "looping outputs rise from 1 to 2"),
        (tally(31, empty=1), tally(30, copied=5), {}, False, "empty outputs rise from 0 to 1"),
        (tally(31, copied=2), tally(30), {"max_fault_rise": 0.02}, True, "against the served"),
        (tally(31, copied=3), tally(30), {"max_fault_rise": 0.02}, False, "copied outputs rise"),
    ],
)
def test_the_gate_has_a_floor_and_a_rival(candidate, served, settings, blessed, reason):
    rival = served and Rival(served, 0.2)
    verdict = judge({"validation": candidate}, rival, GateSettings(min_bleu=20.0, **settings))
    assert verdict.blessed == blessed
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("bleu", "p_value", "blessed"), [(31, 0.01, True), (31, 0.05, False), (29, 0.01, False)]
)
def test_a_required_gain_is_a_significant_one(bleu, p_value, blessed):
    settings = GateSettings(require_gain=True, max_drop=5.0)
    assert (
        judge({"validation": tally(bleu)}, Rival(tally(30), p_value), settings).blessed == blessed
    )


def test_a_named_set_has_its_own_floor_and_the_test_split_none():
    settings = GateSettings(sets={"news": {"path": "news", "min_bleu": 15.0}})
    scores = {"validation": tally(50), "test": tally(0)}
    assert judge(scores | {"news": tally(15)}, None, settings).blessed
    assert judge(scores | {"news": tally(14)}, None, settings) == (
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
    assert round(Bleu().resample(one, other, references).p_value, 4) == p_value > 0.01
    assert Bleu().resample(one, references, references).p_value < 0.01
    assert Bleu().resample(one, one, references).p_value == 1
    compared = Bleu().compare(one, other, references)
    cells = np.array(re.findall(r"([\d.]+) \([\d.]+ ± ([\d.]+)\)", table), float)
    for column, name in enumerate(("BLEU", "chrF")):
        scores, margins = cells[column::2].T
        assert compared[name].scores == pytest.approx(scores)
        assert compared[name].margins == pytest.approx(margins)
