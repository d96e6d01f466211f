"""A tree as tokens: one for each opening bracket with its label, and one for a run of closing ones.

`(NP (DT the) (NN dog))` becomes `▁(NP`, `▁(DT`, `▁the`, `)`, `▁(NN`, `▁dog`, `))`. They are pieces
of the one vocabulary, so joining them gives the tree back. No word has a bracket in it.
"""

import re
from collections.abc import Iterable

from keras_transformer.data.readers.treebank import ROOT

WORD_START = "▁"
OPENING = f"{WORD_START}("
ROOT_SYMBOL = f"{OPENING}{ROOT}"
LONGEST_RUN = 8


def tree_symbols(trees: Iterable[str]) -> list[str]:
    labels = {label for tree in trees for label in re.findall(r"\((\S+)", tree)}
    runs = (")" * length for length in range(1, LONGEST_RUN + 1))
    return [*(f"{OPENING}{label}" for label in sorted(labels)), *runs]
