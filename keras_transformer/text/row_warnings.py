"""The names in a row's `warnings`: it has a translation, but one that is not to be trusted."""

UNTRANSLATED = "untranslated"
MISSING_LETTER = "missing_letter"
MEANINGS = {
    UNTRANSLATED: "the model gave nothing usable for a sentence, so that is left as it was",
    MISSING_LETTER: "⁇ stands for a character that the model cannot write",
}


def describe_warning(name: str) -> str:
    """A server's model may be a later one, with other names."""
    return MEANINGS.get(name, name)
