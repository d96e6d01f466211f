import random

import pytest
from PYEVALB import parser, scorer

from keras_transformer.evaluation.brackets import BracketF1
from keras_transformer.evaluation.metric import EvaluationSet

REFERENCE = "(ROOT (S (NP (NN a)) (VP (VB b) (PRT (RP c))) (. .)))"


def against(*trees):
    return EvaluationSet([""] * len(trees), [trees])


def random_tree(words, rng):
    if len(words) == 1:
        return f"(NN {words[0]})"
    cut = rng.randrange(1, len(words))
    return f"({rng.choice('AB')} {random_tree(words[:cut], rng)} {random_tree(words[cut:], rng)})"


def random_trees(seed):
    rng = random.Random(seed)
    return [random_tree([f"w{n}" for n in range(length)], rng) for length in range(2, 12)] * 3


def test_counts_are_those_of_pyevalb():
    """It knows none of the conventions below, so these trees need none."""
    for output, reference in zip(random_trees(1), random_trees(2), strict=True):
        theirs = scorer.Scorer().score_trees(
            *map(parser.create_from_bracket_string, (reference, output))
        )
        expected = [theirs.matched_brackets, theirs.test_brackets, theirs.gold_brackets]
        assert BracketF1().count([f"(ROOT {output})"], against(f"(ROOT {reference})")) == expected


@pytest.mark.parametrize(
    ("output", "counts"),
    [
        (REFERENCE, [4, 4, 4]),
        (REFERENCE.replace("PRT", "ADVP").replace("(NN", "(VB"), [4, 4, 4]),
        ("(ROOT (S (NP (NN a)) (VP (VB b) (PRT (RP c) (X (NN .))))))", [4, 4, 4]),
        (REFERENCE.replace("(NP (NN a))", "(NP (NP (NN a)))"), [4, 5, 4]),
        (REFERENCE.replace("(VP", "(NP"), [3, 4, 4]),
        ("", [0, 0, 4]),
        ("(ROOT (S (NN a)))", [0, 0, 4]),
    ],
)
def test_evalbs_conventions(output, counts):
    assert BracketF1().count([output], against(REFERENCE)) == counts


def test_f1_is_the_harmonic_mean():
    output = REFERENCE.replace("(NP (NN a))", "(NP (NP (NN a)))")
    scores = [figure.score for figure in BracketF1().report([output], against(REFERENCE))]
    assert scores == pytest.approx([2 / (1 / 80 + 1 / 100), 80, 100])


def test_the_bootstrap_tells_a_better_parser_from_chance():
    references, one, other = map(random_trees, (1, 2, 3))
    metric, data = BracketF1(), against(*references)
    scores, margins, p_value = metric.resample(one, references, data)
    assert (scores, margins[1], p_value) == ((metric.score(one, data), 100), 0, 1 / 1001)
    assert metric.resample(one, one, data).p_value == 1
    by_chance = metric.resample(one[:10], other[:10], against(*references[:10]))
    assert by_chance.p_value > 0.05
    assert min(by_chance.margins) > 1
