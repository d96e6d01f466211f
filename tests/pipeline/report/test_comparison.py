import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from keras_transformer.evaluation.scored_set import ScoredRow
from keras_transformer.evaluation.translation_metrics import Bleu, Chrf
from pipeline.report.comparison import Comparison, mark_differences

REFERENCE = "der alte Hund sieht eine Katze"


def rows(*outputs):
    return [ScoredRow(f"source {n}", REFERENCE, output, "") for n, output in enumerate(outputs)]


def marked(stretches):
    return [text for text, differs in stretches if differs]


@given(st.text("ab \n.犬", max_size=30), st.text("ab \n.犬", max_size=30))
def test_marking_loses_no_text_and_leaves_only_what_is_shared(one, other):
    first, second = mark_differences(one, other)
    assert ["".join(text for text, _ in side) for side in (first, second)] == [one, other]
    assert [text for text, d in first if not d] == [text for text, d in second if not d]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("the old dog barks.", "the young cat barks.", [["old dog"], ["young cat"]]),
        ("犬が走る", "猫が走る", [["犬"], ["猫"]]),
    ],
)
def test_differences_are_whole_words(one, other, expected):
    assert list(map(marked, mark_differences(one, other))) == expected


def test_the_largest_gains_and_losses_come_first():
    ours = rows(REFERENCE, REFERENCE, "der alte Hund", "nichts", "gleich")
    served = rows("der alte Hund", "nichts", REFERENCE, REFERENCE, "gleich")
    gained, lost = Comparison(ours, served, [Bleu(), Chrf()]).gained_and_lost()
    assert [each.row.source for each in gained] == ["source 1", "source 0"]
    assert [each.row.source for each in lost] == ["source 3", "source 2"]
    assert marked(gained[1].ours) == [" sieht eine Katze"]


def test_each_band_has_the_score_of_its_own_sentences():
    ours = rows(*[REFERENCE] * 6, *["der alte Hund sieht nichts"] * 4)
    bands = Comparison(ours, None, [Bleu(), Chrf()]).by_length([3] * 6 + [7, 8, 20, 30])
    assert [band[:3] for band in bands] == [(3, 3, 6), (7, 8, 2), (20, 30, 2)]
    partly = sacrebleu.corpus_bleu([ours[-1].translation], [[REFERENCE]]).score
    assert [band.ours for band in bands] == pytest.approx([100, partly, partly])
