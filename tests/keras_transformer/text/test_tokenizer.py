import keras
import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.special_ids import END, UNKNOWN


# U+2581 is how SentencePiece writes a space, so it comes back as one.
@given(st.text(st.characters(codec="utf-8", exclude_characters="▁")))
@example("½ m² 🙂 한글\xa0ﬁ  two\tspaces <s> <0x41> ⁇")
def test_any_text_comes_back_as_it_was(tokenizer, text):
    (ids,) = tokenizer.encode([text])
    assert ids[-1] == END
    assert UNKNOWN not in ids
    assert tokenizer.decode([ids]) == [text]


def test_the_file_is_a_standard_sentencepiece_model(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "pieces.model")
    standard = sentencepiece.SentencePieceProcessor(str(tmp_path / "pieces.model"))
    text = "Das Mädchen sieht 🙂."
    assert kt.Tokenizer.load(tmp_path / "pieces.model").encode([text]) == [
        standard.encode(text, add_eos=True)
    ]


def test_one_vocabulary_covers_both_languages(tokenizer):
    assert [len(ids) for ids in tokenizer.encode(["the", "eine"])] == [2, 2]


def test_seeding_keras_does_not_break_a_tokenizer(tokenizer):
    before = tokenizer.encode(["A dog."])
    keras.utils.set_random_seed(1)
    assert tokenizer.encode(["A dog."]) == before


def test_a_vocabulary_too_small_for_the_alphabet_names_the_setting():
    hangul = "".join(map(chr, range(0xAC00, 0xAC00 + 200)))
    with pytest.raises(kt.InputError, match=r"vocabulary\.size above 4\d\d"):
        kt.Tokenizer.train([("a", hangul)], vocabulary_size=300)
