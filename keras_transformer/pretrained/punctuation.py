"""Lets a vocabulary read the punctuation that was normalized away before its model was trained.

The rules join SentencePiece's own, so training, the graph and every export read a source alike.
"""

import functools
import unicodedata
from collections.abc import Collection

from sentencepiece import SentencePieceProcessor

from keras_transformer.pretrained.sentencepiece_model import (
    normalization_rules,
    with_normalization_rules,
)

_BEYOND_MOSES = {
    "\N{HYPHEN}": "-",
    "\N{NON-BREAKING HYPHEN}": "-",
    "\N{FIGURE DASH}": "-",
    "\N{HORIZONTAL BAR}": " - ",
    "\N{MODIFIER LETTER APOSTROPHE}": "'",
    "\N{SINGLE HIGH-REVERSED-9 QUOTATION MARK}": "'",
    "\N{DOUBLE HIGH-REVERSED-9 QUOTATION MARK}": '"',
}
_NO_BREAK_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def with_folded_punctuation(proto: bytes, pieces: Collection[str]) -> bytes:
    """Only what the model cannot read is folded. `pieces` are those that have an id."""
    model, known = SentencePieceProcessor(model_proto=proto), set(pieces)

    def is_readable(text: str) -> bool:
        numbers = model.encode(text)
        return model.unk_id() not in numbers and known.issuperset(model.id_to_piece(numbers))

    folds = {
        mark: plain
        for mark, plain in _plain_forms().items()
        if is_readable(plain) and not is_readable(plain.strip() + mark)  # With no space before it.
    }
    if not folds:
        return proto
    # Rules are applied once, so one that yields such a mark must yield its plain form.
    table = str.maketrans(folds)
    rules = {old: new.translate(table) for old, new in normalization_rules(proto).items()}
    # A vocabulary may have ▁– and lack –. The longer rule wins, and ▁ is how a space is stored.
    rules |= {f" {mark}": f"▁{mark}" for mark in folds if is_readable(mark)}
    # The space inside French quotation marks goes with them.
    spaced = {"«": "«{}", "»": "{}»"}
    folds |= {spaced[m].format(s): folds[m] for m in spaced if m in folds for s in _NO_BREAK_SPACES}
    return with_normalization_rules(proto, rules | folds)


@functools.cache
def _plain_forms() -> dict[str, str]:
    """What Moses's normalize-punctuation makes of each mark inside a word, as in `don’t`."""
    from sacremoses import MosesPunctNormalizer  # Slow to import, and only an import needs it.

    moses = MosesPunctNormalizer(pre_replace_unicode_punct=True)
    marks = [c for c in map(chr, range(0x80, 0x10000)) if unicodedata.category(c)[0] in "PS"]
    words = moses.normalize("\n".join(f"a{mark}a" for mark in marks)).split("\n")
    forms = {mark: word[1:-1] for mark, word in zip(marks, words, strict=True)}
    return {mark: form for mark, form in forms.items() if form != mark} | _BEYOND_MOSES
