"""Sentences, spans and the glossary."""

import re

import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from keras_transformer.config.settings import MAX_GLOSSARY_CHARACTERS
from keras_transformer.evaluation.translation_metrics import moses_languages
from keras_transformer.text.casing import is_title_case
from keras_transformer.text.sentences import SentenceSplitter

GLOSSARY = {
    "dog": "Hund",
    "dog house": "Hundehütte",
    "C++": "C++",
    "Windows 12000": "Fenster",
    "iPhone": "iPhone",
    "é": "ox",
    "東京": "Tokio",
    "a.*": r"\1",
}


@pytest.mark.parametrize(
    "marked",
    [
        "<One dog.> <Two cats!>  <Why?> <No end>",
        "<Dr. Smith ran 3.5 km.> <He won.>",
        "<J. K. Rowling left the U.S. Army, e.g. On foot.>",
        '<He said "Stop."> <"Why?" she asked.>',
        "<It isn't.> <It is John's.> <Take No. 5.> <No.> <Never.>",
        "<Wait... what?>",
        "*<Done.>* <Next.>",
        "<He walks approx. 5 miles.> <It is max. 3 kg.>",
        "  <A title>\r\n\r\n\t<Its text.> <More>\u2028<Last>\n",
        "1. <Press it.>\n---\n2. <Wait.>",
        "<It costs 3.5.> <Pay.>",
        "<개가 달린다.> <고양이가 잔다.>",
    ],
)
def test_sentences_are_translated_one_by_one_and_the_space_is_kept(make, marked):
    assert make()([re.sub("[<>]", "", marked)]) == [marked]


def test_sentences_without_spaces_between_them_get_one(make):
    assert make()(["犬だ。猫だ！ 鳥だ。"]) == ["<犬だ。> <猫だ！> <鳥だ。>"]


def test_abbreviations_follow_the_language(make):
    text = "Er kam am 3. Mai bzw. Juni. Sie ging."
    assert make(source_language="de-CH")([text]) == ["<Er kam am 3. Mai bzw. Juni.> <Sie ging.>"]


def test_without_splitting_only_line_breaks_end_a_sentence(make):
    assert make(split_sentences=False)(["One. Two.\nThree."]) == ["<One. Two.>\n<Three.>"]


def test_a_long_sentence_is_cut_at_a_comma_before_a_space(make):
    text = "the dog sees the cat, the cow sees the dog and the cat"
    assert make(max_tokens=12)([text]) == [
        "<the dog sees the cat,> <the cow sees the dog and the cat>"
    ]


@pytest.mark.parametrize("text", ["the dog " * 300, "한" * 300, "a 12345 " * 30, "x" + "!" * 300])
def test_no_sentence_is_too_long_and_nothing_is_lost(make, multilingual, text):
    seen = []
    (output,) = make(max_tokens=16)([text], lambda sentence: seen.append(sentence) or sentence)
    assert output.replace(" ", "") == text.replace(" ", "")
    assert max(map(len, multilingual.encode(seen))) <= 16


def test_a_sentence_has_no_more_spans_than_there_are_placeholders(make):
    text = " and ".join(f"{n}2345" for n in range(1, 21))
    assert make()([text], str.upper) == [text.upper()]


@pytest.mark.parametrize(
    "span",
    [
        "https://example.org/a.B?c=d&e=f#g",
        "http://example.org/wiki/Cat_(animal)",
        "www.example.de",
        "example.com",
        "example.de/über",
        "first.o'last+tag@mail.example.co.uk",
        "s3://bucket/key",
        "git+ssh://git@host/x.git",
        "example.com:8080/path?x=1",
        "Example.COM?x=1&y=two",
        "192.168.1.1/admin",
        "localhost:8080/admin",
        "https://example.org/a[1]",
        "https://example.org/wiki/東京",
        "a.b.c.d.e.example.com",
        "иван@пример.рф",
        "-12345",
        "+1 (555) 123-4567",
        "550e8400-e29b-41d4-a716-446655440000",
        "١٢٣٤٥٦",
        "⌚▶️",
        "1,234,567.89",
        "+49 30 1234-567",
        "2026-12-25",
        "AB12345x",
        "👩\u200d🔬🙂",
        "m²",
        "½",
    ],
)
def test_a_span_is_hidden_from_the_model_and_comes_through(make, span):
    texts = [f"see {span}.", f"see ({span}), then", span]
    assert make()(texts, str.upper) == [f"SEE {span}.", f"SEE ({span}), THEN", span]
    assert make()(texts[:1], {"see \x01.": "sieh \x01!"}.get) == [f"sieh {span}!"]


def test_an_address_ends_where_the_sentence_goes_on(make):
    texts = ["见https://example.org/a了解。", "**https://example.org/a**—it is"]
    assert make()(texts, ascii) == [
        r"'\u89c1\x01\u4e86\u89e3\u3002' https://example.org/a",
        r"'\x01\u2014it is' **https://example.org/a**",
    ]


def test_the_model_gets_single_spaces_and_no_control_character(make):
    assert make()(["a\tb \xa0c\x1f\x9b"]) == ["<a b c>"]


def test_short_numbers_are_the_models_to_translate(make):
    assert make()(["3.5 m in 2019"], lambda text: text.replace(".", ",")) == ["3,5 m in 2019"]


@pytest.mark.parametrize(
    ("output", "restored"),
    [
        ("\x02 vor \x01.", "22222 vor 11111."),
        ("nur \x02.", "nur 22222 11111."),
        ("die\x01\x02s", "die 11111 22222 s"),
        ("keins", "keins 11111 22222"),
        ("\x01 \x01 und \x05 \x02!", "11111 und 22222!"),
        ("", "11111 after 22222."),
        ("\ufffd \x02", "11111 after 22222."),
    ],
)
def test_each_span_appears_once_whatever_the_model_writes(make, output, restored):
    texts = ["11111 after 22222."] * 2
    assert make()(texts, lambda _: output) == [restored] * 2


def test_protection_can_be_turned_off(make):
    assert make(protect_spans=False)(["see a@b.de 12345"], str.upper) == ["SEE A@B.DE 12345"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a dog dog, dog house", "A Hund Hund, Hundehütte"),
        ("Dog houses and hotdog dogs", "Hund HOUSES AND HOTDOG DOGS"),
        ("a dog\xa0 house", "A Hundehütte"),
        ("dogé é", "DOGÉ ox"),
        ("use C++ on Windows 12000", "USE C++ ON Fenster"),
        ("iPhone or IPhone", "iPhone OR IPHONE"),
        ("ask dog@example.org", "ASK dog@example.org"),
        ("在東京的", "在Tokio的"),
        ("東京東京", "TokioTokio"),
        ("abc a.*", r"ABC \1"),
    ],
)
def test_the_glossary_takes_whole_words_and_the_longest_term(make, text, expected):
    assert make(glossary=GLOSSARY)([text], str.upper) == [expected]


def test_the_largest_glossary_works_and_no_pattern_is_too_large_for_re2(make, capfd):
    terms = [f"{chr(0x430 + n % 31)}{n * 7919:x}ж" for n in range(MAX_GLOSSARY_CHARACTERS // 9)]
    glossary = {term: str(number) for number, term in enumerate(terms)}
    text = f"Dr. {terms[-1]} a@b.org 12345 {terms[1]}. B"
    assert make(glossary=glossary)([text], str.upper) == [
        f"DR. {len(terms) - 1} a@b.org 12345 1. B"
    ]
    for language in moses_languages():
        parts, _ = SentenceSplitter(language, True)(tf.constant(["A. b c. D"]))
        assert b"".join(parts.text.numpy()) == b"A. b c. D"
    assert "out of memory" not in capfd.readouterr().err


WORDS = st.sampled_from(
    ["Dr.", "a", "B", ".", "?", " ", " ", "\n", " 12345; ", " x@y.de ", "(🙂)", "é,"]
)
# A line in Title Case comes back in ordinary case. From these words, that takes three capitalised
# ones with no "é" between them: it is the only lower-case word that a title would capitalise.
TITLE_CASE = re.compile(r"(?:[A-Z][^\né]* [^\né]*){2}[A-Z]")


@given(st.lists(st.lists(WORDS, max_size=25).map("".join), max_size=4))
@example([])
@example(["Dr. Dr. Dr.\nB a é, B B"])
def test_a_model_that_copies_gives_back_each_row(make, texts):
    texts = [re.sub(" +", " ", text) for text in texts]
    for text, output in zip(texts, make()(texts, str), strict=True):
        expected = text if text.strip() else ""
        for ours, line in zip(output.split("\n"), expected.split("\n"), strict=True):
            assert ours == line or (TITLE_CASE.search(line) and ours.lower() == line.lower())


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("The Dog Sees a Cat", True),
        ('The Dog Sees "it" Twice', True),
        ("The Dog's Well-known Cat", True),
        ("The Dog sees a Cat", False),
        ("John Smith", False),
    ],
)
def test_title_case_needs_three_capitals_and_no_ordinary_word(sentence, expected):
    assert is_title_case(tf.constant([sentence])).numpy().tolist() == [expected]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example("a\x01\x08 ▁ ⁇ \ufffd\ufeff")
def test_no_text_and_no_output_breaks_it_or_shows_a_marker(make, text):
    (output,) = make(max_tokens=16)([text], lambda _: text)
    assert not re.search("[\x00-\x08▁⁇\ufffd]", output)


def test_a_row_says_if_its_source_stands_in_for_a_translation(make):
    translate = make()
    outputs = translate(
        ["A dog. A cat.", "A dog.", "12", ""], lambda s: " " if "cat" in s else "Hund."
    )
    assert outputs == ["Hund. A cat.", "Hund.", "12", ""]
    assert translate.warnings == ["untranslated", "", "", ""]


def test_a_no_break_space_that_the_model_wrote_stays(make):
    assert make()(["A dog"], lambda _: "«\xa0 Chien \u202f» \t :") == ["«\xa0Chien\u202f» :"]


@pytest.mark.parametrize(
    "sentences",
    [
        ["یہ کتاب ہے۔", "وہ قلم ہے۔"],
        ["ეს წიგნია.", "ის კალამია."],
        ["Τι κάνεις;", "Είμαι καλά."],
        ["Ένα βιβλίο; ένα στυλό."],
        ["One dog; Two cats."],
        ["Սա գիրք է։", "Դա գրիչ է։"],
        ["ይህ መጽሐፍ ነው።", "ያ ብዕር ነው።"],
        ["「ファイルを開けません。」"],
        ["【犬だ。】", "猫だ。"],
        ["「犬だ。」と言った。"],
    ],
)
def test_the_marks_that_end_a_sentence_are_unicodes(sentences):
    parts, is_gap = SentenceSplitter(None, True)(tf.constant([" ".join(sentences)]))
    assert [each.decode() for each in parts.text[~is_gap].numpy() if each] == sentences


def test_a_row_says_if_it_comes_back_as_it_was(make):
    translate = make()
    translate(["The dog sees the cat.", "Привет, мир!", "Tom Cook"], str)
    assert translate.warnings == ["untranslated", "untranslated", ""]


def test_a_row_says_if_a_search_stopped_at_its_limit(make):
    translate = make()
    translate(
        ["A dog. A cat sleeps.", "A dog."], lambda s: "Katze and and" if "cat" in s else "Hund."
    )
    assert translate.warnings == ["cut_short", ""]


def test_a_row_says_if_nothing_accounts_for_a_clause(make):
    translate, text = make(), "the dog sees a cat, but one old man hears two small birds."
    translate([text], lambda _: "a cat sees the dog.")
    assert translate.warnings == ["omission"]
    translate([text], lambda _: "a cat sees the dog but one old man hears two small birds")
    assert translate.warnings == [""]
