"""What every engine and the client add to a signature's answer."""

import numpy as np

from keras_transformer.inference.signature import Signatures
from keras_transformer.inference.term_index import TermIndex


class Scripted(Signatures):
    def __init__(self, **answers):
        self.answers, self.asked = answers, []

    def _predict(self, signature, inputs):
        texts = [text.decode() for text in inputs["text"]]
        self.asked += texts
        written = np.array([self.answers[text].encode() for text in texts], object)
        return [{"translation": written, "score": [0.0] * len(texts), "error": [b""] * len(texts)}]


def test_the_model_sees_the_neutral_form_and_the_user_does_not():
    model = Scripted(**{"Hello {kt1}": "Hallo {kt1}", "A dog": "Ein Hund"})
    rows = model.translate(["Hello %name%", "A dog"])
    assert [(row.text, row.warnings) for row in rows] == [("Hallo %name%", ()), ("Ein Hund", ())]


def test_a_model_that_breaks_the_neutral_form_gets_the_text_itself():
    model = Scripted(**{"Hello {kt1:o}": "Hallo kt", "Hello %s": "Hallo %s"})
    assert model.translate(["Hello %s"])[0].text == "Hallo %s"


def test_a_message_whose_placeholder_is_lost_stays_as_it_was():
    (row,) = Scripted(**{"Hello {kt1:o}": "Hallo", "Hello %s": "Hallo"}).translate(["Hello %s"])
    assert (row.text, row.warnings) == ("Hello %s", ("untranslated", "lost_syntax"))


def test_the_gates_faults_are_warnings():
    (row,) = Scripted(**{"It costs $15.": "Es kostet 16 €."}).translate(["It costs $15."])
    assert row.warnings == ("changed_numbers", "changed_currency")


def test_a_large_glossary_sends_only_the_terms_that_stand_in_the_row():
    glossary = {"art": "a", "start": "b", "start page": "c", "page start": "d", "don't": "e"}
    lines = TermIndex(glossary).lines(b"Don&apos;t leave the start page.")
    assert sorted(lines.decode().split("\n")) == ["don't\te", "start\tb", "start page\tc"]
