"""Counts, amounts and the target's letters. The sample text is synthetic."""

import pytest

from keras_transformer.text import cldr

GERMAN = {"source_language": "en", "target_language": "de"}


@pytest.mark.parametrize(
    "count", ["{kt1:n}", "{kt1:no}", "<kt0>{kt1:n}</kt0>", "%d", "%lld", "%zu", "%'d", "%2$d"]
)
def test_the_model_reads_a_number_for_a_count(make, count):
    assert make()([f"{count} files"], {"13 files": "13 Dateien"}.get) == [f"{count} Dateien"]


def test_a_count_is_never_read_as_a_number_that_its_sentence_has(make):
    model = {"14 of 13 in 15": "in 15 sind 14 von 13"}.get
    assert make()(["{kt1:n} of 13 in {kt2:n}"], model) == ["in {kt2:n} sind {kt1:n} von 13"]


@pytest.mark.parametrize("written", ["dreizehn Dateien", "13 und 13 Dateien", "13,5 Dateien"])
def test_a_count_that_does_not_come_back_once_is_hidden(make, written):
    model = {"13 files": written, "\x01 files": "\x01 Dateien"}.get
    assert make()(["{kt1:n} files"], model) == ["{kt1:n} Dateien"]


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("some 10,000 men", "etwa 10,000 Mann", "etwa 10.000 Mann"),
        ("some 10,000 men", "etwa 10 000 Mann", "etwa 10.000 Mann"),
        ("some 10,000 men", "etwa 1000 Mann", "SOME 10.000 MEN"),
        ("some 1,234,567 men", "1.234.567 Mann", "1.234.567 Mann"),
        ("2,000 men in 2000", "2000 waren es 2,000", "2000 waren es 2.000"),
        ("pay $1,200.50", "zahle $1,200.50", "zahle $1.200,50"),
        ("pay $1,200.50", "zahle 1.200,50 Dollar", "zahle 1.200,50 Dollar"),
        ("pay €3.50", "zahle 3.50", "PAY €3,50"),
        ("pay 3.50 €", "zahle 3,50 Dollar", "PAY 3,50 €"),
        ("from $15 to £40", "von 15 auf 40 Pfund", "FROM $15 TO £40"),
        ("from $15 to $40", "von 15 auf 40 Dollar", "von 15 auf 40 Dollar"),
        ("up 3.5%", "plus 3.5 %", "plus 3,5 %"),
        ("see section 2.1", "siehe Abschnitt 2.1", "siehe Abschnitt 2.1"),
        ("pi is 3.142", "", "PI IS 3,142"),
        ("ping 192.168.100.200", "", "PING 192.168.100.200"),
        ("the 21st century", "le XXIe siècle", "le XXIe siècle"),
        ("the 1990s", "les années 90", "les années 90"),
    ],
)
def test_an_amount_keeps_its_value_and_currency_in_the_targets_notation(
    make, text, written, expected
):
    outputs = make(**GERMAN)([text], lambda read: written if read == text else read.upper())
    assert outputs == [expected]


def test_a_number_is_read_in_the_sources_notation(make):
    translate = make(source_language="de", target_language="fr")
    assert translate(["etwa 1.200,50 kg"], str) == ["etwa 1\u202f200,50 kg"]
    others = ["an 192.168.100.200", "am 12.10.2024", "mit 1.10.100"]
    assert translate(others, str) == others


def test_a_language_that_cldr_lacks_has_no_notation():
    assert cldr.notation("trees") is None
    assert cldr.notation("de_DE.UTF-8") == cldr.notation("deu") == (".", ",", 3)


def test_romanian_gets_its_own_letters(make):
    outputs = make(target_language="ro")(["the town"], lambda _: "Ţara şi oraşul")
    assert outputs == ["Țara și orașul"]
    assert "ş" not in cldr.letter_corrections("tr")
