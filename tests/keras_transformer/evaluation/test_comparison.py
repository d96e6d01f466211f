import pickle

import pytest
import sacrebleu

from keras_transformer.evaluation.comparison import MAX_EXAMPLE_LINES, Comparison
from keras_transformer.evaluation.faults import TranslationFaults
from keras_transformer.inference.signature import Translation

ROWS = [
    ("A dog runs.", "Ein Hund rennt.", "Ein Hund rennt."),
    ("A cat sleeps.", "Eine Katze schläft.", "Die Katze schläft."),
    ("A bird sings.", "Ein Vogel singt.", "Es regnet heute."),
    ("A fox waits.", "Ein Fuchs wartet.", "Ein Fuchs wartet!"),
]


def compared(rows, listed=10):
    """An output of None is a row with an error."""
    comparison = Comparison(TranslationFaults(), listed)
    for line, (source, *outputs) in enumerate(rows, 1):
        answers = [Translation(text or "", 0.0, "no" * (text is None)) for text in outputs]
        comparison.add(line, source.encode(), answers)
    return comparison


def test_the_scores_are_sacrebleus_and_the_least_alike_come_first():
    comparison, (_, a, b) = compared(ROWS, listed=2), zip(*ROWS, strict=True)
    assert (comparison.changed, comparison.sentences) == (3, 4)
    assert comparison.chrf == pytest.approx(sacrebleu.corpus_chrf(b, [a]).score)
    assert [(change.line, change.chrf) for change in comparison.most_changed] == [
        (line, pytest.approx(sacrebleu.sentence_chrf(b[line - 1], [a[line - 1]]).score))
        for line in (3, 2)
    ]


def test_a_repeated_source_counts_each_time_and_is_listed_once():
    comparison = compared(ROWS * 3)
    assert comparison.changed == 9
    assert [change.line for change in comparison.most_changed] == [3, 2, 4]


@pytest.mark.parametrize(
    ("source", "output", "fault"),
    [
        ("A <b>dog</b> has 2 of %s.", "Ein <b>Hund</b> hat 2 von %s.", None),
        ("A dog.", None, "untranslated"),
        ("A dog.", " ", "empty"),
        ("A dog.", "a dog", "copied"),
        ("一只狗", "一只狗", "copied"),
        ("See www.example.com", "See www.example.com", "copied"),
        ("12:30", "12:30", None),
        ("<b>{name}</b> %s", "<b>{name}</b> %s", None),
        ("https://example.com/dog", "https://example.com/dog", None),
        ("A dog.", "Ein Hund Hund Hund Hund.", "looping"),
        ("No no no no!", "Nein nein nein nein!", None),
        ("A <b>dog</b>.", "Ein Hund.", "broken markup"),
        ("Born in 1987.", "Geboren 1988.", "changed numbers"),
    ],
)
def test_faults_are_told_from_the_source_alone(source, output, fault):
    assert list(compared([(source, output, output)]).faults[0]) == ([fault] if fault else [])


def test_only_the_faults_that_b_adds_are_named_by_line():
    comparison = compared([("A dog.", "", ""), ("A cat.", "", "Katze"), *[("Hi", "Hallo", "")] * 9])
    assert comparison.faults == ({"empty": 2}, {"empty": 10})
    assert comparison.new_faults == {"empty": list(range(3, 3 + MAX_EXAMPLE_LINES))}


def test_a_row_with_an_error_is_not_timed_and_has_changed_unless_both_refuse_it():
    comparison = compared([("one", None, None), ("two", "zwei", None), ("three", "drei", "drei")])
    assert [change.line for change in comparison.most_changed] == [2]
    assert comparison.latency_texts.sample == [b"three"]


def test_what_it_keeps_does_not_grow_with_the_input():
    def kept(count):
        return len(pickle.dumps(compared((f"dog {n:05}", "Hund", "") for n in range(count))))

    assert kept(3000) < 1.05 * kept(300)
