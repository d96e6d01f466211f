import pytest

from keras_transformer.evaluation.faults import find_fault
from keras_transformer.evaluation.scored_set import ScoredRow, ScoreTotals


@pytest.mark.parametrize(
    ("source", "reference", "translation", "fault"),
    [
        ("a <b>dog</b>", "ein <b>Hund</b>", "<b>ein Hund</b>", None),
        ("a <b>dog</b>", "ein <b>Hund</b>", "ein Hund", "broken markup"),
        ("a <b>dog</b>", "ein <b>Hund</b>", "ein </b>Hund<b>", "broken markup"),
        ("see %s", "sieh %s", "sieh %s %s", "broken markup"),
        ("see {a}", "sieh {a}", "sieh {b}", "broken markup"),
        ("a <b>dog</b>", "ein Hund", "der Hund", None),
        ("50% off", "50 % Rabatt", "50% Rabatt", None),
        ("%s has %d", "%s hat %d", "%d hat %s", "broken markup"),
        ("see **this** `x`", "sieh **das** `x`", "sieh das `x`", "broken markup"),
        ("add 1.5 kg", "nimm 1,5 kg", "nimm 15 kg", "changed numbers"),
        ("born 1987", "geboren 1987", "geboren 1988", "changed numbers"),
        ("pay 1,500.5", "zahle 1.500,5", "zahle 1 500,5", None),
        ("in 2019 20 came", "2019 kamen 20", "20 kamen 2019", None),
        ("2 dogs", "zwei Hunde", "zwei Köter", None),
    ],
)
def test_markup_and_numbers_count_unless_the_reference_differs_too(
    source, reference, translation, fault
):
    assert find_fault(source, reference, translation) == fault


def test_a_row_that_lacks_a_demanded_term_is_counted():
    rows = [ScoredRow("a bird", "x", each, "") for each in ("ein Vogel", "des Piepmatzes", "Vogel")]
    totals = ScoreTotals.of(rows, [], find_fault, [["Piepmatz"], ["Piepmatz"], []])
    assert totals.counts["missed terms"] == 1
