import keras
import pytest
import sentencepiece
from hypothesis import example, given
from hypothesis import strategies as st

import keras_transformer as kt
from keras_transformer.config.architecture import SpecialIds

IDS = SpecialIds()


# U+2581 is how SentencePiece writes a space, so it comes back as one.
@given(st.text(st.characters(codec="utf-8", exclude_characters="▁")))
@example("½ m² 🙂 한글\xa0ﬁ  two\tspaces <s> <0x41> ⁇")
def test_any_text_comes_back_as_it_was(tokenizer, text):
    (ids,) = tokenizer.encode([text])
    assert ids[-1] == IDS.end
    assert IDS.unknown not in ids
    assert tokenizer.decode([ids]) == [text]


@given(st.lists(st.sampled_from([" ", "the", "dog", "ein", "s", "▁", "\t"]) | st.text(max_size=3)))
def test_training_gets_the_ids_that_the_graph_gives(tokenizer, fragments):
    texts = ["".join(fragments), ""]
    assert tokenizer.encode(texts) == tokenizer.source.encode_tensor(texts).to_list()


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


def test_one_string_is_not_taken_for_a_list(tokenizer):
    with pytest.raises(kt.InputError, match="list of strings"):
        tokenizer.encode("A dog.")


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_another_kind_of_file_is_named(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(kt.InputError, match="notes is not a SentencePiece model"):
        kt.Tokenizer.load(tmp_path / "notes")
