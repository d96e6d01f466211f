import pytest

from keras_transformer.evaluation.faults import TranslationFaults
from keras_transformer.evaluation.scored_set import ScoredRow, ScoredSet

STRAY, QUOTES = "stray characters", "unbalanced quotes"
LONG = "Der alte Hund schläft den ganzen Tag im Garten hinter dem Haus."
find_faults = TranslationFaults([("", "Noël, 犬")], "de")


@pytest.mark.parametrize(
    ("source", "reference", "translation", "faults"),
    [
        ("A dog.", "Ein Hund.", " ", ["empty"]),
        ("A dog.", "Ein Hund.", "a dog.", ["copied"]),
        ("A dog.", "A dog!", "A dog.", []),
        ("A dog.", "Ein Hund.", "Ein Hundundundund.", ["looping"]),
        (
            "A dog.",
            "Ein Hund.",
            "Der Hund und der Hund und der Hund und der Hund und er.",
            ["looping", "wrong length"],
        ),
        ("A big dog.", "Ein großer Hund.", "Ein sehr, sehr, sehr großer Hund.", []),
        ("A dog.", "Wau wau wau wau!", "Wau wau wau wau.", []),
        ("a <b>dog</b>", "ein <b>Hund</b>", "<b>ein Hund</b>", []),
        ("a <b>dog</b>", "ein <b>Hund</b>", "ein Hund", ["broken markup"]),
        ("a <b>dog</b>", "ein <b>Hund</b>", "ein </b>Hund<b>", ["broken markup"]),
        ("see %s", "sieh %s", "sieh %s %s", ["broken markup"]),
        ("see {a}", "sieh {a}", "sieh {b}", ["broken markup"]),
        ("a <b>dog</b>", "ein Hund", "der Hund", []),
        ("50% off", "50 % Rabatt", "50% Rabatt", []),
        ("%s has %d", "%s hat %d", "%d hat %s", ["broken markup"]),
        ("see **this** `x`", "sieh **das** `x`", "sieh das `x`", ["broken markup"]),
        ("add 1.5 kg", "nimm 1,5 kg", "nimm 15 kg", ["changed numbers"]),
        ("born 1987", "geboren 1987", "geboren 1988", ["changed numbers"]),
        ("pay 1,500.5", "zahle 1.500,5", "zahle 1 500,5", []),
        ("in 2019 20 came", "2019 kamen 20", "20 kamen 2019", []),
        ("2 dogs", "zwei Hunde", "zwei Köter", []),
        ("Open it.", "Öffnen Sie es.", "{ffnen Sie es.", [STRAY]),
        ("Christmas", "Noël", "No<l", [STRAY]),
        ("Christmas", "Noël", "No⁇l", [STRAY]),
        ("Christmas", "Noël", "NoÖl", [STRAY]),
        ("Open {a}", "Öffne {a}", "{ffne {a}", [STRAY]),
        ("<b>Xmas</b>", "<b>Noël</b>", "<b>No<l</b>", [STRAY]),
        ("Open", "Öffnen", "$ffnen", [STRAY]),
        ("Open", "Öffnen", "/ffnen", [STRAY]),
        ("Both", "Beide", "und/oder 5 €", []),
        ("Oil", "Öl", "Øl", [STRAY]),
        ("Oil", "Öl", "Öл", [STRAY]),
        ("Bears", "Tiere", "große Bären", []),  # The language has those letters.
        ("Zoe", "Zoe!", "Zoë!", []),  # Another reference has that one.
        ("To %s:%s (%s)", "Zu %s:%s (%s)", "%s:%s (%s) starten", []),
        ("Cat", "ねこ", "猫", []),  # Another reference has that script.
        ("Five euros", "Fünf Euro", "5 € oder 5 %", []),
        ("a {", "ein {", "eine {", []),
        ("Say 'no'", "Sag „nein“", "Sag »nein«", []),
        ("Say 'no'", "Sag „nein“", "Sag »nein'", [QUOTES]),
        ("Yes (or no)", "Ja (oder nein)", "Ja (oder nein", [QUOTES]),
        ('"Yes, he said', '"Ja", sagte er', '"Ja, sagte er', []),
        (LONG.upper()[::-1], LONG, "Der Hund.", ["wrong length"]),
        ("Is it?", "Ist es?", "Ist es.", ["wrong ending"]),
        ("It is.", "Es ist.", "Es ist", ["wrong ending"]),
        ('"It is."', "„Es ist“.", "»Es ist!«", []),
        ("It is.", "Es ist", "Es ist", []),
        (
            "The old dog sleeps in the garden.",
            LONG,
            "Le vieux chien dort dans le jardin.",
            ["wrong language"],
        ),
        (
            "Open 3 %s.",
            "Öffne 3 %s.",
            "{ffne »4.",
            ["broken markup", "changed numbers", STRAY, QUOTES],
        ),
    ],
)
def test_faults_are_all_that_the_reference_does_not_do(source, reference, translation, faults):
    assert find_faults(source, translation, reference) == faults


def test_a_row_that_lacks_a_demanded_term_is_counted():
    outputs = {"ein Vogel": ["Piepmatz"], "des Piepmatzes": ["Piepmatz"], "Vogel": []}
    rows = [ScoredRow("a bird", "x", output, terms=terms) for output, terms in outputs.items()]
    assert ScoredSet(rows, find_faults).fault_counts == {"missed terms": 1}


def test_a_links_translated_words_break_no_markup():
    source, output = "See :ref:`the guide <guide>`.", "Siehe :ref:`die Anleitung <guide>`."
    assert TranslationFaults()(source, output) == []
