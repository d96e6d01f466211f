import itertools
import json

import numpy as np
import pytest

import keras_transformer as kt

NAMES = list(map("".join, itertools.product("abcdefghijklmnopqrst", repeat=2)))
PAIRS = [(f" Dog {n}\n", f"Hund\n{n}") for n in NAMES] + [("Dog ab", "Hund ab"), ("cat", "")]


def test_pairs_in_memory_give_the_corpus_that_their_file_gives(tmp_path):
    path = tmp_path / "pairs.jsonl"
    path.write_text("".join(json.dumps({"en": en, "de": de}) + "\n" for en, de in PAIRS))
    ours, from_file = kt.make_corpus(iter(PAIRS)), kt.load_corpus("demo", data=path)
    assert (ours.counts["duplicate"], ours.counts["empty"]) == (1, 1)
    for split in ("train", "validation", "test"):
        assert list(getattr(ours, split)) == list(getattr(from_file, split)) != []


def test_the_rows_of_an_array_are_pairs_too():
    corpus = kt.make_corpus(np.array(PAIRS), held_out_share=0.2)
    assert len(corpus.test) == pytest.approx(80, abs=25)


@pytest.mark.parametrize("bad", ["ab", ("a",), ("a", None), {"en": "a", "de": "b"}, 3.5])
@pytest.mark.parametrize("index", [0, 1])
def test_what_is_no_pair_is_refused_by_its_index(bad, index, tokenizer):
    for take in (
        kt.make_corpus,
        lambda pairs: kt.Tokenizer.train(pairs, 300),
        lambda pairs: kt.make_dataset(pairs, tokenizer),
        lambda pairs: kt.BleuCallback(pairs, tokenizer),
    ):
        with pytest.raises(kt.InputError, match=rf"pairs\[{index}\] is not a \(source, target\)"):
            take([("a", "b")] * index + [bad])


def test_no_pairs_are_refused():
    with pytest.raises(kt.InputError, match="no pairs"):
        kt.make_corpus([])
