"""Capitals, numbers, noise, and terms for a request. The sample text is synthetic."""

import pytest

from keras_transformer.text.terms import TERMS_ERROR


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("THE DOG SEES A CAT.", "DER HUND SIEHT EINE GROSSE KATZE."),
        ("The Dog Sees a Cat.", "Der Hund sieht eine große Katze."),
        (
            'THE DOG SEES A CAT.<x id="a"/> The dog sees a cat.',
            'DER HUND SIEHT EINE GROSSE KATZE.<x id="a"/> Der Hund sieht eine große Katze.',
        ),
    ],
)
def test_the_model_reads_ordinary_case_and_upper_case_comes_back(make, text, expected):
    assert make()([text], {"The dog sees a cat.": "Der Hund sieht eine große Katze."}.get) == [
        expected
    ]


def test_names_acronyms_and_spans_keep_their_case(make):
    texts = ["Tom Cook", "I met Tom Cook and Ann Lee.", "the EU", "SEE a@b.org AND %s", "NHKだ"]
    assert make()(texts, str) == texts


@pytest.mark.parametrize(
    "noisy",
    [
        "foot\xadball café",
        "foot\u200bball cafe\u0301",
        "foot\u200dball café",
        "foot&shy;ball café",
        "\u200ffootball café\u200f",
        "\u2068football\u2069 \u200dcafé\ufe0f",
    ],
)
def test_what_a_reader_does_not_see_the_model_does_not_either(make, noisy):
    paragraphs = make()
    assert paragraphs([noisy], str) == paragraphs.read == ["football café"]


@pytest.mark.parametrize("text", ["می\u200cخواهم", "क्\u200dष", "👩\u200d🔬", "ภาษา\u200bไทย"])
def test_joiners_that_a_script_needs_stay(make, text):
    assert make()([text], str) == [text]


def test_letters_that_training_never_saw_are_copied(make):
    assert make()(["Łukasz sees a dog.", "Привет, мир!"], str.upper) == [
        "Łukasz SEES A DOG.",
        "Привет, мир!",
    ]


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ("in 1987", "im Jahr 1988", "IN 1987"),
        ("number 738", "Nummer 7381", "NUMBER 738"),
        ("add 1.5 kg", "nimm 15 kg", "ADD 1.5 KG"),
        ("add 15 kg", "nimm 1,5 kg", "ADD 15 KG"),
        ("add 1.5 kg", "nimm 1,5 kg", "nimm 1,5 kg"),
        ("12 and 12", "12", "12 AND 12"),
        ("pay 1,500", "zahle 1.500", "zahle 1.500"),
        ("the 1990s", "die 1990er", "die 1990er"),
        ("at 8 pm", "um 20 Uhr", "um 20 Uhr"),
        ("it is 5 million", "500万だ", "500万だ"),
    ],
)
def test_a_value_that_the_model_changes_is_hidden_from_it(make, text, written, expected):
    assert make()([text], lambda read: written if read == text else read.upper()) == [expected]


def test_rambling_after_a_short_source_gives_the_source(make):
    model = {"Dog": "Ein Hund Hund ist Dogog.", "Ok": "OKKKKK.", "Undo": "Rückgängig machen"}.get
    assert make()(["Dog", "OK", "Undo"], model) == ["Dog", "OK", "Rückgängig machen"]


def test_a_short_source_may_have_a_long_translation_but_no_repeated_word(make):
    translate, model = make(), {"faq": "Häufig gestellte Fragen", "dog": "Ein Hund Hund Hund."}.get
    assert translate(["faq", "dog"], model) == ["Häufig gestellte Fragen", "dog"]
    assert translate.warnings == ["", "untranslated"]


@pytest.mark.parametrize("code", ["SAVE20", "Lh400", "JFK", "README.md", "Setup.py", "McDonald"])
def test_title_case_leaves_a_code_as_it_is(make, code):
    paragraphs = make()
    paragraphs([f"The Dog Sees {code} Today"], str)
    assert f" dog sees {code} " in paragraphs.read[0]


def test_a_word_that_is_copied_keeps_its_capital(make):
    outputs = make()(
        ["The Dog Sees the Cat", "the Cat sees the cat"], lambda _: "Hund sieht the cat"
    )
    assert outputs == ["Hund sieht the Cat", "Hund sieht the cat"]


def test_a_ligature_is_read_as_its_letters(make):
    assert make()(["a ﬂower in the oﬃce"], str) == ["a flower in the office"]


@pytest.mark.parametrize(
    ("text", "written", "expected"),
    [
        ('"A dog."', "Ein Hund.", '"Ein Hund."'),
        ("(A dog).", "Ein Hund.", "(Ein Hund)."),
        ("[A dog]", "[Ein Hund", "[Ein Hund]"),
        ('"A dog."', "„Ein Hund.“", "„Ein Hund.“"),
        ('"Go," he said.', "Geh, sagte er.", "Geh, sagte er."),
    ],
)
def test_quotes_and_brackets_around_a_sentence_stay(make, text, written, expected):
    assert make()([text], lambda _: written) == [expected]


def test_spacing_between_sentences_follows_the_target(make):
    texts = ["A dog. <b>A cat.</b> A cow.\nA hen. ", "A dog."]
    assert make()(texts, lambda _: "犬だ。") == ["犬だ。<b>犬だ。</b>犬だ。\n犬だ。 ", "犬だ。"]


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"the bird's nest": "des Piepmatzes Nest"}, "des Piepmatzes Nest"),
        ({"the bird's nest": "Vogelnest", "the Piepmatz's nest": "Piepmatznest"}, "Piepmatznest"),
        (
            {
                "the bird's nest": "a",
                "the Piepmatz's nest": "b",
                "the \x01's nest": "Nest von \x01",
            },
            "Nest von Piepmatz",
        ),
    ],
)
def test_the_model_sees_a_term_then_its_target_and_last_a_placeholder(make, answers, expected):
    paragraphs = make()
    assert paragraphs(["the bird's nest"], answers.get, "bird\tPiepmatz") == [expected]
    assert paragraphs.read == list(answers)


def test_either_apostrophe_matches_a_term(make):
    assert make()(["a dog’s day", "a dog's day"], str, "dog's day\tHundstag") == ["a Hundstag"] * 2


def test_a_short_term_inside_another_word_is_not_that_term(make):
    model = {"the ice": "der Preis", "the Eis": "das Eis"}.get
    assert make()(["the ice"], model, "ice\tEis") == ["das Eis"]


def test_each_row_has_its_own_terms_which_win_over_the_models(make):
    terms = ["dog\tKöter", "", "\r\n old cat \t Mieze\r\ncat\tKatze\n", "dog\tR&D"]
    texts = ["a dog, an old cat"] * 3 + ["a <b>dog</b>"]
    assert make(glossary={"dog": "Hund"})(texts, str, terms) == [
        "a Köter, an old cat",
        "a Hund, an old cat",
        "a Hund, an Mieze",
        "a <b>R&amp;D</b>",
    ]


def test_a_terms_case_may_differ_only_in_a_sentence_of_unusual_case(make):
    texts = ["THE OLD CAT SEES A DOG", "The Old Cat Sees a Dog", "the OLD CAT sees a dog"]
    assert make()(texts, str, "old cat\tMieze") == [
        "THE MIEZE SEES A DOG",
        "The Mieze Sees a Dog",
        "the OLD CAT sees a dog",
    ]


@pytest.mark.parametrize("terms", ["dog", "dog\t", "a\tb\tc", "a\tb\x01", f"{'a' * 101}\tb"])
def test_malformed_terms_fail_their_own_row(make, terms):
    assert make()(["a dog"] * 2, str, [terms, "dog\tHund"]) == [TERMS_ERROR, "a Hund"]
