import gzip
from pathlib import Path

import pytest
from nltk import Tree

import keras_transformer as kt
from keras_transformer.config.settings import DataSettings
from keras_transformer.data.reading.treebank import read_treebank

GUM = Path(__file__).parents[5] / "shared/data/gum"
TREE = "(ROOT (S (NP (NN Dogs)) (VP (VB bark) (PRN (-LRB- -LRB-) (CD 1/2) (-RRB- ])))))"
SENTENCE = TREE.removeprefix("(ROOT ")[:-1]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.mrg").write_bytes(text.encode())
        return list(read_treebank(str(tmp_path / "a.mrg"), DataSettings(dir=".")))

    return read


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        SENTENCE,
        f"( {SENTENCE} )",
        f"({SENTENCE})",
        f"(TOP {SENTENCE})",
        "\ufeff" + TREE.replace(" (", "\r\n\t("),
        TREE.replace("(NP", "(NP-SBJ-1").replace("(VP", "(VP=2"),
        TREE.replace("(VB bark)", "(VB bark) (S (NP-SBJ (-NONE- *T*-1)))"),
        TREE.replace("1/2", r"1\/2").replace("]", "-RSB-"),
    ],
)
def test_each_way_of_writing_a_tree_gives_the_same_row(read, text):
    assert read(text) == [("Dogs bark -LRB- 1/2 ]", TREE, 1)]


def test_trees_may_share_a_line_and_follow_a_notice(read):
    assert [row.line for row in read(f"*x* (C) 1995 *x*\n\n{TREE} {TREE}\n(\n{SENTENCE})")] == [
        3,
        3,
        4,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"{TREE}\n{TREE[:-1]}\n\n{TREE}",
            "line 2: .* closing bracket when the next begins, on line 4",
        ),
        (f"{TREE}\n{TREE[:-1]}", "line 2: this tree lacks a closing bracket when the file ends"),
        (f"{TREE}\n{TREE})", r"line 2: '\)' is outside any tree"),
        ("(S (NN dog\n(VB barks)))", "line 2: no closing bracket follows 'dog'"),
        ("(S (NN a) dog)", "line 1: 'dog' has no tag"),
        ("(S (SYM ))\n", r"line 1: \(SYM\) is empty"),
        ("(S " * 201, "line 1: brackets are nested more than 200 deep"),
        ("(S\n" + "(NN dog)\n" * 20_000, "line 1: .* when it has 100,000 characters"),
    ],
    ids=range(8),
)
def test_a_broken_tree_is_named_with_its_line(read, text, message):
    with pytest.raises(kt.InputError, match=f"a.mrg, {message}"):
        read(text)


@pytest.mark.parametrize(("recipe", "name"), [("demo", "a.ptb"), ("gum_parsing", "a.tsv")])
def test_another_tasks_file_is_refused(tmp_path, recipe, name):
    (tmp_path / name).write_text(TREE)
    with pytest.raises(kt.InputError, match=f"{name} is for task = "):
        kt.load_corpus(recipe, tmp_path / name)


@pytest.mark.skipif(not GUM.exists(), reason="The GUM treebank is not in ../shared/data.")
def test_gum_reads_as_nltk_reads_it():
    written = gzip.decompress((GUM / "dev.ptb.gz").read_bytes()).decode().strip().split("\n\n")
    rows = read_treebank(str(GUM / "dev.ptb.gz"), DataSettings(dir="."))
    for row, text in zip(rows, written, strict=True):
        ours, theirs = Tree.fromstring(row.target), Tree.fromstring(text)
        assert (ours.pos(), ours.treepositions()) == (theirs.pos(), theirs.treepositions())
        assert row.source.split() == theirs.leaves()
