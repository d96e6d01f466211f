"""A tree as tokens: one for each opening bracket with its label, and one for a run of closing ones.

`(NP (DT the) (NN dog))` becomes `▁(NP`, `▁(DT`, `▁the`, `)`, `▁(NN`, `▁dog`, `))`. They are pieces
of the one vocabulary, so joining them gives the tree back. No word has a bracket in it.
"""

import re
from collections import Counter
from collections.abc import Iterable

from keras_transformer.data.readers.treebank import ROOT

WORD_START = "▁"
OPENING = f"{WORD_START}("
ROOT_SYMBOL = f"{OPENING}{ROOT}"
LONGEST_RUN = 8


def tree_symbols(trees: Iterable[str]) -> list[str]:
    """Phrase labels, closing brackets, and then tags. That order is how a vocabulary tells them."""
    lead: Counter[str] = Counter()  # How much more often a label is a phrase's than a word's.
    for tree in trees:
        for label, over_bracket in re.findall(r"\((\S+) (?=(\(?))", tree):
            lead[f"{OPENING}{label}"] += 1 if over_bracket else -1
    runs = (")" * length for length in range(1, LONGEST_RUN + 1))
    labels = sorted(lead)
    return [*(x for x in labels if lead[x] > 0), *runs, *(x for x in labels if lead[x] <= 0)]
