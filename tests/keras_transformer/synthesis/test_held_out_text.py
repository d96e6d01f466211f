import unicodedata

import pytest

from keras_transformer.synthesis.held_out_text import HeldOutText

HELD_OUT = HeldOutText(
    [
        "Zwei Männer müssen über die Straße gehen.",
        "Ein Hund läuft im hohen Gras",
        "Ja, gern.",
        "Dr. Meier kommt. Mach auf!",
        "Es regnet heute den ganzen Tag. Wir bleiben deshalb lieber zu Hause.",
        "犬が庭で走っている。",
    ]
)


@pytest.mark.parametrize(
    ("line", "is_held_out"),
    [
        (unicodedata.normalize("NFD", "Zwei Männer müssen über die Straße gehen."), True),
        ("Ein Hund läuft im hohen Gras Zwei Frauen lachen.", True),
        ("Sie sagte: „ZWEI MÄNNER MÜSSEN ÜBER DIE STRASSE GEHEN“ (2019)", True),
        ("Kommst du? Ja, gern! Gut.", True),
        ("Wir bleiben deshalb lieber zu Hause", True),
        ("猫だ。犬が庭で走っている。", True),
        ("Mach auf!", True),
        ("Dr. Schulz geht.", False),
        ("Das mache ich ja gern.", False),
        ("Ein Hund läuft im hohen Grasland.", False),
        ("Zwei Männer müssen über die Brücke gehen.", False),
    ],
)
def test_each_sentence_of_a_line_is_matched(line, is_held_out):
    assert HELD_OUT.is_in(line) == is_held_out
