"""The names in a row's `warnings`. Such a row has a translation, but an unreliable one."""

UNTRANSLATED = "untranslated"
CUT_SHORT = "cut_short"
OMISSION = "omission"
MISSING_LETTER = "missing_letter"
MEANINGS = {
    UNTRANSLATED: "the model gave nothing usable for a sentence, so that is left as it was",
    CUT_SHORT: "a sentence's translation reached the length limit, so its end may be missing",
    OMISSION: "nothing in the translation accounts for some words of the source",
    MISSING_LETTER: "⁇ stands for a character that the model cannot write",
}


def describe_warning(name: str) -> str:
    """An unknown name is returned as it is, since a server may run a newer model."""
    return MEANINGS.get(name, name)
