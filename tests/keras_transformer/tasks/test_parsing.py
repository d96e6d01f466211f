"""An untrained model wants no tree at all, so every tree here is the constraint's work."""

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st
from nltk import Tree

import keras_transformer as kt
from keras_transformer.cli.main import main
from keras_transformer.config.architecture import SpecialIds
from keras_transformer.decoding.beam_search import BeamSearch
from keras_transformer.inference.saved_model_engine import SavedModelEngine
from keras_transformer.tasks import TASKS

IDS = SpecialIds()
PARSING = TASKS["parsing"]
EXTRA_TOKENS = 20
TREES = [
    "(ROOT (S (NP (DT the) (NN dog)) (, ,) (VP (VB barks)) ('' \")))",
    "(ROOT (SBAR (PRP$ 한글)) (-LRB- -LRB-))",
    f"(ROOT {'(S ' * 11}(NN deep){')' * 12}",
]
PAIRS = [(" ".join(Tree.fromstring(tree).leaves()), tree) for tree in TREES]

TAGS = {tag for tree in TREES for _, tag in Tree.fromstring(tree).pos()}


@pytest.fixture(scope="module")
def pieces():
    return kt.Tokenizer.train(PAIRS, 400, symbols=PARSING.symbols(PAIRS))


@pytest.fixture(scope="module")
def untrained(make_model, pieces):
    return make_model(vocabulary_size=pieces.vocabulary_size + 3, layers=1)


@pytest.fixture(scope="module")
def exported(untrained, pieces, tmp_path_factory):
    path = tmp_path_factory.mktemp("parser") / "model"
    limits = {"max_extra_tokens": EXTRA_TOKENS, "max_sentence_tokens": 80}
    kt.Translator(untrained, pieces, task="parsing", beam_size=3, **limits).export(path)
    return path


@pytest.fixture(scope="module")
def parser(exported):
    return SavedModelEngine(exported)


def test_a_tree_is_a_token_for_each_label_and_comes_back_whole(pieces):
    (ids,) = pieces.encode(["(ROOT (SBAR (, ,)))"])
    tokens = [pieces.pieces()[n] for n in ids]
    assert (tokens[:3], tokens[-2]) == (["▁(ROOT", "▁(SBAR", "▁(,"], ")))")
    trees = [*TREES, "(ROOT (UNSEEN (NN x)))"]
    assert pieces.decode(pieces.encode(trees)) == trees


@pytest.mark.parametrize("pair", PAIRS)
def test_the_constraint_allows_a_true_tree(untrained, pieces, pair):
    source, tree = (np.array([ids]) for ids in pieces.encode(pair))
    # The budget counts closing brackets one by one.
    limit = tree.size + pair[1].count(")")
    state = BeamSearch(untrained).start(source, np.array([limit]), 1, 1, capacity=tree.size)
    constraint = PARSING.constraint(pieces.pieces(), IDS)
    for position, (last, token) in enumerate(zip([IDS.start, *tree[0]], tree[0], strict=False)):
        so_far = np.where(np.arange(tree.size) < position, tree, 0)[None].astype("int32")
        state = state._replace(position=position, ids=so_far, last_ids=np.array([[last]], "int32"))
        assert constraint(state)[0, 0, token], position


WORDS = st.lists(st.text("dog()\\'한-", min_size=1, max_size=3), min_size=1, max_size=5)


@given(st.lists(WORDS, min_size=1, max_size=3), st.sampled_from([" ", " \n", "\xa0", "\x1f"]))
@example([["a"] * 9, ["(ROOT"]], " ")
def test_every_output_is_a_tree_over_exactly_the_words(parser, sentences, space):
    text = np.array([space.join(words).encode() for words in sentences], object)
    ones = np.ones(len(text), "int32")
    outputs = [
        parser.run("serving_default", {"text": text})["translation"][:, None],
        parser.run("n_best", {"text": text, "n": 5 * ones})["translation"],
        parser.run("sample", {"text": text, "seed": ones, "temperature": ones})["translation"][
            :, None
        ],
    ]
    for words, row in zip(sentences, np.concatenate(outputs, axis=1), strict=True):
        escaped = [word.replace("(", "-LRB-").replace(")", "-RRB-") for word in words]
        assert len(set(row[1:6])) == 5
        for tree in (Tree.fromstring(each.decode()) for each in row):
            assert (tree.label(), tree.leaves()) == ("ROOT", escaped)
            tagged = [tree[place[:-1]] for place in tree.treepositions("leaves")]
            assert all(len(each) == 1 and each.label() in TAGS for each in tagged)


def test_a_sentence_that_cannot_get_a_tree_gets_an_error(parser):
    many_words, long_word, blank, fine = parser.translate(["a " * 10, "🙂" * 30, " ", "dog"])
    assert "too many words" in many_words.error
    assert "longer than 80 tokens" in long_word.error
    assert (many_words.text, blank.text, blank.error, fine.error) == ("", "", "", "")


def test_evaluate_takes_a_treebank_and_export_says_why_not(exported, tmp_path):
    (tmp_path / "a.ptb").write_text("\n".join(TREES))
    model = "--model", str(exported)
    scored = CliRunner().invoke(main, ["evaluate", *model, "--reference", str(tmp_path / "a.ptb")])
    assert [line.split()[0] for line in scored.stdout.splitlines()] == ["F1", "precision", "recall"]
    options = "--format", "ctranslate2", "--output", str(tmp_path / "out")
    assert "well-formed trees" in CliRunner().invoke(main, ["export", *model, *options]).output
